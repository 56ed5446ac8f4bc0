/* SPDX-License-Identifier: GPL-2.0-only */
/* The lines of a text format, however the file was saved: LF, CRLF or CR; UTF-8 or UTF-16. */
#pragma once

#include "base/cursor.h"
#include "base/strings.h"
#include "formats/importer.h"
#include "image/text_lines.h"

struct text_input {
	const struct import *import; /* NULL if this is only a file's head */
	struct cursor rest;
	const uint8_t *line_start; /* of the last line that was given */
	size_t line_number;

	uint8_t line_end;
	size_t mark_size; /* of the byte-order mark */
	struct buffer recoded;
};

MUST_CHECK struct error *text_input_open(struct text_input *input, const struct import *import);

/* For telling formats apart. Leaves out a last line that may be cut. False if it is no text. */
MUST_CHECK bool text_input_open_head(struct text_input *input, const uint8_t *head, size_t size);

/* The next line that is not blank, with no blanks around it. */
bool text_input_next(struct text_input *input, struct cursor *line);

void text_input_rewind(struct text_input *input);

/* That of the last line that was given, in the file as it was saved. */
size_t text_input_offset(const struct text_input *input);

bool text_input_ends_in_newline(const struct text_input *input);

/* As import_damaged() and import_refused(), at the last line that was given. */
RETURNS_ERROR PRINTF_LIKE(2, 3) struct error *text_input_damaged(const struct text_input *input,
								 const char *cause, ...);
RETURNS_ERROR PRINTF_LIKE(2, 3) struct error *text_input_refused(const struct text_input *input,
								 const char *why, ...);

/* Also serves as SCOPED(text_input_free). */
void text_input_free(struct text_input *input);

static inline struct cursor cursor_of(const char *text)
{
	return cursor_over(text, strlen(text));
}

static inline void trim_blanks(struct cursor *text)
{
	skip_blanks(text);
	while (text->at != text->end && is_blank(text->end[-1]))
		text->end--;
}

/* The next byte, or 0 at the end. */
static inline uint8_t peek_byte(const struct cursor *text)
{
	return text->at != text->end ? *text->at : 0;
}

static inline bool is_digit(uint8_t byte)
{
	return byte >= '0' && byte <= '9';
}

/* Each removes the word if it is there. */
static inline bool take_prefix(struct cursor *text, const char *word)
{
	size_t size = strlen(word);
	bool found = text->at && cursor_left(text) >= size && !memcmp(text->at, word, size);

	if (found)
		text->at += size;
	return found;
}

static inline bool take_suffix(struct cursor *text, const char *word)
{
	size_t size = strlen(word);
	bool found = cursor_left(text) >= size && !memcmp(text->end - size, word, size);

	if (found)
		text->end -= size;
	return found;
}

static inline bool is_word(struct cursor text, const char *word)
{
	return take_prefix(&text, word) && !cursor_left(&text);
}

/* The pool's copy, up to any zero byte. NULL if memory ran out. */
static inline const char *keep_text(struct strings *pool, struct cursor text)
{
	const char *bytes = cursor_left(&text) ? (const char *)text.at : "";

	return strings_intern_bytes(pool, bytes, strnlen(bytes, cursor_left(&text)));
}

/* Digits in base 10 or 16. Fails the cursor if there are none, or too many for 64 bits. */
uint64_t take_number(struct cursor *text, unsigned int base);
