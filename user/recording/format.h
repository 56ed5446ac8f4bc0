/* SPDX-License-Identifier: GPL-2.0-only */
/* The numbers of the file format, which docs/format.md specifies. They never change meaning. */
#pragma once

#include <stdint.h>

#include "base/macros.h"

#define FORMAT_VERSION 1

#define FILE_MAGIC "\x89HPROF\r\n"
#define CHUNK_MARKER "\xf1hpchnk\x9e"
#define MAGIC_SIZE 8
#define FILE_HEADER_SIZE 16
#define CHUNK_HEADER_SIZE 56

#define CHUNK_BEGINS_SEGMENT 0x1
#define CHUNK_ENDS_RECORDING 0x2
#define CHUNK_FOLLOWS_RUN 0x4  /* each chunk of a run that is not its file's first */
#define CHUNK_PRECEDES_RUN 0x8 /* the last chunk of one that is not its last */

/* A reader refuses more than these, and the writer never makes more. */
#define MAX_CHUNK_SIZE (64 * MIB) /* as stored, and unpacked */
#define MAX_EXPANSION 256	  /* a chunk's unpacked size over its stored size */
#define MAX_CHUNK_SAMPLES 32768
#define MAX_CHUNK_TRACE_EVENTS (1 << 18)
#define MAX_RUN_REGIONS (1 << 24) /* and as many paths of them */
#define MAX_SEGMENT_THREADS (1 << 20)
#define MAX_SEGMENT_FRAMES (1 << 20)
#define MAX_SEGMENT_STACKS (1 << 21)
#define MAX_RUN_STRINGS (1 << 20)  /* words of the command, or tags */
#define MAX_MISSING_RUNS (1 << 20) /* between two of a joined file */
#define MAX_CPUS 65536
#define MAX_LANE_BITS 12
#define MAX_PRECISE 3
#define MAX_DECIMALS 18

struct chunk_header {
	uint16_t version, flags;
	uint32_t size; /* of what follows the header */
	uint32_t run_id, sequence, segment;
	uint64_t begin_ns, end_ns;
	uint64_t checksum;
};

enum column {
	COLUMN_PADDING,
	COLUMN_RECORDS,
	COLUMN_FRAME_IMAGE,
	COLUMN_FRAME_OFFSET,
	COLUMN_STACK_CODE,
	COLUMN_STACK_PARENT_LOW,
	COLUMN_STACK_PARENT_HIGH,
	COLUMN_STACK_FRAME_LOW,
	COLUMN_STACK_FRAME_HIGH,
	COLUMN_SAMPLE_LANE,
	COLUMN_SAMPLE_CHANGES,
	COLUMN_SAMPLE_STACK_LOW,
	COLUMN_SAMPLE_STACK_HIGH,
	COLUMN_SAMPLE_WEIGHT_LOW,
	COLUMN_SAMPLE_WEIGHT_MIDDLE,
	COLUMN_SAMPLE_WEIGHT_HIGH,
	COLUMN_SAMPLE_TIME,
	COLUMN_SAMPLE_PAGE,
	COLUMN_SAMPLE_IN_PAGE,
	COLUMN_TRACE_CODE,
	COLUMN_TRACE_TIME,
	COLUMNS
};

enum record_type {
	RECORD_RUN = 1,
	RECORD_IMAGE,
	RECORD_SYMBOL,
	RECORD_MAPPING,
	RECORD_THREAD,
	RECORD_FRAMES,
	RECORD_STACKS,
	RECORD_SAMPLES,
	RECORD_LEDGER,
	RECORD_BLOB,
	RECORD_NOTE,
	RECORD_THREAD_LEDGER,
	RECORD_PAUSE,
	RECORD_PLACE,
	RECORD_REGION,
	RECORD_REGION_PATH,
	RECORD_REGION_SUM,
	RECORD_TRAFFIC,
	RECORD_COMMUNICATOR,
	RECORD_RANK,
	RECORD_CLOCK_OFFSET,
	RECORD_TRACE,
};

#define RUN_STACKS 0x1
#define RUN_SYSTEM_WIDE 0x2
#define EVENT_FLAG_OFF_CPU 0x1
#define EVENT_FLAG_DATA_ADDRESSES 0x2
#define EVENT_FLAG_SUMMED 0x4
#define EVENT_FLAG_EXACT 0x8
#define SCOPE_LOOP 0x1
#define THREAD_IDLE 0x1
