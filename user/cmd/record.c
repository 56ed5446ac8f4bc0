// SPDX-License-Identifier: GPL-2.0-only
/* hprof record: records a command, a process or the machine, through the best source there is. */
#include <errno.h>
#include <strings.h>

#include "base/message.h"
#include "cmd/commands.h"
#include "cmd/record_options.h"
#include "source/probe.h"

static void print_help(void)
{
	printf("Usage: hprof record [OPTION]... -- COMMAND\n"
	       "   or: hprof record [OPTION]... -p PID | -a [-- COMMAND]\n"
	       "Samples a command or a process, with its threads and descendants. It needs no root.\n"
	       "Read the file with hprof report or hprof-annotate. Under mpirun or srun, the ranks\n"
	       "share one directory. Each option has a variable too: see hprof config.\n\n"
	       "  -p, --pid PID           a process that is running already\n"
	       "      --source SOURCE     module, perf (perf_event_open) or signal (inside the\n"
	       "                          process); auto, the default, takes the first that works\n%s",
	       record_options_help);
}

static bool asks_for(const struct source_request *request, enum event_kind kind)
{
	for (unsigned int i = 0; i < request->event_count; i++)
		if (request->events[i].kind == kind)
			return true;
	return false;
}

/* Most users have no module, or no right to it, and need not hear of that at every run. */
static bool is_expected(const struct error *refusal)
{
	return refusal->code == ENOENT || refusal->code == EACCES;
}

static struct error *open_best_source(struct source_request *request, struct source **source)
{
	const struct session_options *session =
		container_of(request, struct session_options, request);
	struct error *refusals[SOURCE_KINDS];
	int refused = 0;

	if (asks_for(request, EVENT_WALL) || asks_for(request, EVENT_HEAP))
		return signal_source_open(request, source);
	if (asks_for(request, EVENT_OFF_CPU)) {
		struct error *refusal = module_source_open(request, source);

		if (!refusal || !is_expected(refusal))
			return refusal;
		error_free(refusal);
		return error_new(
			"--off-cpu needs the module, and root; without them, use -g -e wall, which samples blocked threads too");
	}

	while (refused < SOURCE_KINDS &&
	       (refusals[refused] = source_kinds[refused].open(request, source)))
		refused++;
	for (int i = 0; i < refused; i++) {
		bool expected =
			source_kinds[i].open == module_source_open && is_expected(refusals[i]);

		if (refused == SOURCE_KINDS || !(session->quiet || expected || request->job.rank))
			message("not using source %s: %s", source_kinds[i].name,
				refusals[i]->message);
		error_free(refusals[i]);
	}
	return refused < SOURCE_KINDS ? NULL : error_new("no source can record this");
}

int record_run(struct record_options *options)
{
	struct session_options *session = &options->session;

	if (!options->source || !strcasecmp(options->source, "auto"))
		session->open_source = open_best_source;
	for (int i = 0; options->source && i < SOURCE_KINDS; i++)
		if (!strcasecmp(options->source, source_kinds[i].name))
			session->open_source = source_kinds[i].open;
	if (!session->open_source)
		return message_usage("unknown source '%s'; use auto, module, perf or signal",
				     options->source);
	if (asks_for(&session->request, EVENT_HEAP) && session->open_source != open_best_source &&
	    session->open_source != signal_source_open)
		return message_usage("--heap works inside the process; leave out --source %s",
				     options->source);
	return record_session_run(options);
}

int command_record(int argc, char **argv)
{
	SCOPED(record_options_free) struct record_options options = { .reads_variables = true };
	const struct session_options *session = &options.session;
	int status = record_options_parse(argc, argv, "hprof record", print_help, &options);

	if (status != RECORD_GO_ON)
		return status;
	if (!session->labels.command && !session->request.pid && !session->request.system_wide)
		return message_usage(
			"nothing to record; give a command after --, a process with -p, or -a");
	return record_run(&options);
}
