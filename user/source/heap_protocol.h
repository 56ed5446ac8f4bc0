/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the heap library tells the recorder. A process writes these records to one channel of the
 * signal source, under a lock, so their order is that of its heap.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <hprof/records.h>

/* Beyond enum hprof_record_type, which is the module's too. */
#define HEAP_RECORD 0x100

#define HEAP_MAX_PERIOD (UINT64_C(1) << 30)
#define HEAP_MAX_WEIGHT (UINT64_C(1) << 56) /* more than any address space */

/* A record's `flags`. */
enum heap_record_kind {
	HEAP_SITE,	 /* `site` stands for `frames`, which end for the reason `stop` */
	HEAP_FIRST_SITE, /* the same, and earlier sites are forgotten */
	HEAP_ALLOCATE,	 /* `size` bytes at `address`, which stand for `weight`, from `site` */
	HEAP_FREE,	 /* `address`, which may be of no known block */
	HEAP_END,	 /* the source's own: `stop` is an enum signal_fate */
};

struct heap_record {
	struct hprof_record record;
	uint32_t pid, tid;
	uint32_t heap; /* the source numbers them: each fork and each exec begins one */
	uint32_t stop;
	uint64_t address, size, weight, site;
	__u64 frames[]; /* leaf first, as in a sample */
};

/* The events of a recording of the heap, in this order. */
enum heap_metric {
	HEAP_ALLOCATED,
	HEAP_ALLOCATIONS,
	HEAP_PEAK,
	HEAP_LIVE,
	HEAP_LEAKED,
	HEAP_METRICS
};

static inline uint32_t heap_frame_count(const struct heap_record *record)
{
	return (record->record.size - sizeof(*record)) / sizeof(*record->frames);
}

/* Whether a job could have written it. */
static inline bool heap_record_is_sound(const struct heap_record *record)
{
	if (record->record.size < sizeof(*record))
		return false;
	if (record->record.flags <= HEAP_FIRST_SITE)
		return record->stop < HPROF_STOPS &&
		       heap_frame_count(record) <= HPROF_MAX_USER_FRAMES;
	return record->record.flags < HEAP_END && record->size <= HEAP_MAX_WEIGHT &&
	       record->weight <= HEAP_MAX_WEIGHT;
}
