// SPDX-License-Identifier: GPL-2.0-only
/* hprofd: records the whole machine through the module. */
#include "base/message.h"
#include "cmd/record_options.h"

static void print_help(void)
{
	printf("Usage: hprofd --system-wide [OPTION]... [-- COMMAND]\n"
	       "Samples every CPU through hprof.ko until the duration is over, the command ends, or\n"
	       "SIGINT or SIGTERM arrives. Read the file with hprof-annotate or hprof report.\n\n%s",
	       record_options_help);
}

int main(int argc, char **argv)
{
	SCOPED(record_options_free) struct record_options options = { 0 };
	int status = record_options_parse(argc, argv, "hprofd", print_help, &options);

	if (status != RECORD_GO_ON)
		return status;
	if (!options.session.request.system_wide)
		return message_usage(
			"give --system-wide to profile the machine; for one command or process, use hprof record");
	if (options.source)
		return message_usage(
			"the module is the only source here; hprof record has --source");
	options.session.open_source = module_source_open;
	return record_session_run(&options);
}
