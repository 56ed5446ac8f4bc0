// SPDX-License-Identifier: GPL-2.0-only
/* hprof import and hprof merge: both write their inputs as one recording. */
#include "cmd/copy.h"

#include <errno.h>
#include <signal.h>

#include "base/message.h"
#include "base/progress.h"
#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/option_errors.h"
#include "cmd/reading.h"
#include "formats/import.h"
#include "formats/shared_copy.h"
#include "report/figures.h"

#define MAX_OPTIONS 16

enum {
	OPTION_SYSROOT = FIRST_LONG_OPTION,
	OPTION_DEBUG_DIR,
};

struct copy_request {
	void *context;
	const char *out;
	struct image_search search;
	VECTOR(const char *) paths, debug_directories;
	bool wants_help;
};

static void copy_request_free(struct copy_request *request)
{
	vector_free(&request->paths);
	vector_free(&request->debug_directories);
}

static struct error *parse(const struct copy_command *command, struct copy_request *request,
			   int argc, char **argv)
{
	struct option options[MAX_OPTIONS] = {
		{ "output", required_argument, NULL, 'o' },
		{ "input", required_argument, NULL, 'i' },
		{ "sysroot", required_argument, NULL, OPTION_SYSROOT },
		{ "symfs", required_argument, NULL, OPTION_SYSROOT },
		{ "debug-dir", required_argument, NULL, OPTION_DEBUG_DIR },
		{ "help", no_argument, NULL, 'h' },
	}, *next = options;

	while (next->name)
		next++;
	for (const struct option *own = command->options; own && own->name; own++)
		*next++ = *own;
	optind = 0;
	for (int option; (option = getopt_long(argc, argv, ":hi:o:", options, NULL)) != -1;) {
		switch (option) {
		case 'o':
			request->out = optarg;
			break;
		case 'i':
			TRY_ALLOC(vector_push(&request->paths, optarg));
			break;
		case OPTION_SYSROOT:
			request->search.sysroot = optarg;
			break;
		case OPTION_DEBUG_DIR:
			TRY_ALLOC(vector_push(&request->debug_directories, optarg));
			break;
		case 'h':
			request->wants_help = true;
			return NULL;
		case '?':
		case ':':
			return option_misuse(option, argv, options);
		default:
			TRY(command->option(request->context, option, optarg));
		}
	}
	while (optind < argc)
		TRY_ALLOC(vector_push(&request->paths, argv[optind++]));
	if (!request->paths.count && command->default_in)
		TRY_ALLOC(vector_push(&request->paths, command->default_in));
	if (!request->paths.count)
		return error_new("the file to read is missing");
	if (request->paths.count > 1 && !command->takes_many)
		return error_new("'%s' is one argument too many (hprof merge takes several)",
				 request->paths.items[1]);
	if (!request->out && command->name_output)
		request->out = command->name_output(request->context, request->paths.items[0]);
	request->out = request->out ?: DEFAULT_RECORDING;
	return NULL;
}

static struct error *warn(UNUSED void *context, const char *text)
{
	progress_end();
	message("warning: %s", text);
	return NULL;
}

static void sum_up(const char *out, const struct copy_result *result)
{
	SCOPED(buffer_free) struct buffer word = { 0 };

	if (strcmp(out, "-"))
		message("wrote %s to %s (%s); next: hprof report %s",
			as_count_of(result->runs, "run").text, out, as_size(result->bytes).text,
			text_put_shell_word(&word, out));
}

static struct error *copy(const struct copy_command *command, struct copy_request *request)
{
	struct input_formats formats = import_formats(&request->search);
	struct copy_job job = { request->paths.items, request->paths.count, &formats,
				.warn = warn };
	struct copy_result result;

	if (request->search.sysroot)
		TRY(reading_check_directory("--sysroot", request->search.sysroot));
	vector_for_each(directory, &request->debug_directories)
		TRY(reading_check_directory("--debug-dir", *directory));
	request->search.debug_directories = request->debug_directories.items;
	request->search.debug_directory_count = request->debug_directories.count;
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	progress_enable();
	if (command->prepare)
		TRY(command->prepare(request->context, &job));

	struct peers *peers = NULL;

	if (command->shares_work)
		TRY(peers_join(strcmp(request->out, "-") ? request->out : ".", &peers));

	bool is_first = !peers_index(peers);
	SCOPED(drop_error)
	struct error *error =
		peers_leave(peers, copy_inputs_together(&job, peers, request->out, &result));

	progress_end();
	if (result.moved_to)
		message("the earlier %s is now %s", request->out, result.moved_to);
	free(result.moved_to);
	if (!error && command->finish)
		error = command->finish(request->context, request->out);
	if (!error && is_first)
		sum_up(request->out, &result);
	return error && error->code != EPIPE ? take(error) : NULL;
}

int copy_run(const struct copy_command *command, void *context, int argc, char **argv)
{
	SCOPED(copy_request_free) struct copy_request request = { .context = context };
	SCOPED(drop_error) struct error *misuse = parse(command, &request, argc, argv);

	if (misuse)
		return message_usage("%s; see %s --help", misuse->message, command->name);
	if (!request.wants_help) {
		struct error *error = copy(command, &request);

		progress_end();
		if (!error || error->code != ECANCELED)
			return message_outcome(error);
		error_free(error);
		return EXIT_FAILURE;
	}
	return print_and_finish(
		"Usage: %s %s\n\n%s\n%s"
		"  -o, --output OUT     write to OUT, by default %s; a file that is there\n"
		"                       becomes OUT.old, and - is standard output\n"
		"      --sysroot DIR    look for the recorded machine's files under DIR\n"
		"      --debug-dir DIR  look for debug files in DIR; may be repeated\n"
		"  -h, --help           show this\n",
		command->name, command->usage, command->help, command->options_help ?: "",
		command->default_out ?: DEFAULT_RECORDING);
}

int command_import(int argc, char **argv)
{
	static const struct copy_command command = {
		.name = "hprof import",
		.usage = "[OPTION]... FILE",
		.help = "Writes another tool's profile as a recording: perf.data, pprof, folded stacks,\n"
			"callgrind, IgProf, CUBE4, HPCToolkit or OTF2. The format is detected. Every reader\n"
			"also takes these directly; a recording reads faster, and keeps the names of functions.\n",
	};

	return copy_run(&command, NULL, argc, argv);
}

int command_merge(int argc, char **argv)
{
	static const struct copy_command command = {
		.name = "hprof merge",
		.usage = "[OPTION]... FILE...",
		.help = "Joins runs into one file. Each keeps its host, command, tags, processes and ledger.\n"
			"FILE is a recording, another tool's profile, or a directory of either.\n"
			"Under mpirun or srun, the ranks share the work and write the same file.\n",
		.takes_many = true,
		.shares_work = true,
	};

	return copy_run(&command, NULL, argc, argv);
}
