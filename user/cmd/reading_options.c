// SPDX-License-Identifier: GPL-2.0-only
/* The options that readers share, and their help. */
#include "cmd/reading_options.h"

#include "base/cpu_list.h"
#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/option_errors.h"
#include "profile/ranks.h"

#define MAX_OPTIONS 64

enum {
	OPTION_COMMS = 2 * FIRST_LONG_OPTION,
	OPTION_PID,
	OPTION_TID,
	OPTION_RUN,
	OPTION_RANK,
	OPTION_REGION,
	OPTION_BY_REGION,
	OPTION_TIME,
	OPTION_DSOS,
	OPTION_FOCUS,
	OPTION_IGNORE,
	OPTION_IDLE,
	OPTION_NO_IDLE,
	OPTION_VERSION,
	OPTION_SYSROOT,
	OPTION_DEBUG_DIR,
	OPTION_JSON,
	OPTION_CSV,
	OPTION_COLOR,
	OPTION_NO_PAGER,
};

static const struct {
	unsigned int group;
	struct option option;
	const char *help;
} shared_options[] = {
	{ 0, { "event", required_argument, NULL, 'e' }, "-e, --event NAME     only this event" },
	{ 0,
	  { "comms", required_argument, NULL, OPTION_COMMS },
	  "    --comms NAMES    only processes or threads of these names, with commas between" },
	{ 0,
	  { "pid", required_argument, NULL, OPTION_PID },
	  "    --pid PIDS       only these processes" },
	{ 0,
	  { "tid", required_argument, NULL, OPTION_TID },
	  "    --tid TIDS       only these threads" },
	{ 0,
	  { "run", required_argument, NULL, OPTION_RUN },
	  "    --run RUNS       only these runs, by number or file name" },
	{ 0,
	  { "rank", required_argument, NULL, OPTION_RANK },
	  "    --rank RANKS     only these ranks of a job, as 0-3,8" },
	{ 0,
	  { "region", required_argument, NULL, OPTION_REGION },
	  "    --region NAMES   only these regions, and those inside them" },
	{ 0,
	  { "by-region", no_argument, NULL, OPTION_BY_REGION },
	  "    --by-region      make regions the outermost levels of stacks" },
	{ 0,
	  { "time", required_argument, NULL, OPTION_TIME },
	  "    --time SPAN      only this time: seconds from the start as 1.5,3, or 10%-20%" },
	{ 0,
	  { "cpu", required_argument, NULL, 'C' },
	  "-C, --cpu CPUS       only these CPUs, as 0-3,8" },
	{ 0,
	  { "dsos", required_argument, NULL, OPTION_DSOS },
	  "    --dsos IMAGES    only samples of code in these images" },
	{ 0, { "images", required_argument, NULL, OPTION_DSOS }, NULL },
	{ 0,
	  { "focus", required_argument, NULL, OPTION_FOCUS },
	  "    --focus REGEX    only stacks with a function that matches" },
	{ 0,
	  { "ignore", required_argument, NULL, OPTION_IGNORE },
	  "    --ignore REGEX   only stacks without one" },
	{ 0,
	  { "idle", no_argument, NULL, OPTION_IDLE },
	  "    --[no-]idle      count the time of idle CPUs, or leave it out" },
	{ 0, { "no-idle", no_argument, NULL, OPTION_NO_IDLE }, NULL },
	{ READS_IMAGES,
	  { "sysroot", required_argument, NULL, OPTION_SYSROOT },
	  "    --sysroot DIR    look for the recorded machine's files under DIR" },
	{ READS_IMAGES, { "symfs", required_argument, NULL, OPTION_SYSROOT }, NULL },
	{ READS_IMAGES,
	  { "debug-dir", required_argument, NULL, OPTION_DEBUG_DIR },
	  "    --debug-dir DIR  look for debug files in DIR; may be repeated" },
	{ PRINTS_VIEW,
	  { "json", no_argument, NULL, OPTION_JSON },
	  "    --json           print JSON" },
	{ PRINTS_CSV, { "csv", no_argument, NULL, OPTION_CSV }, "    --csv            print CSV" },
	{ PRINTS_VIEW,
	  { "color", required_argument, NULL, OPTION_COLOR },
	  "    --color WHEN     auto, always or never" },
	{ PRINTS_VIEW,
	  { "no-pager", no_argument, NULL, OPTION_NO_PAGER },
	  "    --no-pager       print straight to the terminal" },
	{ PRINTS_VIEW, { "stdio", no_argument, NULL, OPTION_NO_PAGER }, NULL },
	{ 0,
	  { "output", required_argument, NULL, 'o' },
	  "-o, --output OUT     write to OUT; a file that is there becomes OUT.old" },
	{ 0, { "input", required_argument, NULL, 'i' }, NULL },
	{ 0, { "version", no_argument, NULL, OPTION_VERSION }, NULL },
	{ 0, { "help", no_argument, NULL, 'h' }, "-h, --help           show this" },
};

static bool is_filter(int option)
{
	return option == 'e' || option == 'C' ||
	       (option >= OPTION_COMMS && option <= OPTION_NO_IDLE);
}

static bool has_shared_option(const struct reading_command *command, size_t index)
{
	if (command->takes_no_filters && is_filter(shared_options[index].option.val))
		return false;
	for (const struct option *own = command->options; own && own->name; own++)
		if (!strcmp(own->name, shared_options[index].option.name))
			return false;
	return !(shared_options[index].group & ~command->shared);
}

int reading_print_help(const struct reading_command *command)
{
	SCOPED(buffer_free) struct buffer shared = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(shared_options); i++)
		if (has_shared_option(command, i) && shared_options[i].help)
			buffer_printf(&shared, "  %s\n", shared_options[i].help);
	return print_and_finish(
		"Usage: %s %s\n\n%s%s\n"
		"%s is a recording, another tool's profile, a directory of either, or - for\n"
		"standard input%s.\n",
		command->name, command->usage, command->help, buffer_text(&shared),
		command->loads_itself ? "An input" : "FILE",
		command->loads_itself ? "" : "; by default " DEFAULT_RECORDING);
}

struct error *reading_parse_percent(const char *text, double *percent)
{
	char *end;

	*percent = strtod(text, &end);
	if (end == text || (*end && strcmp(end, "%")) || !(*percent >= 0 && *percent <= 100))
		return error_new("--percent-limit takes a percentage from 0 to 100, not '%s'",
				 text);
	return NULL;
}

static struct error *parse_colour(const char *text, enum colour_choice *choice)
{
	static const char *const names[] = {
		[COLOUR_AUTO] = "auto", [COLOUR_ALWAYS] = "always", [COLOUR_NEVER] = "never"
	};

	for (*choice = 0; *choice < ARRAY_SIZE(names); ++*choice)
		if (!strcmp(text, names[*choice]))
			return NULL;
	return error_new("--color takes auto, always or never, not '%s'", text);
}

static struct error *parse_ids(const char *flag, const char *text, const char **list)
{
	*list = text;
	if (*text && !text[strspn(text, "0123456789,")])
		return NULL;
	return error_new("%s takes a list of numbers such as 12,34, not '%s'", flag, text);
}

static struct error *parse_ranks(const char *text, const char **list)
{
	SCOPED(drop_memory) cpu_set_t *ranks = NULL;

	*list = text;
	return rank_list_parse(text, &ranks);
}

static struct error *take_option(struct invocation *call, int option, const char *value)
{
	struct reading *reading = &call->reading;

	switch (option) {
	case 'h':
		call->wants_help = true;
		return NULL;
	case OPTION_VERSION:
		call->wants_version = true;
		return NULL;
	case 'i':
		reading->path = value;
		return NULL;
	case 'o':
		reading->output_options.path = value;
		return NULL;
	case 'e':
		if (call->command->takes_events)
			return call->command->option(call->context, reading, option, value);
		reading->event = value;
		return NULL;
	case OPTION_COMMS:
		reading->filter.commands = value;
		return NULL;
	case OPTION_PID:
		return parse_ids("--pid", value, &reading->filter.pids);
	case OPTION_TID:
		return parse_ids("--tid", value, &reading->filter.tids);
	case OPTION_RANK:
		return parse_ranks(value, &reading->filter.ranks);
	case OPTION_RUN:
		reading->filter.runs = value;
		return NULL;
	case OPTION_REGION:
		reading->regions = value;
		return NULL;
	case OPTION_BY_REGION:
		reading->load.by_region = true;
		return NULL;
	case OPTION_TIME:
		reading->load.times = &call->times;
		return time_spans_parse(value, &call->times);
	case 'C':
		reading->load.cpus = call->cpus;
		if (cpu_list_parse(value, call->cpus, sizeof(call->cpus)))
			return NULL;
		return error_new("-C takes a list of CPUs such as 0,2-5, not '%s'", value);
	case OPTION_DSOS:
		reading->stacks.images = value;
		return NULL;
	case OPTION_FOCUS:
		return name_pattern_set(&reading->stacks.focus, "--focus", value);
	case OPTION_IGNORE:
		return name_pattern_set(&reading->stacks.ignore, "--ignore", value);
	case OPTION_IDLE:
	case OPTION_NO_IDLE:
		reading->selection.with_idle = option == OPTION_IDLE;
		return NULL;
	case OPTION_SYSROOT:
		reading->search.sysroot = value;
		return NULL;
	case OPTION_DEBUG_DIR:
		TRY_ALLOC(vector_push(&call->debug_directories, value));
		reading->search.debug_directories = call->debug_directories.items;
		reading->search.debug_directory_count = call->debug_directories.count;
		return NULL;
	case OPTION_JSON:
		reading->json = true;
		return NULL;
	case OPTION_CSV:
		reading->csv = true;
		return NULL;
	case OPTION_COLOR:
		return parse_colour(value, &reading->output_options.colour);
	case OPTION_NO_PAGER:
		reading->output_options.no_pager = true;
		return NULL;
	default:
		return call->command->option(call->context, reading, option, value);
	}
}

void reading_put_option(struct buffer *to, const char *name, const char *value)
{
	buffer_printf(to, " --%s%s", name, value ? " " : "");
	if (value)
		text_put_shell_word(to, value);
}

static void keep_choice(struct reading *reading, int option, const char *value)
{
	if (option == 'e' || option == 'i' || option == 'o')
		return;
	for (size_t i = 0; i < ARRAY_SIZE(shared_options); i++) {
		const struct option *shared = &shared_options[i].option;

		if (shared->val == option && !(shared_options[i].group & ~READS_IMAGES)) {
			reading_put_option(&reading->choices, shared->name,
					   shared->has_arg ? value : NULL);
			return;
		}
	}
}

struct error *reading_parse(struct invocation *call, int argc, char **argv)
{
	const struct reading_command *command = call->command;
	struct reading *reading = &call->reading;
	struct option options[MAX_OPTIONS] = { 0 }, *next = options;
	char letters[MAX_OPTIONS];

	for (const struct option *own = command->options; own && own->name; own++)
		*next++ = *own;
	for (size_t i = 0; i < ARRAY_SIZE(shared_options); i++)
		if (has_shared_option(command, i))
			*next++ = shared_options[i].option;
	snprintf(letters, sizeof(letters), ":hi:o:%s%s",
		 command->takes_no_filters ? "" : "e:C:", command->short_options ?: "");

	optind = 0;
	for (int option; (option = getopt_long(argc, argv, letters, options, NULL)) != -1;) {
		if (option == '?' || option == ':')
			return option_misuse(option, argv, options);
		reading->next_word = optind < argc ? argv[optind] : NULL;
		keep_choice(reading, option, optarg);
		TRY(take_option(call, option, optarg));
		if (call->wants_help || call->wants_version)
			return NULL;
	}
	if (reading->json && reading->csv)
		return error_new("--json makes one format and --csv another, so give only one");
	reading->paths = &reading->path;
	reading->path_count = reading->path || !command->loads_itself;
	if (!reading->path && optind < argc) {
		reading->paths = (const char *const *)&argv[optind];
		reading->path_count = command->takes_paths ? argc - optind : 1;
		reading->path = argv[optind];
		optind += (int)reading->path_count;
	}
	reading->path = reading->path ?: DEFAULT_RECORDING;
	if (command->takes_operand && !reading->operand && optind < argc)
		reading->operand = argv[optind++];
	if (optind < argc)
		return error_new("'%s' is one argument too many", argv[optind]);
	return command->check ? command->check(call->context, reading) : NULL;
}
