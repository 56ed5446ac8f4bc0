/* SPDX-License-Identifier: GPL-2.0-only */
/* For importers whose samples tell of their threads again and again, perhaps only by names. */
#pragma once

#include "formats/builder.h"

#define UNKNOWN_PROCESS "[unknown]"

struct named_thread {
	const char *process_name, *name; /* NULL, or from one pool of strings */
	uint32_t pid, tid;

	uint32_t number; /* the builder's */
};

/* Zeroed, it is empty. */
struct named_threads {
	INTERNED(struct named_thread) all;
	struct map processes;
};

/* Defines the thread if it is new. */
MUST_CHECK struct error *named_threads_find(struct named_threads *threads, struct builder *builder,
					    struct named_thread wanted, uint32_t *number);

void named_threads_free(struct named_threads *threads);
