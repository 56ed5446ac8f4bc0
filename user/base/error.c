// SPDX-License-Identifier: GPL-2.0-only
/* Returned errors. */
#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

#include "base/formatted.h"

static struct error no_memory = { ENOMEM, "out of memory" };

struct error *error_no_memory(void)
{
	return &no_memory;
}

PRINTF_LIKE(3, 0)
static struct error *compose(int code, const char *cause, const char *format, va_list arguments)
{
	SCOPED(drop_memory) char *what = formatted_list(format, arguments);

	if (!what)
		return &no_memory;

	size_t size = strlen(what) + (cause ? strlen(": ") + strlen(cause) : 0) + 1;
	struct error *error = malloc(sizeof(*error) + size);

	if (!error)
		return &no_memory;

	char *message = (char *)(error + 1);

	snprintf(message, size, "%s%s%s", what, cause ? ": " : "", cause ? cause : "");
	*error = (struct error){ code, message };
	return error;
}

#define COMPOSE(code, cause, format)                                            \
	({                                                                      \
		va_list arguments_;                                             \
		va_start(arguments_, format);                                   \
		struct error *made_ = compose(code, cause, format, arguments_); \
		va_end(arguments_);                                             \
		made_;                                                          \
	})

struct error *error_new(const char *format, ...)
{
	return COMPOSE(0, NULL, format);
}

struct error *error_coded(int code, const char *format, ...)
{
	return COMPOSE(code, NULL, format);
}

struct error *error_os(int code, const char *format, ...)
{
	char text[128];

	return COMPOSE(code, strerror_r(code, text, sizeof(text)), format);
}

struct error *error_wrap(struct error *cause, const char *format, ...)
{
	struct error *error = COMPOSE(cause->code, cause->message, format);

	error_free(cause);
	return error;
}

void error_free(struct error *error)
{
	if (error != &no_memory)
		free(error);
}
