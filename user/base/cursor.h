/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The one way to parse untrusted bytes. Reading past the end is sticky: it gives zeros, "" or
 * NULL, and sets `failed`, so that a run of reads needs one test. Integers are little-endian.
 */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/macros.h"

struct cursor {
	const uint8_t *start, *at, *end;
	bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
	const uint8_t *start = bytes;

	return (struct cursor){ start, start, size ? start + size : start, false };
}

static inline size_t cursor_left(const struct cursor *cursor)
{
	return cursor->end - cursor->at;
}

/* After a failure, this is where the read that failed began. */
static inline size_t cursor_offset(const struct cursor *cursor)
{
	return cursor->at - cursor->start;
}

/* Also for a parser's own objections to a value. */
static inline void cursor_fail(struct cursor *cursor)
{
	cursor->failed = true;
	cursor->end = cursor->at;
}

static inline const uint8_t *cursor_bytes(struct cursor *cursor, size_t size)
{
	const uint8_t *bytes = cursor->at;

	if (unlikely(size > cursor_left(cursor))) {
		cursor_fail(cursor);
		return NULL;
	}
	if (size)
		cursor->at += size;
	return bytes;
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
	const uint8_t *byte = cursor_bytes(cursor, 1);

	return byte ? *byte : 0;
}

static inline uint64_t cursor_little_endian(struct cursor *cursor, size_t size)
{
	const uint8_t *bytes = cursor_bytes(cursor, size);
	uint64_t value = 0;

	if (bytes)
		memcpy(&value, bytes, size);
	return le64toh(value);
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
	return cursor_little_endian(cursor, sizeof(uint16_t));
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
	return cursor_little_endian(cursor, sizeof(uint32_t));
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
	return cursor_little_endian(cursor, sizeof(uint64_t));
}

uint64_t cursor_long_varint(struct cursor *cursor);

/* Unsigned LEB128. */
static inline uint64_t cursor_varint(struct cursor *cursor)
{
	if (likely(cursor->at != cursor->end && *cursor->at < 0x80))
		return *cursor->at++;
	return cursor_long_varint(cursor);
}

/* Signed LEB128, as DWARF has it. */
int64_t cursor_signed_varint(struct cursor *cursor);

/* A terminated string, in place. */
const char *cursor_string(struct cursor *cursor);

/* The next `size` bytes as a cursor of their own, whose offsets continue this one's. */
struct cursor cursor_part(struct cursor *cursor, size_t size);
