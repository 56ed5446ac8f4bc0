// SPDX-License-Identifier: GPL-2.0-only
/* hprof warehouse compare: hprof diff on the raw files while all are there, else on summaries. */
#include <math.h>

#include "cmd/diff.h"
#include "cmd/warehouse.h"
#include "warehouse/compare.h"

#define PERCENT_LIMIT 0.1
#define UNFLAGGED_ROWS 15

enum {
	OPTION_SUMMARIES = 2 * FIRST_LONG_OPTION,
	OPTION_REGIONS,
	OPTION_PERCENT_LIMIT,
	OPTION_CONFIDENCE,
	OPTION_MIN_CHANGE,
	OPTION_FAIL_ABOVE,
	OPTION_FAIL_FUNCTION_ABOVE,

	/* These need the raw files. */
	OPTION_ANNOTATE,
	OPTION_BUTTERFLY,
	OPTION_BOTTOM_UP,
	OPTION_CHILDREN,
	OPTION_SOURCE_DIR,
	OPTION_SOURCE_DIR_A,
	OPTION_SOURCE_DIR_B,
};

static const struct option options[] = {
	{ "summaries", no_argument, NULL, OPTION_SUMMARIES },
	{ "regions", no_argument, NULL, OPTION_REGIONS },
	{ "percent-limit", required_argument, NULL, OPTION_PERCENT_LIMIT },
	{ "confidence", required_argument, NULL, OPTION_CONFIDENCE },
	{ "min-change", required_argument, NULL, OPTION_MIN_CHANGE },
	{ "fail-above", required_argument, NULL, OPTION_FAIL_ABOVE },
	{ "fail-function-above", required_argument, NULL, OPTION_FAIL_FUNCTION_ABOVE },
	{ "sort", required_argument, NULL, 's' },
	{ "call-graph", no_argument, NULL, 'g' },
	{ "annotate", required_argument, NULL, OPTION_ANNOTATE },
	{ "butterfly", required_argument, NULL, OPTION_BUTTERFLY },
	{ "bottom-up", no_argument, NULL, OPTION_BOTTOM_UP },
	{ "children", no_argument, NULL, OPTION_CHILDREN },
	{ "source-dir", required_argument, NULL, OPTION_SOURCE_DIR },
	{ "source-dir-a", required_argument, NULL, OPTION_SOURCE_DIR_A },
	{ "source-dir-b", required_argument, NULL, OPTION_SOURCE_DIR_B },
	{ 0 },
};

struct comparing {
	struct compare_request request;
	bool from_summaries, has_percent_limit;
	const char *needs_raw; /* the name of an option that does */
	double limit, function_limit;
	struct stored_comparison comparison;
	struct diff_gate gate;
	VECTOR(char *) words; /* for hprof diff */
};

static void comparing_free(struct comparing *job)
{
	stored_comparison_free(&job->comparison);
	vector_for_each(word, &job->words)
		free(*word);
	vector_free(&job->words);
}

/* `option` or `value` may be NULL. */
static struct error *add_word(struct comparing *job, const char *option, const char *value)
{
	char *word;

	TRY_ALLOC(vector_reserve(&job->words, job->words.count + 2));
	TRY_ALLOC(asprintf(&word, "%s%s%s%s", option ? "--" : "", option ?: "",
			   option && value ? "=" : "", value ?: "") >= 0);
	job->words.items[job->words.count++] = word;
	job->words.items[job->words.count] = NULL;
	return NULL;
}

static struct error *take_option(void *context, UNUSED struct warehouse_call *call, int option,
				 const char *value)
{
	struct comparing *job = context;
	const struct option *known = options;

	while (known->val != option)
		known++;
	if (option == OPTION_SUMMARIES || option == OPTION_REGIONS) {
		job->request.kind = option == OPTION_REGIONS ? SYMBOL_REGION : job->request.kind;
		job->from_summaries = true;
		return NULL;
	}
	TRY(job->words.count ? NULL : add_word(job, NULL, "diff"));
	TRY(add_word(job, known->name, value));
	switch (option) {
	case OPTION_PERCENT_LIMIT:
		job->has_percent_limit = true;
		return reading_parse_percent(value, &job->comparison.display.percent_limit);
	case OPTION_CONFIDENCE:
		return diff_parse_confidence(value, &job->request.confidence);
	case OPTION_MIN_CHANGE:
		return diff_parse_growth("--min-change", value, &job->request.min_change);
	case OPTION_FAIL_ABOVE:
	case OPTION_FAIL_FUNCTION_ABOVE:
		job->comparison.display.gate = &job->gate;
		if (option == OPTION_FAIL_ABOVE)
			return diff_parse_growth("--fail-above", value, &job->limit);
		return diff_parse_growth("--fail-function-above", value, &job->function_limit);
	default:
		job->needs_raw = known->name;
		return NULL;
	}
}

static struct error *check(void *context, struct warehouse_call *call)
{
	struct comparing *job = context;

	if (call->event && !strcmp(call->event, REGION_TIME_EVENT)) {
		job->request.kind = SYMBOL_REGION;
		job->from_summaries = true;
	}
	if (job->from_summaries && job->needs_raw)
		return error_new(
			"--%s needs the raw files, but summaries and regions are compared without them",
			job->needs_raw);
	return NULL;
}

static struct error *name_raw_files(struct comparing *job, const struct warehouse_call *call)
{
	SCOPED(buffer_free) struct buffer path = { 0 };

	TRY(job->words.count ? NULL : add_word(job, NULL, "diff"));
	TRY(add_word(job, "ranks", NULL));
	TRY(call->event ? add_word(job, "event", call->event) : NULL);
	TRY(call->json ? add_word(job, "json", NULL) : NULL);
	TRY(call->output_options.no_pager ? add_word(job, "no-pager", NULL) : NULL);
	for_each_side(side) {
		TRY(side == DIFF_B ? add_word(job, "vs", NULL) : NULL);
		vector_for_each(run, &job->comparison.runs[side]) {
			TRY(warehouse_raw_path(&call->warehouse, *run, &path));
			TRY(add_word(job, NULL, buffer_text(&path)));
		}
	}
	return NULL;
}

static struct error *compare_summaries(struct comparing *job, struct warehouse_call *call)
{
	struct diff_display *display = &job->comparison.display;
	const struct diff *diff = &job->comparison.diff;

	job->from_summaries = true;
	TRY(warehouse_compare_summaries(&call->warehouse, &job->request, &job->comparison));
	if (!call->json && !job->has_percent_limit) {
		display->percent_limit = PERCENT_LIMIT;
		display->row_limit = UNFLAGGED_ROWS;
	}
	if (diff->in_shares && isfinite(job->limit))
		return error_new(
			"--fail-above needs totals in one unit, but A has %s and B %s; use --fail-function-above",
			diff->sides[DIFF_A].event->name, diff->sides[DIFF_B].event->name);
	TRY(display->gate ? diff_check_whole_runs(diff) : NULL);
	job->gate = diff_gate(diff, job->limit, job->function_limit);
	return NULL;
}

static struct error *prepare(void *context, struct warehouse_call *call)
{
	struct comparing *job = context;

	for_each_side(side)
		job->request.sides[side] = call->operands[side];
	job->request.runs = call->filter;
	job->request.event = call->event;
	TRY(warehouse_choose_sides(&call->warehouse, &job->request, &job->comparison));
	if (job->from_summaries)
		return compare_summaries(job, call);

	struct error *missing = name_raw_files(job, call);

	if (missing && job->needs_raw)
		return error_wrap(missing, "--%s needs the raw files", job->needs_raw);
	error_free(missing);
	call->output_options.no_pager |= !missing;
	return missing ? compare_summaries(job, call) : NULL;
}

static struct error *print(void *context, struct warehouse_call *call)
{
	const struct comparing *job = context;

	if (!job->from_summaries)
		return NULL;
	return (call->json ? diff_print_json : diff_print)(&call->output, &job->comparison.display);
}

int warehouse_command_compare(int argc, char **argv)
{
	static const struct warehouse_command command = {
		.name = "hprof warehouse compare",
		.usage = "[OPTION]... A B",
		.help = "Says what changed from A to B, as hprof diff does. Each is a run's ID, a commit or latest,\n"
			"or several with commas. Once a raw file has expired, functions are still compared.\n",
		.options_help =
			"      --regions           regions in place of functions\n"
			"      --summaries         leave the raw files alone, which is quicker\n"
			"      --fail-above PERCENT\n"
			"                          exit with 1 if B costs this much more in all, beyond noise\n"
			"      --fail-function-above PERCENT\n"
			"                          the same for any one function that has 1% of the total\n"
			"      --percent-limit PERCENT\n"
			"                          show all rows that are this large, beside those that changed\n"
			"      --confidence PERCENT\n"
			"                          that nothing unchanged is marked; by default 95\n"
			"      --min-change PERCENT\n"
			"                          mark no change that is less of the total; by default 0.1\n"
			"  -s, --sort KEYS         rows by other keys. This and the next seven need raw files\n"
			"  -g, --call-graph        the call tree\n"
			"      --bottom-up         each function's own cost, split by its callers\n"
			"      --butterfly NAME    the callers and callees of one function\n"
			"      --annotate NAME     the source of one function\n"
			"      --children          costs with callees\n"
			"      --source-dir DIR    sources that were not stored with the runs\n"
			"      --source-dir-a DIR, --source-dir-b DIR\n"
			"                          those of one side\n",
		.shared = CHOOSES_SERIES | CHOOSES_RUNS | CHOOSES_EVENT,
		.short_options = "s:g",
		.options = options,
		.min_operands = DIFF_SIDES,
		.max_operands = DIFF_SIDES,
		.option = take_option,
		.check = check,
		.prepare = prepare,
		.print = print,
	};
	SCOPED(comparing_free)
	struct comparing job = { .request = COMPARE_DEFAULT_REQUEST,
				 .limit = INFINITY,
				 .function_limit = INFINITY };
	struct buffer *names = job.comparison.names;
	const int status = warehouse_command_run(&command, &job, argc, argv);

	if (status || !names[DIFF_B].size)
		return status;
	if (job.from_summaries)
		return diff_judge(&job.comparison.diff, &job.gate);
	optind = 0;
	return command_diff_named((int)job.words.count, job.words.items,
				  buffer_text(&names[DIFF_A]), buffer_text(&names[DIFF_B]));
}
