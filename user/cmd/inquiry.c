// SPDX-License-Identifier: GPL-2.0-only
/* Parses the options of hprof list and hprof doctor, and opens and closes their output. */
#include "cmd/inquiry.h"

#include "base/message.h"
#include "cmd/option_errors.h"
#include "cmd/reading.h"

enum {
	OPTION_JSON = FIRST_LONG_OPTION,
	OPTION_NO_PAGER,
	OPTION_OWN,
};

static int print_help(const struct inquiry_command *command)
{
	return print_and_finish("Usage: %s %s\n\n%s"
				"      --json       print JSON\n"
				"      --no-pager   print straight to the terminal\n"
				"  -h, --help       show this\n",
				command->name, command->usage, command->help);
}

int inquiry_run(const struct inquiry_command *command, int argc, char **argv)
{
	const struct option options[] = {
		{ "help", no_argument, NULL, 'h' },
		{ "json", no_argument, NULL, OPTION_JSON },
		{ "no-pager", no_argument, NULL, OPTION_NO_PAGER },
		{ command->flag, no_argument, NULL, OPTION_OWN },
		{ 0 },
	};
	struct output_options where = { .no_pager = !command->pages };
	struct inquiry inquiry = { 0 };

	optind = 0;
	for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		if (option == 'h')
			return print_help(command);
		if (option == '?')
			return option_reject(option, argv, options, command->name);
		inquiry.json |= option == OPTION_JSON;
		inquiry.flagged |= option == OPTION_OWN;
		where.no_pager |= option != OPTION_OWN;
	}
	if (command->takes_operand && optind < argc)
		inquiry.operand = argv[optind++];
	if (optind < argc)
		return message_usage("'%s' is one argument too many; see %s --help", argv[optind],
				     command->name);

	struct error *error = output_open(&inquiry.output, &where);

	if (!error)
		error = output_close(&inquiry.output, command->answer(&inquiry));
	return message_outcome(error) ?: inquiry.failed;
}
