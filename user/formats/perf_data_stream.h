/* SPDX-License-Identifier: GPL-2.0-only */
/* The records of one perf.data file, in the order in which they were written, and unpacked. */
#pragma once

#include <zstd.h>

#include "formats/importer.h"
#include "formats/perf_data_bytes.h"

/* Past INPUT_ANY_UNPACKED_SIZE. Copies of one stack shrink to a few bytes each. */
#define PERF_DATA_MAX_EXPANSION 10000
#define PERF_DATA_MAX_RECORDS_A_BYTE 8

/* Set the first five, and zero the rest. */
struct perf_records {
	const struct import *import; /* of this file */
	uint64_t start, end;	     /* the end may lie beyond that of the file */
	bool big_endian;
	bool has_known_end; /* so that a record that runs past it is damaged, and not cut short */

	uint64_t at, released;
	uint64_t cut_at;    /* where it was found to be cut short, or 0 */
	uint64_t aux_bytes; /* of hardware traces, which were skipped */

	ZSTD_DCtx *zstd;
	ZSTD_inBuffer packed;
	uint64_t packed_at, unpacked_bytes, unpacked_records;
	bool may_hold_more; /* the decoder, without more input */
	uint8_t *window;
	size_t taken, filled;
};

/*
 * The next record, whose size is 0 at the end. If `*is_transient`, it lasts until the next call,
 * and otherwise as long as the file.
 */
MUST_CHECK struct error *perf_records_next(struct perf_records *stream, struct perf_record *record,
					   bool *is_transient);

void perf_records_rewind(struct perf_records *stream);
void perf_records_free(struct perf_records *stream);
