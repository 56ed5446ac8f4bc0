// SPDX-License-Identifier: GPL-2.0-only
/* hprof warehouse: finds the subcommand, and runs it. */
#include "cmd/warehouse.h"

#include "base/message.h"
#include "base/spelling.h"
#include "cmd/commands.h"

static const struct subcommand {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
} subcommands[] = {
	{ "add", warehouse_command_add, "store a run" },
	{ "list", warehouse_command_list, "list runs, or workloads" },
	{ "show", warehouse_command_show, "show a run's key, functions and regions" },
	{ "trend", warehouse_command_trend, "draw the costs of a workload, run by run" },
	{ "flags", warehouse_command_flags,
	  "say which commits changed what, and acknowledge that" },
	{ "compare", warehouse_command_compare, "say what changed between some runs and others" },
	{ "pin", warehouse_command_pin, "keep a run's raw file from expiring" },
	{ "prune", warehouse_command_prune, "remove the raw files that have expired" },
	{ "remove", warehouse_command_remove, "take out a run that was added by mistake" },
	{ "copy", warehouse_command_copy, "copy all runs to another warehouse" },
};

static int print_help(void)
{
	SCOPED(buffer_free) struct buffer list = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(subcommands); i++)
		buffer_printf(&list, "  %-12s %s\n", subcommands[i].name, subcommands[i].summary);
	return print_and_finish(
		"Usage: hprof warehouse COMMAND [--db PATH_OR_URL] [ARGUMENT]...\n\n"
		"Keeps a summary of every run for good, and its raw file for a while. The database is\n"
		"an SQLite file, which the first add makes, or a postgresql:// URL.\n\n"
		"%s\n"
		"hprof warehouse COMMAND --help shows a command's options.\n",
		buffer_text(&list));
}

static int refuse(const char *name)
{
	SCOPED(buffer_free) struct buffer names = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(subcommands); i++) {
		if (spelling_is_near(name, subcommands[i].name))
			return message_usage(
				"there is no command '%s'; did you mean hprof warehouse %s?", name,
				subcommands[i].name);
		buffer_printf(&names, "%s%s", i ? ", " : "", subcommands[i].name);
	}
	if (*name && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz")])
		return message_usage("there is no command '%s'; use one of %s", name,
				     buffer_text(&names));
	/* Any other word is not repeated, as it may be a URL with a password. */
	return message_usage("hprof warehouse needs a command first; use one of %s",
			     buffer_text(&names));
}

int command_warehouse(int argc, char **argv)
{
	if (argc < 2)
		return refuse("");
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h"))
		return print_help();
	for (size_t i = 0; i < ARRAY_SIZE(subcommands); i++)
		if (!strcmp(argv[1], subcommands[i].name))
			return subcommands[i].run(argc - 1, argv + 1);
	return refuse(argv[1]);
}
