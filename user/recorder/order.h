/* SPDX-License-Identifier: GPL-2.0-only */
/* Merges a source's streams by time, releasing only what no stream can still precede. */
#pragma once

#include <hprof/records.h>

#include "base/buffer.h"
#include "base/error.h"

struct order_stream {
	struct buffer queue;
	size_t taken;	      /* bytes at the queue's start that have been released */
	uint64_t complete_ns; /* no record to come is older */
};

struct order {
	struct order_stream *streams;
	unsigned int stream_count;
	size_t queued_bytes;

	/* The streams that have records, as a heap by the time of their first. */
	unsigned int *heap, heap_count;
};

/* Consecutive records of one stream, of which those up to `until_ns` are due. */
struct order_run {
	unsigned int stream;
	const uint8_t *at, *end;
	uint64_t until_ns;
};

MUST_CHECK struct error *order_init(struct order *order, unsigned int stream_count);
void order_free(struct order *order);

/* Takes a copy of whole, checked records. The stream is then complete up to `complete_ns`. */
MUST_CHECK struct error *order_add(struct order *order, unsigned int stream, const void *records,
				   size_t size, uint64_t complete_ns);

/* The time up to which every stream is complete. */
uint64_t order_complete_ns(const struct order *order);

/* The run that starts with the oldest record, unless that is after `limit_ns`. */
MUST_CHECK bool order_next_run(const struct order *order, uint64_t limit_ns, struct order_run *run);

/* The run's next record, or NULL. It stays there until order_run_skip(). */
static inline const struct hprof_record *order_run_peek(const struct order_run *run)
{
	const struct hprof_record *record = (const void *)run->at;

	return run->at < run->end && record->time_ns <= run->until_ns ? record : NULL;
}

static inline void order_run_skip(struct order_run *run, const struct hprof_record *record)
{
	run->at += record->size;
}

/* Forgets the records that were skipped. Nothing is added between order_next_run() and this. */
void order_end_run(struct order *order, const struct order_run *run);
