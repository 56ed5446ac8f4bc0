// SPDX-License-Identifier: GPL-2.0-only
/* hprof warehouse copy */
#include "base/message.h"
#include "base/progress.h"
#include "cmd/warehouse.h"
#include "report/figures.h"
#include "warehouse/copy.h"

enum {
	OPTION_TO_RAW_DIR = 2 * FIRST_LONG_OPTION,
	OPTION_NO_RAW,
};

struct request {
	struct warehouse_options options;
	struct warehouse to;
	struct warehouse_copy copy;
};

static void request_free(struct request *request)
{
	warehouse_close(&request->to);
}

static struct error *take_option(void *context, UNUSED struct warehouse_call *call, int option,
				 const char *value)
{
	struct request *request = context;

	if (option == OPTION_TO_RAW_DIR)
		request->options.raw_directory = *value ? value : NULL;
	request->copy.without_raw |= option == OPTION_NO_RAW;
	return NULL;
}

static struct error *check(void *context, struct warehouse_call *call)
{
	struct request *request = context;

	if (call->operand_count > 1 &&
	    strcmp(call->options.location, warehouse_default_location()) != 0)
		return error_new("FROM and --db both name the warehouse to copy; give one of them");
	if (call->operand_count > 1)
		call->options.location = *call->operands;
	request->options.location = call->operands[call->operand_count - 1];
	call->output_options.no_pager = true;
	return NULL;
}

static struct error *copy(void *context, struct warehouse_call *call)
{
	struct request *request = context;

	TRY(warehouse_open(&request->to, &request->options));
	if (!strcmp(request->to.raw_directory, call->warehouse.raw_directory))
		return error_new("%s and %s are one warehouse; name another to copy to",
				 call->warehouse.name, request->to.name);
	TRY(warehouse_copy(&call->warehouse, &request->to, &request->copy));
	progress_end();
	if (request->copy.missing_files)
		message("warning: only the summary was copied for %s, as the raw file is lost or damaged",
			as_count_of(request->copy.missing_files, "run").text);
	return NULL;
}

static struct error *print(void *context, struct warehouse_call *call)
{
	const struct request *request = context;
	const struct warehouse_copy *done = &request->copy;

	if (call->json)
		return warehouse_print_json(
			call,
			JSON_MEMBERS({ "new_runs", json_figure(done->new_runs) },
				     { "known_runs", json_figure(done->known_runs) },
				     { "renumbered_runs", json_figure(done->renumbered_runs) },
				     { "raw_files", json_figure(done->raw_files) },
				     { "missing_files", json_figure(done->missing_files) },
				     { "acknowledgements", json_figure(done->acknowledgements) }));
	output_paragraph(&call->output, STYLE_PLAIN, 0, "Copied %s, %s and %s to %s",
			 as_count_of(done->new_runs, "run").text,
			 as_count_of(done->raw_files, "raw file").text,
			 as_count_of(done->acknowledgements, "acknowledgement").text,
			 request->to.name);
	if (done->known_runs)
		output_paragraph(&call->output, STYLE_PLAIN, 0, "It had %s already.",
				 as_count_of(done->known_runs, "run").text);
	if (done->renumbered_runs)
		output_paragraph(&call->output, STYLE_PLAIN, 0, "It gave another number to %s.",
				 as_count_of(done->renumbered_runs, "run").text);
	return NULL;
}

int warehouse_command_copy(int argc, char **argv)
{
	static const struct option options[] = {
		{ "to-raw-dir", required_argument, NULL, OPTION_TO_RAW_DIR },
		{ "no-raw", no_argument, NULL, OPTION_NO_RAW },
		{ 0 },
	};
	static const struct warehouse_command command = {
		.name = "hprof warehouse copy",
		.usage = "[OPTION]... [FROM] TO",
		.help = "Copies the runs that TO lacks, with their raw files, pins and acknowledgements. Each is\n"
			"an SQLite file or a postgresql:// URL, and FROM is by default --db. It may be stopped, and\n"
			"repeated to catch up. In a new warehouse, runs keep their numbers.\n",
		.options = options,
		.options_help = "      --to-raw-dir DIR    where TO keeps its raw files\n"
				"      --no-raw            copy only the summaries\n",
		.min_operands = 1,
		.max_operands = 2,
		.takes_urls = true,
		.option = take_option,
		.check = check,
		.prepare = copy,
		.print = print,
	};
	SCOPED(request_free) struct request request = { .options.creates = true };

	return warehouse_command_run(&command, &request, argc, argv);
}
