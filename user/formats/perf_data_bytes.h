/* SPDX-License-Identifier: GPL-2.0-only */
/* The fields of perf.data, which are in the byte order of the machine that wrote them. */
#pragma once

#include <linux/perf_event.h>

#include "base/cursor.h"
#include "formats/importer.h"

/* The records that perf adds to the kernel's. */
enum {
	PERF_DATA_ATTR = 64,
	PERF_DATA_EVENT_TYPE = 65,
	PERF_DATA_TRACING_DATA = 66,
	PERF_DATA_BUILD_ID = 67,
	PERF_DATA_ID_INDEX = 69,
	PERF_DATA_AUXTRACE = 71,
	PERF_DATA_EVENT_UPDATE = 78,
	PERF_DATA_FEATURE = 80,
	PERF_DATA_COMPRESSED = 81,
	PERF_DATA_COMPRESSED2 = 83,
};

struct perf_bytes {
	struct cursor cursor;
	bool big_endian;
};

struct perf_record {
	uint32_t type;
	uint16_t misc, size;
	struct perf_bytes body;
	uint64_t offset; /* in its file; of the piece that completes it, if it was compressed */
};

static inline uint16_t perf_u16(struct perf_bytes *bytes)
{
	uint16_t value = cursor_u16(&bytes->cursor);

	return bytes->big_endian ? __builtin_bswap16(value) : value;
}

static inline uint32_t perf_u32(struct perf_bytes *bytes)
{
	uint32_t value = cursor_u32(&bytes->cursor);

	return bytes->big_endian ? __builtin_bswap32(value) : value;
}

static inline uint64_t perf_u64(struct perf_bytes *bytes)
{
	uint64_t value = cursor_u64(&bytes->cursor);

	return bytes->big_endian ? __builtin_bswap64(value) : value;
}

static inline size_t perf_left(const struct perf_bytes *bytes)
{
	return cursor_left(&bytes->cursor);
}

static inline void perf_skip(struct perf_bytes *bytes, size_t size)
{
	cursor_bytes(&bytes->cursor, size);
}

/* The next `count` items, or none if they are not all there. */
static inline struct perf_bytes perf_array(struct perf_bytes *bytes, uint64_t count, size_t each)
{
	size_t size = count <= SIZE_MAX / each ? count * each : SIZE_MAX;
	const uint8_t *start = cursor_bytes(&bytes->cursor, size);

	return (struct perf_bytes){ cursor_over(start, start ? size : 0), bytes->big_endian };
}

/* Reads a header. The body is whatever of the record is there. */
static inline struct perf_record perf_record_at(struct perf_bytes bytes, uint64_t offset)
{
	struct perf_record record = { .offset = offset };

	record.type = perf_u32(&bytes);
	record.misc = perf_u16(&bytes);
	record.size = perf_u16(&bytes);
	record.body = perf_array(
		&bytes, MIN(record.size - sizeof(struct perf_event_header), perf_left(&bytes)), 1);
	return record;
}

static inline bool perf_record_is_whole(const struct perf_record *record)
{
	return record->size == sizeof(struct perf_event_header) + perf_left(&record->body);
}

/* After reading a record: were all its fields there? */
MUST_CHECK static inline struct error *perf_record_check(const struct import *import,
							 const struct perf_record *record)
{
	if (likely(!record->body.cursor.failed))
		return NULL;
	return import_damaged(import, record->offset,
			      "a record of type %u does not hold its fields in its %u bytes",
			      record->type, record->size);
}
