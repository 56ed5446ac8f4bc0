// SPDX-License-Identifier: GPL-2.0-only
/* Parsing and quoting of outside text. */
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool text_to_count(const char *text, uint64_t *count)
{
	uint64_t scale = 1;
	char *end;

	if (!isdigit((unsigned char)*text))
		return false;
	errno = 0;

	uint64_t value = strtoull(text, &end, 10);

	if (*end == 'k' || *end == 'K')
		scale = 1000;
	else if (*end == 'M')
		scale = 1000000;
	else if (*end == 'G')
		scale = 1000000000;
	return !errno && !end[scale > 1] && !__builtin_mul_overflow(value, scale, count);
}

static bool is_printable(uint32_t code)
{
	bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
	bool surrogate = code >= 0xd800 && code <= 0xdfff;
	bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);

	return !control && !surrogate && !reorders && code <= 0x10ffff;
}

/* The length of the printable character at `at`, or 0. */
static size_t printable_length(const uint8_t *at)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };

	if (*at < 0x80)
		return is_printable(*at);
	if (*at < 0xc0 || *at >= 0xf8)
		return 0;

	size_t length = *at < 0xe0 ? 2 : *at < 0xf0 ? 3 : 4;
	uint32_t code = *at & (0x7f >> length);

	for (size_t i = 1; i < length; i++) {
		if ((at[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (at[i] & 0x3f);
	}
	return code >= smallest[length] && is_printable(code) ? length : 0;
}

/* Also escapes the characters in `special`. */
static void put_escaped(struct buffer *to, const char *text, const char *special)
{
	for (const uint8_t *at = (const uint8_t *)text; *at;) {
		const uint8_t *plain = at;
		size_t length;

		while ((length = printable_length(at)) && !(*special && strchr(special, *at)))
			at += length;
		buffer_put(to, plain, at - plain);
		if (*at)
			buffer_printf(to, "\\x%02x", *at++);
	}
}

const char *text_put_printable(struct buffer *to, const char *text)
{
	put_escaped(to, text, "");
	return buffer_text(to);
}

static bool all_printable(const char *text)
{
	size_t length;

	while ((length = printable_length((const uint8_t *)text)))
		text += length;
	return !*text;
}

const char *text_put_shell_word(struct buffer *to, const char *text)
{
	static const char plain[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";

	if (*text && !text[strspn(text, plain)]) {
		buffer_printf(to, "%s", text);
	} else if (all_printable(text)) {
		buffer_put_u8(to, '\'');
		for (; *text; text++)
			if (*text == '\'')
				buffer_printf(to, "'\\''");
			else
				buffer_put_u8(to, *text);
		buffer_put_u8(to, '\'');
	} else {
		buffer_printf(to, "$'");
		put_escaped(to, text, "'\\");
		buffer_put_u8(to, '\'');
	}
	return buffer_text(to);
}

const char *text_put_count(struct buffer *to, uint64_t count)
{
	char digits[24];
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);

	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			buffer_put_u8(to, ',');
		buffer_put_u8(to, digits[i]);
	}
	return buffer_text(to);
}

bool text_starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

bool text_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), tail = strlen(suffix);

	return length >= tail && !strcmp(text + length - tail, suffix);
}

static void put_url_encoded(struct buffer *to, const char *text)
{
	for (const unsigned char *at = (const unsigned char *)text; *at; at++)
		if (*at < 0x80 && (isalnum(*at) || strchr("-._~", *at)))
			buffer_put_u8(to, *at);
		else
			buffer_printf(to, "%%%02X", *at);
}

void text_put_parameter(struct buffer *query, const char *name, const char *value)
{
	if (!value)
		return;
	if (query->size)
		buffer_put_u8(query, '&');
	put_url_encoded(query, name);
	buffer_put_u8(query, '=');
	put_url_encoded(query, value);
}
