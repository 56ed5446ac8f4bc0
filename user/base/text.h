/* SPDX-License-Identifier: GPL-2.0-only */
/* Text that comes from outside: numbers that users type, and names that may hold anything. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

/* The whole of `text` as a decimal integer, with an optional suffix k, M or G (powers of ten). */
MUST_CHECK bool text_to_count(const char *text, uint64_t *count);

/*
 * Appends valid UTF-8 that a terminal shows and does not obey: control characters, direction
 * overrides and stray bytes become \xNN. Returns the buffer's text.
 */
const char *text_put_printable(struct buffer *to, const char *text);

/* Appends one word that a POSIX shell reads back as `text`. Returns the buffer's text. */
const char *text_put_shell_word(struct buffer *to, const char *text);

/* Appends 1234567 as 1,234,567. Returns the buffer's text. */
const char *text_put_count(struct buffer *to, uint64_t count);

/* Appends NAME=VALUE for a URL, after an ampersand unless it is the first. NULL adds nothing. */
void text_put_parameter(struct buffer *query, const char *name, const char *value);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
