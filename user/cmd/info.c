// SPDX-License-Identifier: GPL-2.0-only
/* hprof info */
#include "report/info.h"

#include "cmd/commands.h"
#include "cmd/reading.h"

static struct error *print(UNUSED void *context, struct reading *reading)
{
	if (reading->json)
		return info_print_json(&reading->output, &reading->profile, &reading->selection);
	return info_print(&reading->output, &reading->profile, &reading->selection);
}

int command_info(int argc, char **argv)
{
	static const struct reading_command command = {
		.name = "hprof info",
		.usage = "[OPTION]... [FILE]...",
		.help = "Says what a recording holds, and what became of every sample.\n\n",
		.shared = PRINTS_VIEW,
		.takes_paths = true,
		.with_idle = true,
		.print = print,
	};

	return reading_run(&command, NULL, argc, argv);
}
