// SPDX-License-Identifier: GPL-2.0-only
/* The shared options, and the steps of a subcommand. No message quotes a URL as it was typed. */
#include <signal.h>

#include "base/message.h"
#include "base/progress.h"
#include "base/text.h"
#include "cmd/option_errors.h"
#include "cmd/option_values.h"
#include "cmd/warehouse.h"

#define EVERY_COMMAND 0

enum {
	OPTION_DB = FIRST_LONG_OPTION,
	OPTION_RAW_DIR,
	OPTION_PROJECT,
	OPTION_WORKLOAD,
	OPTION_HARDWARE,
	OPTION_BRANCH,
	OPTION_HOST,
	OPTION_AUTHOR,
	OPTION_COMPILER,
	OPTION_TAG,
	OPTION_SINCE,
	OPTION_UNTIL,
	OPTION_JSON,
	OPTION_NO_PAGER,
};

static const struct shared_option {
	unsigned int group;
	int value;
	const char *name, *argument, *help;
} shared_options[] = {
	{ CHOOSES_SERIES, OPTION_PROJECT, "project", "NAME", "only this project's runs" },
	{ CHOOSES_SERIES, OPTION_WORKLOAD, "workload", "NAME", "only this workload's" },
	{ CHOOSES_SERIES, OPTION_HARDWARE, "hardware", "NAME", "only those on this hardware" },
	{ CHOOSES_RUNS, OPTION_BRANCH, "branch", "NAME", "only those of this branch" },
	{ CHOOSES_RUNS, OPTION_HOST, "host", "NAME", "only those on this host" },
	{ CHOOSES_RUNS, OPTION_AUTHOR, "author", "TEXT",
	  "only those whose author's name has TEXT" },
	{ CHOOSES_RUNS, OPTION_COMPILER, "compiler", "TEXT",
	  "only those whose compiler's has TEXT" },
	{ CHOOSES_RUNS, OPTION_TAG, "tag", "NAME=VALUE",
	  "only those with this tag; may be repeated" },
	{ CHOOSES_RUNS, OPTION_SINCE, "since", "TIME",
	  "from a date, such as 2026-03-01, or 30d ago" },
	{ CHOOSES_RUNS, OPTION_UNTIL, "until", "TIME", "up to and including one" },
	{ CHOOSES_LAST, 'n', "last", "N", "only the last N runs, or with 0 all" },
	{ CHOOSES_EVENT, 'e', "event", "NAME", "the event; by default a run's first" },
	{ EVERY_COMMAND, OPTION_DB, "db", "PATH_OR_URL",
	  "the warehouse; by default $HPROF_DB, or " DEFAULT_WAREHOUSE },
	{ EVERY_COMMAND, OPTION_RAW_DIR, "raw-dir", "DIR",
	  "where its raw files are; a new one remembers it" },
	{ EVERY_COMMAND, OPTION_JSON, "json", NULL, "print JSON" },
	{ EVERY_COMMAND, OPTION_NO_PAGER, "no-pager", NULL, "do not page" },
	{ EVERY_COMMAND, 'h', "help", NULL, "show this" },
};

#define for_each_shared_option(option, command)                                  \
	for (const struct shared_option *(option) = shared_options;              \
	     (option) < shared_options + ARRAY_SIZE(shared_options); (option)++) \
		if (!(option)->group || (option)->group & (command)->shared)

static int print_help(const struct warehouse_command *command)
{
	SCOPED(buffer_free) struct buffer list = { 0 };

	for_each_shared_option(option, command)
	{
		char letter[] = { '-', (char)option->value, ',', '\0' }, words[32];

		snprintf(words, sizeof(words), "--%s %s", option->name, option->argument ?: "");
		buffer_printf(&list, "  %3s %-18s  %s",
			      option->value < FIRST_LONG_OPTION ? letter : "", words, option->help);
		if (option->value == 'n' && command->default_last)
			buffer_printf(&list, "; by default %zu", command->default_last);
		buffer_put_u8(&list, '\n');
	}
	return print_and_finish("Usage: %s %s\n\n%s\n%s%s", command->name, command->usage,
				command->help, command->options_help ?: "", buffer_text(&list));
}

static struct error *take_tag(struct warehouse_call *call, const char *text)
{
	size_t length;

	TRY(option_tag(text, &length));

	struct recording_tag tag = { strings_intern_bytes(&call->strings, text, length),
				     text + length + 1 };

	TRY_ALLOC(tag.key && vector_push(&call->tags, tag));
	call->filter.tags = call->tags.items;
	call->filter.tag_count = call->tags.count;
	return NULL;
}

static struct error *take_last(struct warehouse_call *call, const char *text)
{
	uint64_t count;

	if (!text_to_count(text, &count) || count > INT32_MAX)
		return error_new("--last takes a number of runs, or 0 for all, not '%s'", text);
	call->filter.last = count;
	return NULL;
}

static struct error *take_option(const struct warehouse_command *command, void *context,
				 struct warehouse_call *call, int option, const char *value)
{
	const char **const texts[] = {
		&call->options.location, &call->options.raw_directory, &call->filter.project,
		&call->filter.workload,	 &call->filter.hardware,       &call->filter.branch,
		&call->filter.host,	 &call->filter.author,	       &call->filter.compiler,
	};

	if (option == OPTION_RAW_DIR)
		return option_path("--raw-dir", value, texts[option - OPTION_DB]);
	if (option >= OPTION_DB && option <= OPTION_COMPILER)
		*texts[option - OPTION_DB] = value;
	else if (option == OPTION_TAG)
		return take_tag(call, value);
	else if (option == OPTION_SINCE)
		return parse_time_bound("--since", value, false, &call->filter.since);
	else if (option == OPTION_UNTIL)
		return parse_time_bound("--until", value, true, &call->filter.until);
	else if (option == 'n' && command->shared & CHOOSES_LAST)
		return take_last(call, value);
	else if (option == 'e' && command->shared & CHOOSES_EVENT)
		call->event = value;
	else if (option == OPTION_JSON)
		call->json = true;
	else if (option == OPTION_NO_PAGER)
		call->output_options.no_pager = true;
	else
		return command->option(context, call, option, value);
	return NULL;
}

static struct error *check_operands(const struct warehouse_command *command,
				    const struct warehouse_call *call)
{
	SCOPED(buffer_free) struct buffer shown = { 0 };

	for (size_t i = 0; i < call->operand_count && !command->takes_urls; i++)
		if (sql_is_url(call->operands[i]))
			return error_new("%s needs --db before it",
					 sql_put_location(&shown, call->operands[i]));
	if (call->operand_count < command->min_operands)
		return error_new("an argument is missing: %s %s", command->name, command->usage);
	if (call->operand_count > command->max_operands)
		return error_new("'%s' is one argument too many",
				 sql_put_location(&shown, call->operands[command->max_operands]));
	return NULL;
}

static struct error *parse(const struct warehouse_command *command, void *context,
			   struct warehouse_call *call, int argc, char **argv, bool *wants_help)
{
	SCOPED(drop_vector) VECTOR(struct option) options = { 0 };
	SCOPED(buffer_free) struct buffer letters = { 0 };

	buffer_printf(&letters, ":%s", command->short_options ?: "");
	for (const struct option *own = command->options; own && own->name; own++)
		TRY_ALLOC(vector_push(&options, *own));
	for_each_shared_option(option, command)
	{
		TRY_ALLOC(vector_push(&options, (struct option){ option->name, !!option->argument,
								 NULL, option->value }));
		if (option->value < FIRST_LONG_OPTION)
			buffer_printf(&letters, "%c%s", option->value, option->argument ? ":" : "");
	}
	TRY_ALLOC(vector_push(&options, (struct option){ 0 }) && *buffer_text(&letters));
	optind = 0;
	for (int option; (option = getopt_long(argc, argv, buffer_text(&letters), options.items,
					       NULL)) != -1;) {
		if (option == '?' || option == ':')
			return option_misuse(option, argv, options.items);
		if (option == 'h') {
			*wants_help = true;
			return NULL;
		}
		TRY(take_option(command, context, call, option, optarg));
	}
	call->operands = argv + optind;
	call->operand_count = argc - optind;
	TRY(check_operands(command, call));
	return command->check ? command->check(context, call) : NULL;
}

static struct error *perform(const struct warehouse_command *command, void *context,
			     struct warehouse_call *call)
{
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	progress_enable();
	TRY(warehouse_open(&call->warehouse, &call->options));
	if (command->prepare)
		TRY(command->prepare(context, call));
	progress_end();
	TRY(output_open(&call->output, &call->output_options));
	return output_close(&call->output, command->print(context, call));
}

static void call_free(struct warehouse_call *call)
{
	warehouse_close(&call->warehouse);
	vector_free(&call->tags);
	strings_free(&call->strings);
}

int warehouse_command_run(const struct warehouse_command *command, void *context, int argc,
			  char **argv)
{
	SCOPED(call_free)
	struct warehouse_call call = { .options.location = warehouse_default_location(),
				       .options.creates = command->creates,
				       .filter.last = command->default_last };
	bool wants_help = false;
	SCOPED(drop_error)
	struct error *misuse = parse(command, context, &call, argc, argv, &wants_help);

	if (misuse)
		return message_usage("%s; see %s --help", misuse->message, command->name);
	if (wants_help)
		return print_help(command);

	struct error *error = perform(command, context, &call);

	progress_end();
	return error ? message_outcome(error) : call.status;
}

struct error *warehouse_print_json(struct warehouse_call *call, json_t *value)
{
	struct json_stream json = { .output = &call->output };

	TRY_ALLOC(value);
	json_begin_object(&json, NULL);
	json_put_members(&json, value);
	json_end(&json);
	return NULL;
}

struct error *warehouse_call_find(struct warehouse_call *call, const char *name,
				  struct run_list *runs)
{
	return warehouse_find_runs(&call->warehouse, name, &call->filter, runs);
}

const char *warehouse_default_location(void)
{
	const char *location = getenv("HPROF_DB");

	return location && *location ? location : DEFAULT_WAREHOUSE;
}

const char *warehouse_suggested_location(const struct warehouse_call *call)
{
	return strcmp(call->options.location, warehouse_default_location()) ? call->warehouse.name
									    : NULL;
}

const char *warehouse_suggest(struct buffer *to, const struct warehouse_call *call,
			      const char *subcommand)
{
	buffer_printf(to, "hprof warehouse %s", subcommand);
	if (warehouse_suggested_location(call)) {
		buffer_printf(to, " --db ");
		text_put_shell_word(to, call->warehouse.name);
	}
	return buffer_text(to);
}
