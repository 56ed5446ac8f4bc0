/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Puts records in time order. perf writes one CPU's ring after another, and its marks between
 * rounds are absent from older files. So a first pass notes the earliest time in each block of
 * records, and the second holds a record back only while an earlier one is still to come.
 */
#pragma once

#include "base/vector.h"
#include "formats/perf_data_header.h"
#include "formats/perf_data_stream.h"

/* Beyond this, the oldest records go first and any that are older still count as late. */
#define PERF_DATA_MAX_HELD_BYTES (128 * MIB)
#define PERF_DATA_MAX_FILES 8192

struct perf_part {
	struct import import; /* the first part's file is the caller's */
	struct perf_records stream;
	uint64_t time_ns;	   /* stands in for a record that has none */
	VECTOR(uint64_t) earliest; /* in each block and, once surveyed, all that follow it */
	size_t next_block;
};

struct perf_held;

/* Zeroed, it is empty. */
struct perf_order {
	const struct perf_header *header;
	VECTOR(struct perf_part *) parts; /* `perf record --threads` writes several files */

	/* Records that follow each other in time form a list. Links count from 1. */
	VECTOR(struct perf_held) held;
	VECTOR(uint32_t) heap; /* the first of each list */
	uint32_t newest, first_unused;
	size_t held_bytes;
	uint64_t sequence, released_ns, late;
};

/* `import` is that of the record's file, for messages. */
typedef struct error *perf_record_handler(void *context, const struct import *import,
					  struct perf_record *record, uint64_t time_ns);

MUST_CHECK struct error *perf_order_open(struct perf_order *order, const struct import *import,
					 const struct perf_header *header);

/* The first pass gives every record as it comes. The handler may add to the header. */
MUST_CHECK struct error *perf_order_survey(struct perf_order *order, perf_record_handler *handle,
					   void *context);

/* The second gives samples, and the records of tasks and mappings. */
MUST_CHECK struct error *perf_order_replay(struct perf_order *order, perf_record_handler *handle,
					   void *context);

void perf_order_free(struct perf_order *order);
