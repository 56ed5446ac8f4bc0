// SPDX-License-Identifier: GPL-2.0-only
#include "formats/text_input.h"

#include <stdarg.h>

#include "base/encoding.h"
#include "base/progress.h"

#define MAX_CAUSE 512

/* Returns the offset of what could not be recoded, which is `size` if all is well. */
static size_t decode(struct text_input *input, const uint8_t *bytes, size_t size)
{
	struct cursor text = cursor_over(bytes, size);
	size_t good = size;

	input->mark_size = utf16_mark_size(bytes, size);
	if (input->mark_size) {
		good = put_recoded(&input->recoded, "UTF-16", bytes, size);
		text = cursor_over(input->recoded.bytes, input->recoded.size);
	} else {
		input->mark_size = utf8_mark_size(bytes, size);
		cursor_bytes(&text, input->mark_size);
	}
	input->rest = cursor_over(text.at, cursor_left(&text));
	input->line_start = text.at;
	input->line_end =
		cursor_left(&text) && memchr(text.at, '\n', cursor_left(&text)) ? '\n' : '\r';
	return good;
}

struct error *text_input_open(struct text_input *input, const struct import *import)
{
	size_t good = decode(input, import->file.bytes, import->file.size);

	input->import = import;
	TRY_ALLOC(!input->recoded.failed);
	return good < import->file.size ? import_damaged(import, good, "its UTF-16 is invalid")
					: NULL;
}

bool text_input_open_head(struct text_input *input, const uint8_t *head, size_t size)
{
	struct cursor *text = &input->rest;

	decode(input, head, size);
	if (!cursor_left(text) || memchr(text->at, 0, MIN(cursor_left(text), KIB)))
		return false;
	if (size == IMPORT_HEAD_SIZE)
		text->end = memrchr(text->at, input->line_end, cursor_left(text)) ?: text->end;
	return true;
}

bool text_input_next(struct text_input *input, struct cursor *line)
{
	struct cursor *rest = &input->rest;

	while (cursor_left(rest)) {
		input->line_start = rest->at;
		input->line_number++;
		if (!next_line(rest, (char)input->line_end, line))
			*line = cursor_part(rest, cursor_left(rest));
		trim_blanks(line);
		if (!cursor_left(line))
			continue;
		if (input->import)
			progress_at(cursor_offset(rest));
		return true;
	}
	return false;
}

void text_input_rewind(struct text_input *input)
{
	input->line_start = input->rest.at = input->rest.start;
	input->line_number = 0;
}

bool text_input_ends_in_newline(const struct text_input *input)
{
	const uint8_t *end = input->rest.end;

	while (end != input->rest.start && end[-1] != input->line_end && is_blank(end[-1]))
		end--;
	return end != input->rest.start && end[-1] == input->line_end;
}

size_t text_input_offset(const struct text_input *input)
{
	size_t offset = input->mark_size;

	if (!input->recoded.size)
		return offset + (input->line_start - input->rest.start);
	for (const uint8_t *at = input->rest.start; at < input->line_start; at++)
		if ((*at & 0xc0) != 0x80)
			offset += *at >= 0xf0 ? 4 : 2;
	return offset;
}

struct error *text_input_damaged(const struct text_input *input, const char *cause, ...)
{
	char text[MAX_CAUSE];
	va_list arguments;

	va_start(arguments, cause);
	vsnprintf(text, sizeof(text), cause, arguments);
	va_end(arguments);
	return import_damaged(input->import, text_input_offset(input), "line %zu %s",
			      input->line_number, text);
}

struct error *text_input_refused(const struct text_input *input, const char *why, ...)
{
	char text[MAX_CAUSE];
	va_list arguments;

	va_start(arguments, why);
	vsnprintf(text, sizeof(text), why, arguments);
	va_end(arguments);
	return import_refused(input->import, text_input_offset(input), "line %zu %s",
			      input->line_number, text);
}

void text_input_free(struct text_input *input)
{
	buffer_free(&input->recoded);
}

uint64_t take_number(struct cursor *text, unsigned int base)
{
	const uint8_t *at = text->at;
	uint64_t value = 0;
	bool overflowed = false;

	for (; at != text->end; at++) {
		unsigned int digit = is_digit(*at) ? *at - '0' : (uint8_t)((*at | 0x20) - 'a') + 10;

		if (digit >= base)
			break;
		overflowed |= __builtin_mul_overflow(value, base, &value);
		overflowed |= __builtin_add_overflow(value, digit, &value);
	}
	if (at == text->at || overflowed) {
		cursor_fail(text);
		return 0;
	}
	text->at = at;
	return value;
}
