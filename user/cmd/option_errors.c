// SPDX-License-Identifier: GPL-2.0-only
/* Wrong usage. */
#include "cmd/option_errors.h"

#include <string.h>

#include "base/message.h"
#include "base/spelling.h"
#include "base/text.h"

/* `name` has no dashes. It may begin several options' names, or be a slip. */
static struct error *unknown(const char *name, const struct option *options)
{
	SCOPED(buffer_free) struct buffer begun = { 0 };
	const char *near = NULL;

	for (const struct option *option = options; *name && option->name; option++)
		if (text_starts_with(option->name, name))
			buffer_printf(&begun, "%s--%s", begun.size ? " or " : "", option->name);
		else if (!near && spelling_is_near(name, option->name))
			near = option->name;
	if (begun.size)
		return error_new("--%s could be %s", name, buffer_text(&begun));
	if (near)
		return error_new("unknown option --%s (did you mean --%s?)", name, near);
	return error_new("unknown option --%s", name);
}

struct error *option_misuse(int problem, char *const *argv, const struct option *options)
{
	/* Within a cluster of letters, this is still the word before it. */
	const char *word = argv[optind - 1];
	const bool is_long = text_starts_with(word, "--");
	SCOPED(drop_memory) char *name = is_long ? strndup(word + 2, strcspn(word + 2, "=")) : NULL;

	TRY_ALLOC(name || !is_long);
	if (problem == ':')
		return is_long ? error_new("--%s needs a value", name)
			       : error_new("-%c needs a value", optopt);
	if (is_long && !optopt)
		return unknown(name, options);
	for (const struct option *option = options; is_long && option->name; option++)
		if (option->val == optopt && !option->has_arg &&
		    text_starts_with(option->name, name))
			return error_new("--%s takes no value", option->name);
	return error_new("unknown option -%c", optopt);
}

int option_reject(int problem, char *const *argv, const struct option *options, const char *program)
{
	SCOPED(drop_error) struct error *misuse = option_misuse(problem, argv, options);

	return message_usage("%s; see %s --help", misuse->message, program);
}

int option_complain(struct error *error)
{
	message_outcome(error);
	return EXIT_USAGE;
}
