/* SPDX-License-Identifier: GPL-2.0-only */
/* Text as editors on other systems save it: with a byte order mark, or not in UTF-8. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

/* The size of the mark of that encoding with which the bytes begin, or 0. */
size_t utf8_mark_size(const void *bytes, size_t size);
size_t utf16_mark_size(const void *bytes, size_t size);

/* Appends as UTF-8 what is valid in iconv's `encoding`. Returns how many of the bytes that was. */
size_t put_recoded(struct buffer *to, const char *encoding, const void *bytes, size_t size);
