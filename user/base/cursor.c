// SPDX-License-Identifier: GPL-2.0-only
/* Bounds-checked reading. */
#include "base/cursor.h"

#include <string.h>

uint64_t cursor_long_varint(struct cursor *cursor)
{
	const uint8_t *at = cursor->at;
	uint64_t value = 0;

	for (unsigned int shift = 0; shift < 64 && at != cursor->end; shift += 7) {
		value |= (uint64_t)(*at & 0x7f) << shift;
		if (*at++ < 0x80) {
			cursor->at = at;
			return value;
		}
	}
	cursor_fail(cursor);
	return 0;
}

int64_t cursor_signed_varint(struct cursor *cursor)
{
	size_t before = cursor_offset(cursor);
	uint64_t value = cursor_varint(cursor);
	size_t bits = 7 * (cursor_offset(cursor) - before);

	if (bits && bits < 64 && value >> (bits - 1))
		value |= UINT64_MAX << bits;
	return (int64_t)value;
}

const char *cursor_string(struct cursor *cursor)
{
	const uint8_t *end =
		cursor_left(cursor) ? memchr(cursor->at, 0, cursor_left(cursor)) : NULL;

	if (!end) {
		cursor_fail(cursor);
		return "";
	}
	return (const char *)cursor_bytes(cursor, end - cursor->at + 1);
}

struct cursor cursor_part(struct cursor *cursor, size_t size)
{
	const uint8_t *at = cursor->at;

	cursor_bytes(cursor, size);
	return (struct cursor){ cursor->start, at, cursor->at, cursor->failed };
}
