// SPDX-License-Identifier: GPL-2.0-only
/* hprof warehouse list, and show */
#include <inttypes.h>

#include "base/text.h"
#include "cmd/warehouse.h"
#include "warehouse/run_json.h"
#include "warehouse/run_view.h"

#define DEFAULT_LIMIT 20
#define MAX_NAMED_RUNS 10

enum {
	OPTION_COMMIT = 2 * FIRST_LONG_OPTION,
	OPTION_PINNED,
	OPTION_WORKLOADS,
	OPTION_LIMIT,
	OPTION_RAW_PATH,
};

struct lister {
	bool lists_workloads, prints_path;
	uint64_t limit;
	struct run_list runs;
};

static void lister_free(struct lister *lister)
{
	run_list_free(&lister->runs);
}

static struct error *take_option(void *context, struct warehouse_call *call, int option,
				 const char *value)
{
	struct lister *lister = context;

	if (option == OPTION_COMMIT)
		call->filter.commit = value;
	if (option == OPTION_LIMIT && !text_to_count(value, &lister->limit))
		return error_new("--limit takes a number of rows, or 0 for all, not '%s'", value);
	call->filter.only_pinned |= option == OPTION_PINNED;
	lister->lists_workloads |= option == OPTION_WORKLOADS;
	lister->prints_path |= option == OPTION_RAW_PATH;
	return NULL;
}

static struct error *say_none(struct warehouse_call *call)
{
	SCOPED(series_list_free) struct series_list all = { 0 };
	SCOPED(buffer_free) struct buffer command = { 0 };

	TRY(warehouse_list_series(&call->warehouse, &(struct run_filter){ 0 }, &all));
	output_printf(&call->output, STYLE_PLAIN,
		      all.items.count ? "No run matches; see what there is with %s --workloads"
				      : "There are no runs yet; add one with %s FILE",
		      warehouse_suggest(&command, call, all.items.count ? "list" : "add"));
	output_end_line(&call->output);
	return NULL;
}

static struct error *list_workloads(struct warehouse_call *call)
{
	SCOPED(series_list_free) struct series_list list = { 0 };
	json_t *json;

	if (call->json) {
		TRY(warehouse_describe_workloads(&call->warehouse, &call->filter, &json));
		return warehouse_print_json(call, json);
	}
	TRY(warehouse_survey_series(&call->warehouse, &call->filter, &list));
	return list.items.count ? series_list_print(&call->output, &list) : say_none(call);
}

static struct error *list_runs(void *context, struct warehouse_call *call)
{
	struct lister *lister = context;

	if (lister->lists_workloads)
		return list_workloads(call);
	TRY(warehouse_list_runs(&call->warehouse, &call->filter, &lister->runs));
	if (call->json)
		return warehouse_print_json(call, json_of_run_list(&lister->runs));
	if (!lister->runs.items.count)
		return say_none(call);
	TRY(run_list_print(&call->output, &lister->runs));
	if (lister->runs.has_earlier)
		output_paragraph(&call->output, STYLE_FAINT, 0,
				 "These are the last %zu; --last 0 shows the earlier ones too.",
				 lister->runs.items.count);
	return NULL;
}

int warehouse_command_list(int argc, char **argv)
{
	static const struct option options[] = {
		{ "commit", required_argument, NULL, OPTION_COMMIT },
		{ "pinned", no_argument, NULL, OPTION_PINNED },
		{ "workloads", no_argument, NULL, OPTION_WORKLOADS },
		{ 0 },
	};
	static const struct warehouse_command command = {
		.name = "hprof warehouse list",
		.usage = "[OPTION]...",
		.help = "Lists runs, oldest first: by their commits' times, or else as they were added.\n",
		.options = options,
		.options_help =
			"      --workloads         list each workload and its hardware instead\n"
			"      --commit ID         only the runs of commits that begin with ID\n"
			"      --pinned            only those that are pinned\n",
		.shared = CHOOSES_SERIES | CHOOSES_RUNS | CHOOSES_LAST,
		.option = take_option,
		.print = list_runs,
	};
	SCOPED(lister_free) struct lister lister = { 0 };

	return warehouse_command_run(&command, &lister, argc, argv);
}

static struct error *find_run(void *context, struct warehouse_call *call)
{
	struct run_list *runs = &((struct lister *)context)->runs;
	SCOPED(buffer_free) struct buffer ids = { 0 };

	TRY(warehouse_call_find(call, call->operand_count ? *call->operands : "latest", runs));
	if (runs->items.count == 1)
		return NULL;
	for (size_t i = 0; i < MIN(runs->items.count, MAX_NAMED_RUNS); i++)
		buffer_printf(&ids, "%s%" PRId64, i ? ", " : "", runs->items.items[i].id);
	return error_new("commit %s has %zu runs; name one of %s%s, or choose with --workload",
			 *call->operands, runs->items.count, buffer_text(&ids),
			 runs->items.count > MAX_NAMED_RUNS ? "..." : "");
}

static struct error *print_path(struct warehouse_call *call, const struct stored_run *run)
{
	SCOPED(buffer_free) struct buffer path = { 0 };

	TRY(warehouse_raw_path(&call->warehouse, run, &path));
	if (call->json)
		return warehouse_print_json(
			call, JSON_MEMBERS({ "path", json_text(buffer_text(&path)) }));
	output_text(&call->output, STYLE_PLAIN, buffer_text(&path));
	output_end_line(&call->output);
	return NULL;
}

static struct error *show_run(void *context, struct warehouse_call *call)
{
	const struct lister *lister = context;
	const struct stored_run *run = lister->runs.items.items;
	const size_t usual = call->json ? 0 : DEFAULT_LIMIT;
	const size_t limit = lister->limit == UINT64_MAX ? usual : lister->limit;
	SCOPED(run_sheet_free) struct run_sheet sheet = { 0 };
	SCOPED(buffer_free) struct buffer command = { 0 };
	json_t *json;

	if (lister->prints_path)
		return print_path(call, run);
	if (call->json) {
		TRY(warehouse_describe_run(&call->warehouse, run, call->event, limit, &json));
		return warehouse_print_json(call, json);
	}
	TRY(warehouse_read_sheet(&call->warehouse, run, call->event, &sheet));
	TRY(run_sheet_print(&call->output, run, &sheet, limit));
	if (!run->raw)
		return NULL;
	output_end_line(&call->output);
	output_printf(&call->output, STYLE_FAINT,
		      "Calls and lines: hprof report \"$(%s --raw-path %" PRId64 ")\"",
		      warehouse_suggest(&command, call, "show"), run->id);
	output_end_line(&call->output);
	return NULL;
}

int warehouse_command_show(int argc, char **argv)
{
	static const struct option options[] = {
		{ "limit", required_argument, NULL, OPTION_LIMIT },
		{ "raw-path", no_argument, NULL, OPTION_RAW_PATH },
		{ 0 },
	};
	static const struct warehouse_command command = {
		.name = "hprof warehouse show",
		.usage = "[OPTION]... [RUN]",
		.help = "Shows what a run is filed under, and the costs of its functions and regions. RUN is its\n"
			"number, a commit or its beginning, or by default 'latest'.\n",
		.options = options,
		.options_help =
			"      --limit N           show N rows, or with 0 all; by default 20, and all in JSON\n"
			"      --raw-path          print only where its raw file is, for any other command\n",
		.shared = CHOOSES_SERIES | CHOOSES_RUNS | CHOOSES_EVENT,
		.max_operands = 1,
		.option = take_option,
		.prepare = find_run,
		.print = show_run,
	};
	SCOPED(lister_free) struct lister lister = { .limit = UINT64_MAX };

	return warehouse_command_run(&command, &lister, argc, argv);
}
