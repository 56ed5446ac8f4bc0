// SPDX-License-Identifier: GPL-2.0-only
/* Flags are perf's, but for -d, which is a duration as it is for the recorders. */
#include "cmd/stat_options.h"

#include <ctype.h>
#include <limits.h>
#include <strings.h>

#include "base/clock.h"
#include "cmd/option_errors.h"
#include "cmd/option_values.h"
#include "cmd/reading.h"

#define PROGRAM "hprof stat"
#define MAX_RUNS 1000000
#define MIN_INTERVAL_NS (10 * NS_PER_MS)

#define DEFAULT_EVENTS \
	"context-switches,cpu-migrations,page-faults,cycles,instructions,branches,branch-misses"
#define DETAILED_EVENTS "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses"

static const char help[] =
	"Usage: hprof stat [OPTION]... -- COMMAND\n"
	"   or: hprof stat [OPTION]... -p PID | -a [-- COMMAND]\n"
	"Counts events, and derives IPC, miss rates and the like. The counts go to standard error.\n\n"
	"  -e, --event EVENT,...   any in hprof list, with :u or :k (default: the clock, context\n"
	"                          switches, migrations, page faults, cycles, instructions,\n"
	"                          branches and branch misses)\n"
	"      --detailed          also loads and misses of the first and last cache\n"
	"  -a, --system-wide       every process and the kernel, on every CPU\n"
	"  -p, --pid PID           a running process, with its threads and descendants\n"
	"  -C, --cpu CPUS          only these CPUs, such as 0,2-5; without -p it implies -a\n"
	"  -G, --cgroup NAME       only this cgroup and those below it; it implies -a\n"
	"  -d, --duration TIME     stop counting after that long\n"
	"  -r, --repeat N          the mean of N runs, and its standard error\n"
	"  -I, --interval-print MS the counts of each interval, in milliseconds or with a unit\n"
	"      --per-thread        also each thread's counts\n"
	"  -A, --per-cpu           also each CPU's counts, with -a\n"
	"  -j, --json              JSON\n"
	"  -x, --field-separator SEP   the fields of perf stat -x\n"
	"  -o, --output FILE       or - for standard output; an earlier FILE moves to FILE.old\n"
	"      --append            add to FILE instead\n"
	"      --source SOURCE     module or perf (perf_event_open, which needs no root); auto,\n"
	"                          the default, takes the module's counters where it may\n"
	"  -h, --help\n";

enum {
	OPTION_APPEND = UCHAR_MAX + 1,
	OPTION_DETAILED,
	OPTION_PER_THREAD,
	OPTION_SOURCE,
};

static const struct option long_options[] = {
	{ "all-cpus", no_argument, NULL, 'a' },
	{ "append", no_argument, NULL, OPTION_APPEND },
	{ "cgroup", required_argument, NULL, 'G' },
	{ "cpu", required_argument, NULL, 'C' },
	{ "detailed", no_argument, NULL, OPTION_DETAILED },
	{ "duration", required_argument, NULL, 'd' },
	{ "event", required_argument, NULL, 'e' },
	{ "field-separator", required_argument, NULL, 'x' },
	{ "help", no_argument, NULL, 'h' },
	{ "interval-print", required_argument, NULL, 'I' },
	{ "json", no_argument, NULL, 'j' },
	{ "no-aggr", no_argument, NULL, 'A' },
	{ "output", required_argument, NULL, 'o' },
	{ "per-cpu", no_argument, NULL, 'A' },
	{ "per-thread", no_argument, NULL, OPTION_PER_THREAD },
	{ "pid", required_argument, NULL, 'p' },
	{ "repeat", required_argument, NULL, 'r' },
	{ "source", required_argument, NULL, OPTION_SOURCE },
	{ "system-wide", no_argument, NULL, 'a' },
	{ 0 },
};

static struct error *parse_source(const char *text, enum count_source *source)
{
	static const char *const names[] = {
		[COUNT_BY_BEST] = "auto", [COUNT_BY_MODULE] = "module", [COUNT_BY_PERF] = "perf"
	};

	for (*source = 0; *source < ARRAY_SIZE(names); ++*source)
		if (!strcasecmp(text, names[*source]))
			return NULL;
	return error_new("unknown source '%s'; use auto, module or perf", text);
}

static struct error *parse_duration(const char *text, uint64_t *duration_ns)
{
	if (isdigit((unsigned char)text[*text == '.']))
		return option_duration("-d", text, duration_ns);
	return error_new(
		"-d takes a time such as 10 or 200ms, not '%s'; for perf's -d, use --detailed",
		text);
}

static struct error *parse_interval(const char *text, uint64_t *interval_ns)
{
	TRY(option_duration("-I", text, interval_ns));
	if (!isalpha((unsigned char)text[strlen(text) - 1]))
		*interval_ns /= NS_PER_S / NS_PER_MS;
	if (*interval_ns < MIN_INTERVAL_NS)
		return error_new(
			"-I counts in milliseconds; give 10 or more, or a time such as 2s");
	return NULL;
}

static struct error *take_option(struct stat_options *options, int option, const char *value)
{
	struct count_request *request = &options->request;

	switch (option) {
	case 'C':
		return option_cpus(value, &options->cpus, &request->cpus_size);
	case 'd':
		return parse_duration(value, &options->duration_ns);
	case 'e':
		return count_plan_add(&options->plan, value);
	case 'G':
		return option_cgroup(value, &options->cgroup);
	case 'I':
		return parse_interval(value, &options->interval_ns);
	case 'o':
		options->output = value;
		return *value ? NULL : error_new("-o needs the name of a file");
	case 'p':
		return option_pid(value, &request->pid);
	case 'r':
		return option_count("-r", value, MAX_RUNS, &options->runs);
	case 'x':
		options->separator = strcmp(value, "\\t") ? value : "\t";
		return *value ? NULL : error_new("-x needs a separator, such as a comma");
	case OPTION_SOURCE:
		return parse_source(value, &request->source);
	default:
		options->system_wide |= option == 'a';
		options->json |= option == 'j';
		options->append |= option == OPTION_APPEND;
		options->detailed |= option == OPTION_DETAILED;
		request->per_cpu |= option == 'A';
		request->per_thread |= option == OPTION_PER_THREAD;
		return NULL;
	}
}

static struct error *complete_target(struct stat_options *options)
{
	struct count_request *request = &options->request;

	request->cpus = options->cpus;
	request->cgroup = options->cgroup;
	if (request->pid && (options->system_wide || request->cgroup))
		return error_new("%s and -p both say what to count; give one of them",
				 request->cgroup ? "-G" : "-a");
	options->system_wide |= request->cgroup || (request->cpus && !request->pid);
	options->counts_command = !options->system_wide && !request->pid;
	if (options->counts_command && !options->command)
		return error_new(
			"nothing to count; give a command after --, a process with -p, or -a");
	return NULL;
}

static struct error *check_combination(const struct stat_options *options)
{
	const struct count_request *request = &options->request;

	if (options->json && options->separator)
		return error_new("--json and -x both set the format; give one of them");
	if (options->append && !options->output)
		return error_new("--append needs a file; name it with -o");
	if (request->per_cpu && !options->system_wide)
		return error_new("-A shows the CPUs of the whole machine; add -a");
	if (request->per_thread && options->system_wide)
		return error_new("--per-thread needs a command or -p; for every thread of the "
				 "machine, use hprof top -s thread");
	if (request->per_thread && (options->runs > 1 || options->interval_ns))
		return error_new("--per-thread gives the totals of one run; leave out %s",
				 options->interval_ns ? "-I" : "-r");
	if (options->runs > 1 && options->interval_ns)
		return error_new("-I follows one run; leave out -r");
	if (options->runs > 1 && !options->command && !options->duration_ns)
		return error_new("-r needs runs that end; give a command, or -d");
	return NULL;
}

static struct error *complete(struct stat_options *options, char **command)
{
	struct count_plan *plan = &options->plan;

	options->command = *command ? command : NULL;
	TRY(complete_target(options));
	TRY(check_combination(options));
	if (!plan->rows.count) {
		TRY(count_plan_add(plan, options->system_wide ? "cpu-clock" : "task-clock"));
		TRY(count_plan_add(plan, DEFAULT_EVENTS));
	}
	if (options->detailed)
		TRY(count_plan_add(plan, DETAILED_EVENTS));
	options->request.events = plan->events.items;
	options->request.event_count = plan->events.count;
	return NULL;
}

int stat_options_parse(int argc, char **argv, struct stat_options *options)
{
	struct error *error = NULL;

	options->runs = 1;
	optind = 0;
	while (!error) {
		int option =
			getopt_long(argc, argv, "+:AaC:d:e:G:hI:jo:p:r:x:", long_options, NULL);

		if (option == -1)
			break;
		if (option == ':' || option == '?')
			return option_reject(option, argv, long_options, PROGRAM);
		if (option == 'h')
			return print_and_finish("%s", help);
		error = take_option(options, option, optarg);
	}
	if (!error)
		error = complete(options, argv + optind);
	return error ? option_complain(error) : STAT_GO_ON;
}

void stat_options_free(struct stat_options *options)
{
	count_plan_free(&options->plan);
	free(options->cpus);
	free(options->cgroup);
}
