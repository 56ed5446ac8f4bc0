/* SPDX-License-Identifier: GPL-2.0-only */
/* The recorder's side of the directory, through which unwind tables reach a job. */
#pragma once

#include <pthread.h>

#include "base/error.h"
#include "base/map.h"
#include "source/signal_protocol.h"

struct signal_tables {
	struct signal_directory *directory;
	int segment;

	pthread_mutex_t lock;
	struct map places;  /* from a file to its encoded struct signal_table, once it is known */
	struct map waiting; /* (file, 0) leads to a key without an entry, (file, key) to the next */
	struct map keys;    /* those that have been seen */
	uint8_t *arenas[SIGNAL_ARENAS];
	unsigned int arena_count;
	size_t arena_size, arena_used; /* of the last one */
};

/* The segments go when their last user does, however the recorder ends. */
MUST_CHECK struct error *signal_tables_open(struct signal_tables *tables);

/* Accepts a zeroed struct. */
void signal_tables_close(struct signal_tables *tables);

/* These two may be called from any thread, and in either order. */
MUST_CHECK struct error *signal_tables_bind(struct signal_tables *tables, uint64_t key,
					    uint32_t file);
MUST_CHECK struct error *signal_tables_upload(struct signal_tables *tables, uint32_t file,
					      const void *table, size_t size);
