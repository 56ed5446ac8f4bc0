// SPDX-License-Identifier: GPL-2.0-only
/* Parses a reader's options, loads its recording, and opens and closes its output. */
#include "cmd/reading.h"

#include <errno.h>
#include <stdarg.h>
#include <sys/stat.h>

#include "base/cpu_list.h"
#include "base/message.h"
#include "base/progress.h"
#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/option_errors.h"
#include "formats/import.h"
#include "profile/ranks.h"
#include "profile/regions.h"
#include "report/figures.h"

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

/* A run of a command, with what `reading` only points to. */
struct invocation {
	const struct reading_command *command;
	void *context;
	struct reading reading;
	int asked_for; /* 'h', OPTION_VERSION or 0 */
	VECTOR(const char *) debug_directories;
	struct time_spans times;
	cpu_set_t cpus[LOAD_MAX_CPUS / CPU_SETSIZE];
};

static void invocation_free(struct invocation *call)
{
	profile_free(&call->reading.profile);
	vector_free(&call->debug_directories);
	buffer_free(&call->reading.advice);
	buffer_free(&call->reading.choices);
	stack_filter_free(&call->reading.stacks);
}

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

int print_and_finish(const char *format, ...)
{
	struct output output;
	struct error *error = output_open(&output, &(struct output_options){ .no_pager = true });
	va_list arguments;

	if (error)
		return message_outcome(error);
	va_start(arguments, format);
	vfprintf(output.stream, format, arguments);
	va_end(arguments);
	return message_outcome(output_close(&output, NULL));
}

static int print_help(const struct reading_command *command)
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
	case OPTION_VERSION:
		call->asked_for = option;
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

static struct error *parse(struct invocation *call, int argc, char **argv)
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
		if (call->asked_for)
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

struct error *reading_check_directory(const char *option, const char *path)
{
	struct stat status;

	if (stat(path, &status))
		return error_os(errno, "%s %s", option, path);
	return S_ISDIR(status.st_mode) ? NULL : error_os(ENOTDIR, "%s %s", option, path);
}

static bool has_patterns(const struct reading *reading)
{
	return reading->stacks.focus.text || reading->stacks.ignore.text;
}

static struct error *check_selection(const struct reading *reading, const struct profile *profile,
				     struct selection selection)
{
	uint64_t longest_ns = 0;

	selection.with_idle = true;
	if (profile_total(profile, &selection).samples)
		return NULL;
	for (size_t run = 0; run < profile->runs.count; run++)
		longest_ns = MAX(longest_ns, profile_run_duration_ns(profile, run));
	if (reading->load.times && !interned_count(&profile->costs))
		return error_new(
			"%s has no sample at that time%s; it lasts %s, and --time counts from its start",
			profile->path, reading->load.cpus ? " on those CPUs" : "",
			as_duration(longest_ns).text);
	if (reading->load.cpus && !interned_count(&profile->costs))
		return error_new(
			"%s has no sample on those CPUs; hprof report --sort cpu lists those that it has",
			profile->path);
	return error_new("no sample of %s is left by these options together; leave one out",
			 profile->path);
}

struct error *reading_load(struct reading *reading, const char *const *paths, size_t count,
			   struct profile *profile, struct selection *selection)
{
	*selection = (struct selection){ .with_idle = reading->selection.with_idle };
	TRY(profile_load_all(profile, paths, count, &reading->load));
	if (reading->event)
		TRY(profile_find_event(profile, reading->event, &selection->event));
	TRY(profile_filter_threads(profile, &reading->filter, &profile->chosen_threads));
	selection->threads = profile->chosen_threads;
	if (profile->is_excerpt)
		TRY(check_selection(reading, profile, *selection));
	TRY(profile_filter_regions(profile, reading->regions, &profile->chosen_regions));
	selection->regions = profile->chosen_regions;
	if (has_patterns(reading))
		TRY(profile_find_sources(profile, &reading->search, SOURCE_ALL_FRAMES));
	TRY(profile_filter_stacks(profile, &reading->stacks, &profile->chosen_nodes));
	selection->nodes = profile->chosen_nodes;
	return selection->nodes ? check_selection(reading, profile, *selection) : NULL;
}

struct error *reading_keep_warnings(struct reading *reading, const struct profile *profile)
{
	interned_for_each(warning, &profile->warnings)
		TRY(profile_warn(&reading->profile, "%s", warning->text));
	return NULL;
}

static struct error *execute(struct invocation *call)
{
	const struct reading_command *command = call->command;
	struct reading *reading = &call->reading;

	reading->load.keep_embedded = command->shared & READS_IMAGES || has_patterns(reading);
	if (reading->search.sysroot)
		TRY(reading_check_directory("--sysroot", reading->search.sysroot));
	vector_for_each(directory, &call->debug_directories)
		TRY(reading_check_directory("--debug-dir", *directory));
	reading->formats = import_formats(&reading->search);
	reading->load.formats = &reading->formats;
	progress_enable();
	if (!command->loads_itself)
		TRY(reading_load(reading, reading->paths, reading->path_count, &reading->profile,
				 &reading->selection));
	if (command->prepare)
		TRY(command->prepare(call->context, reading));

	reading->output_options.no_pager |=
		reading->json || reading->csv || !(command->shared & PRINTS_VIEW);
	reading->output_options.holds_back = true;
	progress_end();
	TRY(output_open(&reading->output, &reading->output_options));
	return output_close(&reading->output, command->print(call->context, reading));
}

struct error *reading_choose_one_event(struct reading *reading)
{
	struct profile *profile = &reading->profile;
	size_t count = 0;

	if (reading->selection.event)
		return NULL;
	TRY(profile_find_event(profile, NULL, &reading->selection.event));
	interned_for_each(event, &profile->events)
		count += !event->sum;
	if (count <= 1)
		return NULL;
	return profile_warn(profile, "this is only %s, one of %zu events; choose one with -e",
			    profile->events.items[reading->selection.event].name, count);
}

int reading_run(const struct reading_command *command, void *context, int argc, char **argv)
{
	SCOPED(invocation_free)
	struct invocation call = {
		.command = command,
		.context = context,
		.reading.selection.with_idle = command->with_idle,
	};
	SCOPED(drop_error) struct error *misuse = parse(&call, argc, argv);

	if (misuse)
		return message_usage("%s; see %s --help", misuse->message, command->name);
	if (call.asked_for == 'h')
		return print_help(command);
	if (call.asked_for)
		return print_and_finish("%s %s\n", program_invocation_short_name, HPROF_VERSION);

	struct error *error = execute(&call);

	progress_end();
	/* Last, where a long report or a pager does not hide them. */
	interned_for_each(warning, &call.reading.profile.warnings)
		message("warning: %s", warning->text);

	int status = message_outcome(error);

	fputs(buffer_text(&call.reading.advice), stderr);
	return status;
}
