// SPDX-License-Identifier: GPL-2.0-only
/* Messages on standard error. */
#include "base/message.h"

#include <errno.h>
#include <stdarg.h>

#include "base/formatted.h"
#include "base/progress.h"
#include "base/text.h"

PRINTF_LIKE(1, 0) static void say(const char *format, va_list arguments)
{
	SCOPED(buffer_free) struct buffer line = { 0 };
	char *text = formatted_list(format, arguments);

	text_put_printable(&line, text ? text : "");
	progress_end();
	fprintf(stderr, "%s: %s\n", program_invocation_short_name,
		text && !line.failed ? buffer_text(&line) : "out of memory");
	free(text);
}

void message(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	say(format, arguments);
	va_end(arguments);
}

int message_usage(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	say(format, arguments);
	va_end(arguments);
	return EXIT_USAGE;
}

int message_outcome(struct error *error)
{
	if (!error)
		return EXIT_SUCCESS;
	message("%s", error->message);
	error_free(error);
	return EXIT_FAILURE;
}
