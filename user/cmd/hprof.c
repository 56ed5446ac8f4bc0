// SPDX-License-Identifier: GPL-2.0-only
/* hprof: finds the command, and runs it. */
#include "base/message.h"
#include "base/spelling.h"
#include "cmd/commands.h"
#include "cmd/reading.h"

static const struct command {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
} commands[] = {
	{ "record", command_record, "sample a command or a process, without root" },
	{ "config", command_config,
	  "list the HPROF_ variables, and the values that record would use" },
	{ "control", command_control, "start, pause or snapshot a recorder that is running" },
	{ "mark", command_mark, "name a phase of a script that is being recorded" },
	{ "report", command_report, "show where the time went: by function, line, thread or call" },
	{ "explain", command_explain, "say in plain words where the time goes, and what to try" },
	{ "waits", command_waits, "show which MPI rank made the others wait, and why" },
	{ "diff", command_diff,
	  "say what changed between runs, and whether it is more than noise" },
	{ "view", command_view, "show a profile, or two compared, in a browser" },
	{ "top", command_top, "show where the time is going now" },
	{ "stat", command_stat, "count events, and derive IPC and miss rates" },
	{ "info", command_info, "say what a recording holds, and what was lost" },
	{ "export", command_export, "write a recording for other tools, such as flame graphs" },
	{ "import", command_import, "write another tool's profile as a recording" },
	{ "merge", command_merge, "join runs into one file" },
	{ "archive", command_archive,
	  "pack a recording with its code and sources, for another machine" },
	{ "upload", command_upload, "send runs, and what waits in the spool, to hprof serve" },
	{ "warehouse", command_warehouse,
	  "keep every run, and flag the commits that slow one down" },
	{ "cc", command_cc, "compile so that every call is counted and timed" },
	{ "score", command_score, "estimate the trace of such a program, and propose a filter" },
	{ "serve", command_serve, "serve a warehouse to browsers, and take uploads" },
	{ "list", command_list, "show this CPU's events, and what can sample them" },
	{ "doctor", command_doctor, "explain this machine, or test each source on it" },
};

/* What people type who come from other profilers. */
static const struct {
	const char *name, *instead;
} habits[] = {
	{ "annotate", "hprof-annotate" }, { "script", "hprof export" },
	{ "convert", "hprof export" },	  { "flamegraph", "hprof export" },
	{ "evlist", "hprof info" },	  { "run", "hprof record" },
	{ "count", "hprof stat" },
};

static int print_help(void)
{
	SCOPED(buffer_free) struct buffer list = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		buffer_printf(&list, "  %-9s  %s\n", commands[i].name, commands[i].summary);
	return print_and_finish(
		"Usage: hprof COMMAND [ARGUMENT]...\n\n"
		"A sampling profiler with whole call stacks, which accounts for every sample.\n\n"
		"%s\n"
		"hprof COMMAND --help shows a command's options. hprofd records a whole machine, and\n"
		"hprof-annotate shows a recording's hot source lines and instructions.\n",
		buffer_text(&list));
}

static int refuse(const char *name)
{
	SCOPED(buffer_free) struct buffer names = { 0 };

	if (*name == '-')
		return message_usage("unknown option %s; see hprof --help", name);
	for (size_t i = 0; i < ARRAY_SIZE(habits); i++)
		if (spelling_is_near(name, habits[i].name))
			return message_usage("there is no command '%s'; try %s", name,
					     habits[i].instead);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (spelling_is_near(name, commands[i].name))
			return message_usage("there is no command '%s'; did you mean hprof %s?",
					     name, commands[i].name);
		buffer_printf(&names, "%s%s", i ? ", " : "", commands[i].name);
	}
	return message_usage("there is no command '%s'; use one of %s, or see hprof --help", name,
			     buffer_text(&names));
}

static int print_version(void)
{
	return print_and_finish("hprof %s\n", HPROF_VERSION);
}

/* Further on, the word may belong to a program that the command runs. */
static bool asks_for_version(int argc, char **argv)
{
	const int last = !strcmp(argv[0], "warehouse") ? 2 : 1;

	for (int at = 1; at <= last && at < argc; at++)
		if (!strcmp(argv[at], "--version"))
			return true;
	return false;
}

static int run(int argc, char **argv)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(argv[0], commands[i].name))
			return asks_for_version(argc, argv) ? print_version()
							    : commands[i].run(argc, argv);
	return refuse(argv[0]);
}

int main(int argc, char **argv)
{
	if (argc < 2)
		return message_usage("a command is missing; see hprof --help");
	if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "version"))
		return print_version();
	if (!strcmp(argv[1], "help") && argc > 2)
		return run(2, (char *[]){ argv[2], "--help", NULL });
	if (!strcmp(argv[1], "help") || !strcmp(argv[1], "--help") || !strcmp(argv[1], "-h"))
		return print_help();
	return run(argc - 1, argv + 1);
}
