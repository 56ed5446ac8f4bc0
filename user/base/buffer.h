/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A growable byte string. A zeroed buffer is empty. Running out of memory is sticky, so that a
 * run of appends needs one test of `failed` at its end. Fixed-width integers are little-endian.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"

#define VARINT_MAX_BYTES 10

struct buffer {
	uint8_t *bytes;
	size_t size, capacity;
	bool failed;
};

bool buffer_grow(struct buffer *buffer, size_t more);

/* Room for `more` bytes at the end, or NULL. The caller adds what it wrote to `size`. */
static inline uint8_t *buffer_room(struct buffer *buffer, size_t more)
{
	if (unlikely(more >= buffer->capacity - buffer->size) && !buffer_grow(buffer, more))
		return NULL;
	return buffer->bytes + buffer->size;
}

/* Writes unsigned LEB128, and returns its end. */
static inline uint8_t *varint_encode(uint8_t *to, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*to++ = (uint8_t)value | 0x80;
	*to++ = (uint8_t)value;
	return to;
}

static inline uint64_t zigzag_encode(int64_t value)
{
	return ((uint64_t)value << 1) ^ (uint64_t)(value >> 63);
}

static inline int64_t zigzag_decode(uint64_t value)
{
	return (int64_t)((value >> 1) ^ -(value & 1));
}

void buffer_put(struct buffer *buffer, const void *bytes, size_t size);
void buffer_put_u8(struct buffer *buffer, uint8_t value);
void buffer_put_u32(struct buffer *buffer, uint32_t value);
void buffer_put_u64(struct buffer *buffer, uint64_t value);
void buffer_put_varint(struct buffer *buffer, uint64_t value);

/* With its terminator, as cursor_string() reads it. NULL is written as "". */
void buffer_put_string(struct buffer *buffer, const char *text);

PRINTF_LIKE(2, 3) void buffer_printf(struct buffer *buffer, const char *format, ...);

/* The contents with a terminator behind them, valid until the next append; "" after a failure. */
const char *buffer_text(struct buffer *buffer);

/* Leaves it empty and usable. Also serves as SCOPED(buffer_free). */
void buffer_free(struct buffer *buffer);
