// SPDX-License-Identifier: GPL-2.0-only
/* Wrong usage. */
#include "cmd/option_errors.h"

#include "base/message.h"
#include "base/text.h"

int option_refuse(int problem, const char *word, const char *program)
{
	const char letter[] = { '-', (char)optopt, '\0' };
	const char *name = text_starts_with(word, "--") || !optopt ? word : letter;

	if (problem == ':')
		return message_usage("%s needs a value; see %s --help", name, program);
	return message_usage("unknown option %s; see %s --help", name, program);
}

int option_complain(struct error *error)
{
	message_outcome(error);
	return EXIT_USAGE;
}
