// SPDX-License-Identifier: GPL-2.0-only
/* The options of hprof report. */
#include "cmd/report_options.h"

#include <ctype.h>
#include <strings.h>

#include "base/text.h"
#include "cmd/option_values.h"
#include "cmd/sort_keys.h"

enum {
	OPTION_CHILDREN = FIRST_LONG_OPTION,
	OPTION_NO_CHILDREN,
	OPTION_INLINE,
	OPTION_LOOPS,
	OPTION_NO_SPIN,
	OPTION_PERCENT_LIMIT,
	OPTION_DATA,
	OPTION_REGIONS,
	OPTION_GROUP,
	OPTION_METRIC,
	OPTION_BOTTOM_UP,
	OPTION_CALLERS,
	OPTION_CALLEES,
	OPTION_BUTTERFLY,
};

const char report_short_options[] = "s:gGnT";

const struct option report_long_options[] = {
	{ "sort", required_argument, NULL, 's' },
	{ "call-graph", optional_argument, NULL, 'g' },
	{ "top-down", no_argument, NULL, 'G' },
	{ "inverted", no_argument, NULL, 'G' },
	{ "bottom-up", no_argument, NULL, OPTION_BOTTOM_UP },
	{ "callers", required_argument, NULL, OPTION_CALLERS },
	{ "callees", required_argument, NULL, OPTION_CALLEES },
	{ "butterfly", required_argument, NULL, OPTION_BUTTERFLY },
	{ "threads", no_argument, NULL, 'T' },
	{ "data", required_argument, NULL, OPTION_DATA },
	{ "regions", optional_argument, NULL, OPTION_REGIONS },
	{ "group", no_argument, NULL, OPTION_GROUP },
	{ "metric", required_argument, NULL, OPTION_METRIC },
	{ "children", no_argument, NULL, OPTION_CHILDREN },
	{ "no-children", no_argument, NULL, OPTION_NO_CHILDREN },
	{ "inline", no_argument, NULL, OPTION_INLINE },
	{ "loops", no_argument, NULL, OPTION_LOOPS },
	{ "no-spin", no_argument, NULL, OPTION_NO_SPIN },
	{ "percent-limit", required_argument, NULL, OPTION_PERCENT_LIMIT },
	{ "show-nr-samples", no_argument, NULL, 'n' },
	{ 0 },
};

const char report_help[] =
	"Shows where the time went. Self is a row's own share, and Total adds what it calls.\n\n"
	"Views:\n"
	"  -s, --sort KEYS      rows by any of run, rank, command, process, thread, cpu, region,\n"
	"                       image, file, function, loop, line and instruction, with commas\n"
	"                       between; by default command,image,function\n"
	"  -g, --top-down       the call tree, with inlined calls\n"
	"      --bottom-up      each function, above the tree of its callers\n"
	"      --callers FUNCTION, --callees FUNCTION, --butterfly FUNCTION\n"
	"                       who calls one function, what it calls, or both\n"
	"  -T, --threads        samples, overflows, losses and counts of each process and thread\n"
	"      --regions[=all]  visits, time, counters and spread of each region; `all` adds\n"
	"                       instrumented functions and MPI calls\n"
	"      --mpi[=TABLE]    MPI calls, ranks and the message matrix; or one of calls, ranks\n"
	"                       and matrix in full\n"
	"      --data UNIT      rows by the data that was touched: address, cacheline, page, or a\n"
	"                       size such as 2M; for a recording made with --data\n\n"
	"Options:\n"
	"      --group          events side by side, with IPC and miss rates; -e A,B chooses some\n"
	"      --metric NAME=FORMULA\n"
	"                       a column such as 'mpki=1000*cache-misses/instructions'\n"
	"      --children       order the rows by Total, not by Self\n"
	"      --inline         give inlined functions rows of their own\n"
	"      --loops          show loops in a tree; alone, the top-down one\n"
	"      --no-spin        leave out OpenMP threads while they wait\n"
	"      --percent-limit PERCENT\n"
	"                       hide what is smaller; by default 0.1, and 0.5 in trees\n";

/* 0 for another word. Those with a d for data are perf's. */
static uint64_t datum_size_named(const char *name, size_t length)
{
	static const struct {
		const char *name;
		uint64_t size;
	} units[] = {
		{ "address", 1 },
		{ "symbol_daddr", 1 },
		{ "cacheline", DATUM_CACHE_LINE },
		{ "dcacheline", DATUM_CACHE_LINE },
		{ "page", DATUM_PAGE },
	};

	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		if (!strncasecmp(name, units[i].name, length) && !units[i].name[length])
			return units[i].size;
	return 0;
}

static struct error *parse_datum_size(const char *text, uint64_t *size)
{
	*size = datum_size_named(text, strlen(text));
	if (*size)
		return NULL;

	SCOPED(drop_error)
	struct error *error = text_to_count(text, size) && isdigit(text[strlen(text) - 1])
				      ? NULL
				      : option_size("--data", text, size);

	if (error || !*size || *size & (*size - 1))
		return error_new(
			"--data takes address, cacheline, page, or a power of two such as 128 or 2M, not '%s'",
			text);
	return NULL;
}

static struct error *choose_view(struct report_request *request, enum report_view view,
				 const char *flag)
{
	if (request->view_flag && request->options.view != view)
		return error_new("%s makes one view and %s another, so give only one",
				 request->view_flag, flag);
	request->options.view = view;
	request->view_flag = flag;
	return NULL;
}

static struct error *take_keys(struct report_request *request, struct reading *reading,
			       const char *list)
{
	reading->load.datum_size = datum_size_named(list, strlen(list));
	if (reading->load.datum_size)
		return choose_view(request, REPORT_DATA, "--data");
	for (const char *key = list; *key; key += strspn(key, ", ")) {
		size_t length = strcspn(key, ", ");

		if (datum_size_named(key, length))
			return error_new(
				"'%.*s' takes no other key, as its table names processes and functions anyway",
				(int)length, key);
		key += length;
	}
	TRY(choose_view(request, REPORT_FLAT, "--sort"));
	return sort_keys_parse(list, request->options.keys, &request->options.key_count);
}

struct graph_style {
	enum report_view view;
	double percent_limit;
};

/* perf's words for it, as in graph,0.5,callee. False if it has any other. */
static bool parse_graph_style(const char *text, struct graph_style *style)
{
	static const char *const defaults[] = { "graph", "caller", "function", "percent" };
	struct graph_style parsed = *style;

	do {
		size_t length = strcspn(text, ",");
		bool is_known = false;
		char word[16], *end;

		snprintf(word, sizeof(word), "%.*s", (int)length, text);
		for (size_t i = 0; i < ARRAY_SIZE(defaults); i++)
			is_known |= !strcmp(word, defaults[i]);
		if (!strcmp(word, "callee") || !strcmp(word, "none")) {
			parsed.view = *word == 'c' ? REPORT_BOTTOM_UP : REPORT_DEFAULT;
		} else if (!is_known) {
			parsed.percent_limit = strtod(text, &end);
			if (!isdigit(*word) || end != text + length || parsed.percent_limit > 100)
				return false;
		}
		text += length;
	} while (*text++);
	*style = parsed;
	return true;
}

/* As in perf, the style may be the next word. A file of that name is still a file. */
static struct error *take_call_graph(struct report_request *request, const struct reading *reading,
				     const char *value)
{
	struct graph_style style = { REPORT_TREE, request->options.percent_limit };

	if (value && !parse_graph_style(value, &style))
		return error_new(
			"--call-graph takes graph, caller, callee, none and a percentage, not '%s'",
			value);
	if (!value && reading->next_word && access(reading->next_word, F_OK) &&
	    parse_graph_style(reading->next_word, &style))
		optind++;
	request->options.percent_limit = style.percent_limit;
	return style.view == REPORT_DEFAULT ? NULL : choose_view(request, style.view, "-g");
}

static struct error *take_formula(struct report_request *request, const char *text)
{
	struct expression formula;
	struct error *error = expression_parse(text, &formula);

	if (error)
		return error_wrap(error, "--metric '%.60s%s'", text,
				  strlen(text) > 60 ? "..." : "");
	if (request->formulas.count == METRICS_MAX_DERIVED)
		return error_new("at most %d metrics fit side by side", METRICS_MAX_DERIVED);
	TRY_ALLOC(vector_push(&request->formulas, formula));
	request->groups = true;
	return NULL;
}

static struct error *take_wings(struct report_request *request, int option, const char *function)
{
	if (option != OPTION_CALLEES)
		request->options.callers_of = function;
	if (option != OPTION_CALLERS)
		request->options.callees_of = function;
	if (option == OPTION_BUTTERFLY)
		return choose_view(request, REPORT_BUTTERFLY, "--butterfly");
	return choose_view(request, REPORT_BUTTERFLY,
			   option == OPTION_CALLERS ? "--callers" : "--callees");
}

struct error *report_take_option(void *context, struct reading *reading, int option,
				 const char *value)
{
	struct report_request *request = context;
	struct report_options *options = &request->options;

	switch (option) {
	case 's':
		return take_keys(request, reading, value);
	case 'g':
		return take_call_graph(request, reading, value);
	case 'G':
		return choose_view(request, REPORT_TREE, "--top-down");
	case OPTION_BOTTOM_UP:
		return choose_view(request, REPORT_BOTTOM_UP, "--bottom-up");
	case OPTION_CALLERS:
	case OPTION_CALLEES:
	case OPTION_BUTTERFLY:
		return take_wings(request, option, value);
	case 'T':
		return choose_view(request, REPORT_THREADS, "--threads");
	case OPTION_REGIONS:
		if (value && strcmp(value, "all") != 0)
			return error_new(
				"--regions takes no value but `all`; --region %s chooses one",
				value);
		reading->load.all_regions = value;
		return choose_view(request, REPORT_REGIONS, "--regions");
	case OPTION_DATA:
		TRY(choose_view(request, REPORT_DATA, "--data"));
		return parse_datum_size(value, &reading->load.datum_size);
	case 'e':
		TRY_ALLOC(vector_push(&request->event_names, value));
		return NULL;
	case OPTION_GROUP:
		request->groups = true;
		return NULL;
	case OPTION_METRIC:
		return take_formula(request, value);
	case OPTION_CHILDREN:
	case OPTION_NO_CHILDREN:
		options->order = option == OPTION_CHILDREN ? FLAT_BY_TOTAL : FLAT_BY_SELF;
		return NULL;
	case OPTION_INLINE:
		options->inlined = true;
		return NULL;
	case OPTION_LOOPS:
		request->with_loops = true;
		return NULL;
	case OPTION_NO_SPIN:
		request->leaves_out_spinning = true;
		return NULL;
	case OPTION_PERCENT_LIMIT:
		return reading_parse_percent(value, &options->percent_limit);
	default:
		return NULL; /* -n, as samples are always shown */
	}
}

/* Rows without a key of code have their threads' overflows. */
static bool needs_threads(const struct report_options *options, const struct thread_filter *filter)
{
	unsigned int keys = report_keys(options);

	return options->view >= REPORT_THREADS || filter->tids || filter->commands ||
	       keys & FLAT_THREAD || (options->key_count && !(keys & FLAT_CODE_KEYS));
}

struct error *report_check_options(void *context, struct reading *reading)
{
	struct report_request *request = context;
	struct report_options *options = &request->options;
	const struct stack_filter *stacks = &reading->stacks;

	if (options->view >= REPORT_THREADS && (request->groups || request->with_loops))
		return error_new("%s makes one view and %s another, so give only one",
				 request->view_flag, request->groups ? "--group" : "--loops");
	if (options->view == REPORT_THREADS &&
	    (reading->load.times || reading->load.cpus || stacks->images || stacks->focus.text ||
	     request->leaves_out_spinning || stacks->ignore.text || reading->regions))
		return error_new(
			"--threads accounts for whole threads, and not for some times, CPUs, regions or stacks; use --sort thread");
	if (options->view == REPORT_REGIONS && (reading->load.times || reading->load.cpus))
		return error_new(
			"--regions has sums for the whole run, and not for some times or CPUs; use --sort region");
	if (request->with_loops && options->view == REPORT_FLAT)
		TRY(sort_keys_parse("loop", options->keys, &options->key_count));
	if (request->with_loops && options->view == REPORT_DEFAULT)
		options->view = REPORT_TREE;
	if (reading->load.by_region && options->view == REPORT_DEFAULT)
		options->view = REPORT_TREE;
	if (request->groups && options->view == REPORT_DEFAULT)
		options->view = REPORT_FLAT;
	request->with_loops |= report_keys(options) & FLAT_LOOP;
	reading->load.with_loops = request->with_loops;
	reading->load.merges_threads = !needs_threads(options, &reading->filter);
	reading->load.by_cpu = report_keys(options) & FLAT_CPU;
	return NULL;
}

void report_request_free(struct report_request *request)
{
	vector_free(&request->event_names);
	vector_free(&request->formulas);
	vector_free(&request->events);
	metric_set_free(&request->group);
	free(request->spinning);
}
