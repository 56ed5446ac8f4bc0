// SPDX-License-Identifier: GPL-2.0-only
/* hprof warehouse trend */
#include "base/text.h"
#include "cmd/warehouse.h"
#include "warehouse/trend.h"

enum {
	OPTION_REGIONS = 2 * FIRST_LONG_OPTION,
	OPTION_CHILDREN,
	OPTION_TOP,
	OPTION_PER_RUN,
	OPTION_NO_FLAGS,
	OPTION_URL,
};

struct trending {
	struct trend_request request;
	bool in_rows;
	struct trend trend;
};

static void trending_free(struct trending *job)
{
	trend_free(&job->trend);
}

static struct error *take_option(void *context, UNUSED struct warehouse_call *call, int option,
				 const char *value)
{
	struct trending *job = context;
	uint64_t top;

	switch (option) {
	case OPTION_REGIONS:
		job->request.kind = SYMBOL_REGION;
		return NULL;
	case OPTION_CHILDREN:
		job->request.with_callees = true;
		return NULL;
	case OPTION_PER_RUN:
		job->in_rows = true;
		return NULL;
	case OPTION_NO_FLAGS:
		job->request.with_flags = false;
		return NULL;
	case OPTION_URL:
		job->request.viewer_url = value;
		return NULL;
	default:
		if (!text_to_count(value, &top) || top > TREND_MAX_NAMES)
			return error_new("--top takes a number up to %d, not '%s'", TREND_MAX_NAMES,
					 value);
		job->request.top = top;
		return NULL;
	}
}

static struct error *prepare(void *context, struct warehouse_call *call)
{
	struct trending *job = context;

	job->request.runs = call->filter;
	job->request.event = call->event;
	job->request.names = (const char *const *)call->operands;
	job->request.name_count = call->operand_count;
	job->request.database = warehouse_suggested_location(call);
	return warehouse_read_trend(&call->warehouse, &job->request, &job->trend);
}

static struct error *print(void *context, struct warehouse_call *call)
{
	const struct trending *job = context;

	if (call->json)
		return warehouse_print_json(call, json_of_trend(&job->trend));
	return trend_print(&call->output, &job->trend, job->in_rows);
}

int warehouse_command_trend(int argc, char **argv)
{
	static const struct option options[] = {
		{ "regions", no_argument, NULL, OPTION_REGIONS },
		{ "children", no_argument, NULL, OPTION_CHILDREN },
		{ "top", required_argument, NULL, OPTION_TOP },
		{ "per-run", no_argument, NULL, OPTION_PER_RUN },
		{ "no-flags", no_argument, NULL, OPTION_NO_FLAGS },
		{ "url", required_argument, NULL, OPTION_URL },
		{ 0 },
	};
	static const struct warehouse_command command = {
		.name = "hprof warehouse trend",
		.usage = "[OPTION]... [FUNCTION]...",
		.help = "Draws the cost of one workload run by run, with its flags: the total, and the heaviest\n"
			"functions or those that are named. A part of a name will do.\n",
		.options_help =
			"      --regions           regions in place of functions\n"
			"      --children          costs with callees\n"
			"      --top N             how many of the heaviest; by default 8\n"
			"      --per-run           a line of figures for each run\n"
			"      --no-flags          do not look for flags, which is quicker\n" VIEWER_URL_HELP,
		.shared = CHOOSES_SERIES | CHOOSES_RUNS | CHOOSES_LAST | CHOOSES_EVENT,
		.options = options,
		.max_operands = TREND_MAX_NAMES,
		.default_last = TREND_DEFAULT_LAST,
		.option = take_option,
		.prepare = prepare,
		.print = print,
	};
	SCOPED(trending_free)
	struct trending job = { .request = { .top = TREND_DEFAULT_TOP,
					     .with_flags = true,
					     .viewer_url = DEFAULT_VIEWER_URL } };

	return warehouse_command_run(&command, &job, argc, argv);
}
