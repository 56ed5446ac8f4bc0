// SPDX-License-Identifier: GPL-2.0-only
/* hprof warehouse flags */
#include <math.h>

#include "base/message.h"
#include "cmd/diff.h"
#include "cmd/warehouse.h"
#include "report/figures.h"
#include "warehouse/flags.h"

enum {
	OPTION_ALL = 2 * FIRST_LONG_OPTION,
	OPTION_CHECK,
	OPTION_FAIL_ABOVE,
	OPTION_ID,
	OPTION_ACKNOWLEDGE,
	OPTION_REOPEN,
	OPTION_BY,
	OPTION_NOTE,
	OPTION_CONFIDENCE,
	OPTION_MIN_CHANGE,
	OPTION_MIN_GROWTH,
	OPTION_URL,
};

struct flagging {
	struct flags_request request;
	int action; /* the option that gave the ID */
	const char *by, *note;
	double limit;
	struct flag_list list;
	size_t failures;
	struct buffer worst;
};

static void flagging_free(struct flagging *job)
{
	flag_list_free(&job->list);
	buffer_free(&job->worst);
}

static struct error *take_option(void *context, UNUSED struct warehouse_call *call, int option,
				 const char *value)
{
	struct flagging *job = context;
	struct flags_request *request = &job->request;

	switch (option) {
	case OPTION_ALL:
		request->all = true;
		return NULL;
	case OPTION_CHECK:
		job->limit = isfinite(job->limit) ? job->limit : 0;
		return NULL;
	case OPTION_FAIL_ABOVE:
		return diff_parse_growth("--fail-above", value, &job->limit);
	case OPTION_BY:
	case OPTION_NOTE:
		*(option == OPTION_BY ? &job->by : &job->note) = value;
		return NULL;
	case OPTION_CONFIDENCE:
		return diff_parse_confidence(value, &request->limits.confidence);
	case OPTION_MIN_CHANGE:
		return diff_parse_growth("--min-change", value, &request->limits.min_change);
	case OPTION_MIN_GROWTH:
		return diff_parse_growth("--min-growth", value, &request->limits.min_growth);
	case OPTION_URL:
		request->viewer_url = value;
		return NULL;
	default:
		if (job->action)
			return error_new(
				"give one of --id, --acknowledge and --reopen, with one flag");
		job->action = option;
		request->id = value;
		return NULL;
	}
}

static struct error *check(void *context, UNUSED struct warehouse_call *call)
{
	const struct flagging *job = context;

	if ((job->by || job->note) && job->action != OPTION_ACKNOWLEDGE)
		return error_new("--by and --note go with --acknowledge");
	return NULL;
}

static void count_failures(struct flagging *job)
{
	double worst = 0;

	vector_for_each(flag, &job->list.items) {
		const double part = change_size(&flag->change) / flag->change.total;

		if (!flag_is_open_regression(flag) || part <= job->limit || !isfinite(job->limit))
			continue;
		job->failures++;
		if (part < worst)
			continue;
		worst = part;
		job->worst.size = 0;
		flag_put_summary(&job->worst, &job->list, flag);
		buffer_printf(&job->worst, " in %s",
			      job->list.histories.items[flag->history].series.workload);
	}
}

static struct error *prepare(void *context, struct warehouse_call *call)
{
	struct flagging *job = context;

	job->request.runs = call->filter;
	job->request.event = call->event;
	job->request.database = warehouse_suggested_location(call);
	if (job->action == OPTION_ACKNOWLEDGE)
		return warehouse_acknowledge(&call->warehouse, &job->request, false,
					     job->by ?: getenv("USER"), job->note, &job->list);
	if (job->action == OPTION_REOPEN)
		return warehouse_acknowledge(&call->warehouse, &job->request, true, NULL, NULL,
					     &job->list);
	TRY(warehouse_find_flags(&call->warehouse, &job->request, &job->list));
	count_failures(job);
	return NULL;
}

static struct error *print(void *context, struct warehouse_call *call)
{
	const struct flagging *job = context;

	if (call->json)
		return warehouse_print_json(call, json_of_flag_list(&job->list));
	return flag_list_print(&call->output, &job->list);
}

static int judge(struct flagging *job)
{
	if (job->failures > 1)
		buffer_printf(&job->worst, ", and %s",
			      as_count_of(job->failures - 1, "other").text);
	if (job->failures)
		message("regression: %s", buffer_text(&job->worst));
	return job->failures ? EXIT_FAILURE : EXIT_SUCCESS;
}

int warehouse_command_flags(int argc, char **argv)
{
	static const struct option options[] = {
		{ "all", no_argument, NULL, OPTION_ALL },
		{ "check", no_argument, NULL, OPTION_CHECK },
		{ "fail-above", required_argument, NULL, OPTION_FAIL_ABOVE },
		{ "id", required_argument, NULL, OPTION_ID },
		{ "acknowledge", required_argument, NULL, OPTION_ACKNOWLEDGE },
		{ "reopen", required_argument, NULL, OPTION_REOPEN },
		{ "by", required_argument, NULL, OPTION_BY },
		{ "note", required_argument, NULL, OPTION_NOTE },
		{ "confidence", required_argument, NULL, OPTION_CONFIDENCE },
		{ "min-change", required_argument, NULL, OPTION_MIN_CHANGE },
		{ "min-growth", required_argument, NULL, OPTION_MIN_GROWTH },
		{ "url", required_argument, NULL, OPTION_URL },
		{ 0 },
	};
	static const struct warehouse_command command = {
		.name = "hprof warehouse flags",
		.usage = "[OPTION]...",
		.help = "Says where the cost of a function, a region or a whole run changed for good, in each\n"
			"workload on each kind of hardware. A change needs three runs on each side.\n",
		.options_help =
			"      --check             exit with 1 if a regression is open\n"
			"      --fail-above PERCENT\n"
			"                          the same, for those that add this much to the total\n"
			"      --acknowledge ID    accept a flag, so that it is no longer open\n"
			"      --by NAME           who accepts it; by default $USER\n"
			"      --note TEXT         why\n"
			"      --reopen ID         take that back\n"
			"      --id ID             show only this flag\n"
			"      --all               also changes that went away, and cost that only moved\n"
			"      --min-growth PERCENT\n"
			"                          flag nothing that is less of its own cost; by default 1\n"
			"      --min-change PERCENT\n"
			"                          flag nothing that is less of the total; by default 0.1\n"
			"      --confidence PERCENT\n"
			"                          that 250 runs raise no false flag; by default 95\n" VIEWER_URL_HELP,
		.shared = CHOOSES_SERIES | CHOOSES_RUNS | CHOOSES_LAST | CHOOSES_EVENT,
		.options = options,
		.default_last = FLAGS_DEFAULT_LAST,
		.option = take_option,
		.check = check,
		.prepare = prepare,
		.print = print,
	};
	SCOPED(flagging_free)
	struct flagging job = { .request = { .limits = CHANGES_DEFAULT_LIMITS,
					     .viewer_url = DEFAULT_VIEWER_URL },
				.limit = INFINITY };

	return warehouse_command_run(&command, &job, argc, argv) ?: judge(&job);
}
