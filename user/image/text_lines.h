/* SPDX-License-Identifier: GPL-2.0-only */
/* Splits the text of symbol lists into lines, words and hexadecimal numbers, in place. */
#pragma once

#include <string.h>

#include "base/cursor.h"

/* The next line without its ending. False if no whole line is left. */
static inline bool next_line(struct cursor *text, char ending, struct cursor *line)
{
	const uint8_t *end = cursor_left(text) ? memchr(text->at, ending, cursor_left(text)) : NULL;

	if (!end)
		return false;
	*line = cursor_over(text->at, end - text->at);
	text->at = end + 1;
	return true;
}

static inline bool is_blank(uint8_t byte)
{
	return byte == ' ' || byte == '\t' || byte == '\r';
}

static inline void skip_blanks(struct cursor *line)
{
	while (line->at != line->end && is_blank(*line->at))
		line->at++;
}

static inline struct cursor next_word(struct cursor *line)
{
	skip_blanks(line);

	const uint8_t *start = line->at;

	while (line->at != line->end && !is_blank(*line->at))
		line->at++;
	return cursor_over(start, line->at - start);
}

/* A word of hexadecimal digits in either case, with or without 0x. Anything else fails the line. */
static inline uint64_t next_hex(struct cursor *line)
{
	/* One more than each digit's value. */
	static const uint8_t digits[256] = {
		['0'] = 1, 2,  3,  4,  5,  6,	       7,  8,  9,  10, ['A'] = 11,
		12,	   13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16,
	};
	uint64_t value = 0;

	skip_blanks(line);
	if (cursor_left(line) > 2 && line->at[0] == '0' && (line->at[1] | 0x20) == 'x')
		line->at += 2;

	const uint8_t *at = line->at, *limit = at + MIN(cursor_left(line), 2 * sizeof(value));

	for (; at != limit && digits[*at]; at++)
		value = value * 16 + digits[*at] - 1;
	if (at == line->at || (at != line->end && !is_blank(*at)))
		cursor_fail(line);
	else
		line->at = at;
	return value;
}
