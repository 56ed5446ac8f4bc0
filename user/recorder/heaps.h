/* SPDX-License-Identifier: GPL-2.0-only */
/* Replays the records of the job's heaps, and writes their metrics. See docs/heap.md. */
#pragma once

#include "recorder/heap_stacks.h"
#include "recorder/tasks.h"
#include "source/heap_protocol.h"

struct heap;

struct heaps {
	struct tasks *tasks;
	struct heap_stacks stacks;
	struct map by_number;
	VECTOR(struct heap *) due; /* to be written, from the last */
	uint64_t time_ns;
};

void heaps_init(struct heaps *heaps, struct tasks *tasks);

/* `stops` counts the blocks by why their stacks end, and `samples` all of them. */
MUST_CHECK struct error *heaps_replay(struct heaps *heaps, const struct heap_record *record,
				      uint64_t *samples, uint64_t *stops);

/* What has been allocated since the last time becomes due. With `end`, so does all the rest. */
MUST_CHECK struct error *heaps_settle(struct heaps *heaps, uint64_t time_ns, bool end);

/* Writes what is due, until the chunk is full. */
MUST_CHECK struct error *heaps_write(struct heaps *heaps);

void heaps_free(struct heaps *heaps);
