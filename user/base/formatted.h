/* SPDX-License-Identifier: GPL-2.0-only */
/* The text of a printf-like function's arguments. It is to be freed, or NULL without memory. */
#pragma once

#include <stdarg.h>
#include <stdio.h>

#include "base/macros.h"

PRINTF_LIKE(1, 0) static inline char *formatted_list(const char *format, va_list arguments)
{
	char *text;

	return vasprintf(&text, format, arguments) < 0 ? NULL : text;
}

/* In a function whose parameters end with `format, ...`. */
#define FORMATTED(format)                                         \
	({                                                        \
		va_list arguments_;                               \
		va_start(arguments_, format);                     \
		char *text_ = formatted_list(format, arguments_); \
		va_end(arguments_);                               \
		text_;                                            \
	})
