// SPDX-License-Identifier: GPL-2.0-only
/* A token is one word of ASCII, so it can be picked out of UTF-8 and UTF-16 alike. */
#include "upload/token.h"

#include <string.h>

#include "base/encoding.h"
#include "base/file.h"

#define MAX_FILE_BYTES (16 * KIB)

static struct error *pick_word(const char *name, const struct buffer *text, struct buffer *token)
{
	const size_t mark =
		utf8_mark_size(text->bytes, text->size) ?: utf16_mark_size(text->bytes, text->size);
	bool has_ended = false;

	for (size_t at = mark; at < text->size; at++) {
		const uint8_t byte = text->bytes[at];

		if (!byte)
			continue;
		if (strchr(" \t\r\n\x1a", byte))
			has_ended = token->size;
		else if (has_ended || byte < ' ' || byte > '~')
			return error_new("%s must hold only the token, one word of ASCII", name);
		else
			buffer_put_u8(token, byte);
	}
	TRY_ALLOC(!token->failed);
	return NULL;
}

struct error *upload_token_read(const char *file, struct buffer *token)
{
	SCOPED(buffer_free) struct buffer text = { 0 };

	file = file ?: getenv("HPROF_TOKEN_FILE");
	if (!file || !*file) {
		buffer_printf(&text, "%s", getenv("HPROF_TOKEN") ?: "");
		return pick_word("HPROF_TOKEN", &text, token);
	}
	TRY(file_read(file, MAX_FILE_BYTES, &text));
	TRY(pick_word(file, &text, token));
	return token->size ? NULL
			   : error_new("%s is empty, and must hold the server's token", file);
}
