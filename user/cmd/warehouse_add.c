// SPDX-License-Identifier: GPL-2.0-only
/* hprof warehouse add */
#include <errno.h>
#include <inttypes.h>

#include "base/message.h"
#include "base/progress.h"
#include "cmd/commands.h"
#include "cmd/option_values.h"
#include "cmd/source_options.h"
#include "cmd/warehouse.h"
#include "report/figures.h"
#include "warehouse/run_json.h"
#include "warehouse/run_view.h"

static const char *const key_names[] = { "project",	   "workload", "hardware", "commit",
					 "commit_time",	   "branch",   "author",   "compiler",
					 "compiler_flags", "host",     "cpu_model" };

enum {
	OPTION_KEY = 2 * FIRST_LONG_OPTION, /* and one for each of the names */
	OPTION_TAG = OPTION_KEY + ARRAY_SIZE(key_names),
	OPTION_PIN,
	OPTION_NO_RAW,
	OPTION_NO_SOURCES,
	OPTION_UNTRUSTED,
	OPTION_SYSROOT,
	OPTION_DEBUG_DIR,
};

struct adder {
	struct add_request request;
	struct run_key key;
	struct image_search search;
	struct source_files sources;
	VECTOR(const char *) debug_directories;
};

static void adder_free(struct adder *adder)
{
	run_key_free(&adder->key);
	source_files_free(&adder->sources);
	vector_free(&adder->debug_directories);
}

static struct error *take_tag(struct run_key *key, const char *text)
{
	size_t length;

	TRY(option_tag(text, &length));

	SCOPED(drop_memory) char *name = strndup(text, length);

	TRY_ALLOC(name);
	return run_key_set(key, name, text + length + 1);
}

static struct error *take_option(void *context, UNUSED struct warehouse_call *call, int option,
				 const char *value)
{
	struct adder *adder = context;

	if (is_source_option(option))
		return source_options_take(&adder->sources, option, value);
	if (option == OPTION_TAG)
		return take_tag(&adder->key, value);
	if (option < OPTION_TAG)
		return run_key_set(&adder->key, key_names[option - OPTION_KEY], value);
	if (option == OPTION_SYSROOT) {
		adder->search.sysroot = value;
		return reading_check_directory("--sysroot", value);
	}
	if (option == OPTION_DEBUG_DIR) {
		TRY_ALLOC(vector_push(&adder->debug_directories, value));
		return reading_check_directory("--debug-dir", value);
	}
	adder->request.is_pinned |= option == OPTION_PIN;
	adder->request.without_raw |= option == OPTION_NO_RAW;
	adder->request.without_sources |= option == OPTION_NO_SOURCES;
	adder->request.is_untrusted |= option == OPTION_UNTRUSTED;
	return NULL;
}

static struct error *check(void *context, struct warehouse_call *call)
{
	static char *usual[] = { DEFAULT_RECORDING };
	struct adder *adder = context;

	if (adder->request.is_pinned && adder->request.without_raw)
		return error_new(
			"--pin keeps the raw file that --no-raw leaves out; give one of them");
	if (adder->request.is_untrusted &&
	    (adder->search.sysroot || adder->debug_directories.count ||
	     adder->sources.directories.count || adder->sources.prefix_maps.count))
		return error_new(
			"--untrusted looks for no binary or source, so it takes no places to look");
	if (!call->operand_count) {
		call->operands = usual;
		call->operand_count = 1;
	}
	call->output_options.no_pager = true;
	adder->search.debug_directories = adder->debug_directories.items;
	adder->search.debug_directory_count = adder->debug_directories.count;
	return source_options_finish(&adder->sources, NULL, &adder->search);
}

static struct error *print_outcome(struct warehouse_call *call, const struct add_result *result)
{
	SCOPED(run_list_free) struct run_list list = { 0 };

	if (call->json)
		return warehouse_print_json(call, json_of_add_result(result));
	TRY(warehouse_list_runs(&call->warehouse, &(struct run_filter){ .id = result->id }, &list));
	vector_for_each(run, &list.items) {
		output_printf(&call->output, STYLE_PLAIN, "%s run %" PRId64 ": %s",
			      result->is_new ? "Added" : "Already there as", run->id,
			      run->series.workload);
		if (run->commit)
			output_printf(&call->output, STYLE_PLAIN, " at %s",
				      as_commit(run->commit).text);
		if (strcmp(run->series.hardware, UNKNOWN_HARDWARE) != 0)
			output_printf(&call->output, STYLE_PLAIN, " on %s", run->series.hardware);
		if (run->raw)
			output_printf(&call->output, STYLE_PLAIN, ", with %s of raw data",
				      as_size(run->raw_size).text);
		output_end_line(&call->output);
	}
	return NULL;
}

/* A file that is at fault does not stop the others. */
static struct error *add_all(void *context, struct warehouse_call *call)
{
	struct adder *adder = context;

	for (size_t i = 0; i < call->operand_count; i++) {
		SCOPED(add_result_free) struct add_result result = { 0 };

		adder->request.path = call->operands[i];

		struct error *error = warehouse_add(&call->warehouse, &adder->request, &result);

		progress_end();
		if (error && error->code != EBADMSG && error->code != EINVAL &&
		    error->code != ENOTSUP)
			return error;
		vector_for_each(warning, &result.warnings)
			message("warning: %s", *warning);
		if (error)
			call->status = message_outcome(error);
		else
			TRY(print_outcome(call, &result));
		fflush(call->output.stream);
	}
	return NULL;
}

int warehouse_command_add(int argc, char **argv)
{
	static const struct option options[] = {
		{ "project", required_argument, NULL, OPTION_KEY },
		{ "workload", required_argument, NULL, OPTION_KEY + 1 },
		{ "hardware", required_argument, NULL, OPTION_KEY + 2 },
		{ "commit", required_argument, NULL, OPTION_KEY + 3 },
		{ "commit-time", required_argument, NULL, OPTION_KEY + 4 },
		{ "branch", required_argument, NULL, OPTION_KEY + 5 },
		{ "author", required_argument, NULL, OPTION_KEY + 6 },
		{ "compiler", required_argument, NULL, OPTION_KEY + 7 },
		{ "compiler-flags", required_argument, NULL, OPTION_KEY + 8 },
		{ "host", required_argument, NULL, OPTION_KEY + 9 },
		{ "cpu-model", required_argument, NULL, OPTION_KEY + 10 },
		{ "tag", required_argument, NULL, OPTION_TAG },
		{ "pin", no_argument, NULL, OPTION_PIN },
		{ "no-raw", no_argument, NULL, OPTION_NO_RAW },
		{ "no-sources", no_argument, NULL, OPTION_NO_SOURCES },
		{ "untrusted", no_argument, NULL, OPTION_UNTRUSTED },
		{ "sysroot", required_argument, NULL, OPTION_SYSROOT },
		{ "debug-dir", required_argument, NULL, OPTION_DEBUG_DIR },
		SOURCE_OPTIONS,
		{ 0 },
	};
	static const struct warehouse_command command = {
		.name = "hprof warehouse add",
		.usage = "[OPTION]... [FILE]...",
		.help = "Stores each FILE as one run, unless it is there already: a summary of its functions\n"
			"and regions, and its raw data with the code and sources that it needs. FILE is a\n"
			"recording, another tool's profile or an MPI job's directory; by default " DEFAULT_RECORDING
			".\n"
			"What the options leave open comes from the recording.\n",
		.options = options,
		.options_help =
			"      --workload NAME     what was run; only runs of one workload are compared\n"
			"      --project NAME      a group of workloads; by default '" DEFAULT_PROJECT
			"'\n"
			"      --hardware NAME     the kind of machine; by default the CPU's model\n"
			"      --commit ID         the version that was run\n"
			"      --commit-time TIME  orders the runs; without it, they come as they are added\n"
			"      --branch NAME       the commit's branch\n"
			"      --author NAME       its author\n"
			"      --compiler TEXT     the compiler; by default from the debug information\n"
			"      --compiler-flags TEXT  its options\n"
			"      --host NAME         where it ran\n"
			"      --cpu-model TEXT    that machine's CPU\n"
			"      --tag NAME=VALUE    anything else; may be repeated\n"
			"      --pin               never let its raw file expire\n"
			"      --no-raw            keep only the summary\n"
			"      --no-sources        leave the source files out of the raw file\n"
			"      --untrusted         open nothing that FILE names, and keep it as it is\n"
			"      --sysroot DIR       look for the recorded machine's files under DIR\n"
			"      --debug-dir DIR     look for debug files in DIR; may be repeated\n"
			"      --source-dir DIR    look for source files under DIR; may be repeated\n"
			"      --prefix-map OLD=NEW  sources that were under OLD are now under NEW\n",
		.max_operands = SIZE_MAX,
		.creates = true,
		.option = take_option,
		.check = check,
		.print = add_all,
	};
	SCOPED(adder_free) struct adder adder = { 0 };

	adder.request = (struct add_request){ .key = &adder.key,
					      .search = &adder.search,
					      .sources = &adder.sources };
	return warehouse_command_run(&command, &adder, argc, argv);
}
