// SPDX-License-Identifier: GPL-2.0-only
/* The view's options are taken here, and the recorder's are passed on to its own parser. */
#include "cmd/top_options.h"

#include <limits.h>
#include <strings.h>

#include "base/clock.h"
#include "base/formatted.h"
#include "cmd/option_errors.h"
#include "cmd/option_values.h"
#include "cmd/reading.h"

#define PROGRAM "hprof top"
#define DEFAULT_DELAY_NS (2 * NS_PER_S)
#define MIN_DELAY_NS (100 * NS_PER_MS)
#define MAX_FLUSH_NS (500 * NS_PER_MS)
#define DELAYS_IN_HALF_LIFE 2
#define MAX_DELAYS_KEPT 1000

static const char help[] =
	"Usage: hprof top [OPTION]... [-a | -p PID | -- COMMAND]\n"
	"Shows where the time is going now, by default on the whole machine. It writes no file.\n"
	"A command reads nothing from the terminal, and is ended when the view is.\n\n"
	"What to sample, as for hprof record:\n"
	"  -a, --system-wide       every process and the kernel\n"
	"  -p, --pid PID           a process, with its threads and descendants\n"
	"  -C, --cpu CPUS          only these CPUs, such as 0,2-5\n"
	"  -G, --cgroup NAME       only this cgroup and those below it\n"
	"  -e, --event EVENT,...   any in hprof list (default: cycles, else cpu-clock)\n"
	"  -F, --freq HZ           samples a second on a busy CPU (default 4000)\n"
	"  -c, --count PERIOD      events between samples, instead of -F\n"
	"  -g                      call stacks, which give each function's total\n"
	"      --source SOURCE, --off-cpu, --fixed-period, --duration TIME, -m SIZE\n\n"
	"The view:\n"
	"  -d, --delay TIME        between pages (default 2 seconds)\n"
	"      --half-life TIME    samples count half after this long (default: two delays)\n"
	"      --window TIME       instead, count the samples of the last TIME alike\n"
	"  -z, --zero              a window of one delay\n"
	"  -s, --sort KEY          group by function (the default), image, process or thread\n"
	"      --children          sort by total, with callees; it implies -g\n"
	"      --match TEXT        only rows with TEXT in a name, or with that ID\n"
	"  -K, -U                  hide the kernel's code, or the user's\n"
	"  -E, --entries N         rows on a page, or all (default: what fits, or as text 20)\n"
	"  -n, --iterations N      end after N pages\n"
	"      --stdio             plain text, as when the output is no terminal\n\n"
	"Keys:\n";

/* The long options that the recorder has and no letter stands for are all passed on alike. */
enum {
	OPTION_PASSED_ON = UCHAR_MAX + 1,
	OPTION_CHILDREN,
	OPTION_MATCH,
	OPTION_HALF_LIFE,
	OPTION_STDIO,
	OPTION_WINDOW,
};

static const struct option long_options[] = {
	{ "all-cpus", no_argument, NULL, 'a' },
	{ "call-graph", required_argument, NULL, OPTION_PASSED_ON },
	{ "cgroup", required_argument, NULL, 'G' },
	{ "children", no_argument, NULL, OPTION_CHILDREN },
	{ "count", required_argument, NULL, 'c' },
	{ "cpu", required_argument, NULL, 'C' },
	{ "delay", required_argument, NULL, 'd' },
	{ "duration", required_argument, NULL, OPTION_PASSED_ON },
	{ "entries", required_argument, NULL, 'E' },
	{ "event", required_argument, NULL, 'e' },
	{ "match", required_argument, NULL, OPTION_MATCH },
	{ "fixed-period", no_argument, NULL, OPTION_PASSED_ON },
	{ "freq", required_argument, NULL, 'F' },
	{ "half-life", required_argument, NULL, OPTION_HALF_LIFE },
	{ "help", no_argument, NULL, 'h' },
	{ "hide_kernel_symbols", no_argument, NULL, 'K' },
	{ "hide_user_symbols", no_argument, NULL, 'U' },
	{ "iterations", required_argument, NULL, 'n' },
	{ "mmap-pages", required_argument, NULL, 'm' },
	{ "off-cpu", no_argument, NULL, OPTION_PASSED_ON },
	{ "pid", required_argument, NULL, 'p' },
	{ "sort", required_argument, NULL, 's' },
	{ "source", required_argument, NULL, OPTION_PASSED_ON },
	{ "stdio", no_argument, NULL, OPTION_STDIO },
	{ "system-wide", no_argument, NULL, 'a' },
	{ "window", required_argument, NULL, OPTION_WINDOW },
	{ "zero", no_argument, NULL, 'z' },
	{ 0 },
};

PRINTF_LIKE(2, 3) static struct error *pass_on(struct top_options *options, const char *format, ...)
{
	TRY_ALLOC(vector_reserve(&options->record_arguments, options->record_arguments.count + 2));

	char *word = FORMATTED(format);

	TRY_ALLOC(word);
	options->record_arguments.items[options->record_arguments.count++] = word;
	options->record_arguments.items[options->record_arguments.count] = NULL;
	return NULL;
}

static struct error *parse_grouping(const char *text, enum live_grouping *grouping)
{
	static const char *const perf_names[LIVE_GROUPINGS][2] = {
		{ "symbol", "sym" }, { "dso", "dso" }, { "comm", "pid" }, { "tid", "tid" }
	};

	for (*grouping = 0; *grouping < LIVE_GROUPINGS; ++*grouping)
		if (!strcasecmp(text, top_grouping_names[*grouping]) ||
		    !strcasecmp(text, perf_names[*grouping][0]) ||
		    !strcasecmp(text, perf_names[*grouping][1]))
			return NULL;
	return error_new("--sort takes function, image, process or thread, not '%s'", text);
}

static struct error *take_option(struct top_options *options, int option, const char *name,
				 const char *value)
{
	switch (option) {
	case 'd':
		return option_duration("-d", value, &options->delay_ns);
	case 'E':
		options->entries = UINT32_MAX;
		return strcasecmp(value, "all")
			       ? option_count("-E", value, UINT32_MAX, &options->entries)
			       : NULL;
	case 'n':
		return option_count("-n", value, UINT32_MAX, &options->iterations);
	case 's':
		return parse_grouping(value, &options->query.grouping);
	case OPTION_HALF_LIFE:
		return option_duration("--half-life", value, &options->half_life_ns);
	case OPTION_WINDOW:
		return option_duration("--window", value, &options->window_ns);
	case OPTION_MATCH:
		options->query.filter = value;
		return strlen(value) < TOP_FILTER_SIZE
			       ? NULL
			       : error_new("--match takes up to %d bytes; give a part of the name",
					   TOP_FILTER_SIZE - 1);
	case OPTION_CHILDREN:
		options->query.by_total = true;
		return pass_on(options, "-g");
	case 'z':
		options->window_ns = 1;
		return NULL;
	case 'K':
	case 'U':
	case OPTION_STDIO:
		options->query.hide_kernel |= option == 'K';
		options->query.hide_user |= option == 'U';
		options->plain |= option == OPTION_STDIO;
		return NULL;
	case OPTION_PASSED_ON:
		TRY(pass_on(options, "--%s", name));
		return value ? pass_on(options, "%s", value) : NULL;
	default:
		TRY(pass_on(options, "-%c", option));
		return value ? pass_on(options, "%s", value) : NULL;
	}
}

static struct error *complete_times(struct top_options *options)
{
	if (options->delay_ns < MIN_DELAY_NS)
		return error_new("-d is the time between pages; give 0.1 seconds or more");
	if (options->half_life_ns && options->window_ns)
		return error_new(
			"samples either fade or leave a window; give --half-life, or else --window or -z");
	if (options->window_ns)
		options->window_ns = MAX(options->window_ns, options->delay_ns);
	else if (!options->half_life_ns)
		options->half_life_ns = DELAYS_IN_HALF_LIFE * options->delay_ns;
	if (options->window_ns / options->delay_ns > MAX_DELAYS_KEPT ||
	    options->half_life_ns / options->delay_ns > MAX_DELAYS_KEPT / LIVE_HALF_LIVES)
		return error_new(
			"a window is at most %d delays, and a half-life %d; give a longer delay with -d, or use hprof record",
			MAX_DELAYS_KEPT, MAX_DELAYS_KEPT / LIVE_HALF_LIVES);
	return NULL;
}

static struct error *complete(struct top_options *options, char **command)
{
	TRY(complete_times(options));
	TRY(pass_on(options, "--"));
	for (; *command; command++)
		TRY(pass_on(options, "%s", *command));
	return NULL;
}

static int parse_for_recorder(struct top_options *options)
{
	struct session_options *session = &options->record.session;
	int status = record_options_parse((int)options->record_arguments.count,
					  options->record_arguments.items, PROGRAM, NULL,
					  &options->record);

	options->has_default_target =
		!session->labels.command && !session->request.pid && !session->request.system_wide;
	session->request.system_wide |= options->has_default_target;
	session->live_ns = MIN(options->delay_ns, MAX_FLUSH_NS);
	session->experiment.wanted = false;
	return status;
}

int top_options_parse(int argc, char **argv, struct top_options *options)
{
	struct error *error = pass_on(options, PROGRAM);

	options->delay_ns = DEFAULT_DELAY_NS;
	optind = 0;
	while (!error) {
		int index = 0;
		int option = getopt_long(argc, argv, "+:aC:c:d:E:e:F:G:ghKm:n:p:s:Uz", long_options,
					 &index);

		if (option == -1)
			break;
		if (option == ':' || option == '?')
			return option_reject(option, argv, long_options, PROGRAM);
		if (option == 'h')
			return print_and_finish("%s%s", help, top_keys_help);
		error = take_option(options, option, long_options[index].name, optarg);
	}
	if (!error)
		error = complete(options, argv + optind);
	return error ? option_complain(error) : parse_for_recorder(options);
}

void top_options_free(struct top_options *options)
{
	record_options_free(&options->record);
	vector_for_each(word, &options->record_arguments)
		free(*word);
	vector_free(&options->record_arguments);
}
