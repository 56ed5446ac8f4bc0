// SPDX-License-Identifier: GPL-2.0-only
/* hprof diff */
#include "cmd/diff.h"

#include <math.h>

#include "base/message.h"
#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/sort_keys.h"
#include "cmd/source_options.h"
#include "report/diff_sources.h"
#include "report/diff_view.h"
#include "report/diff_words.h"

#define FLAT_PERCENT_LIMIT 0.1
#define TREE_PERCENT_LIMIT 0.5
#define UNFLAGGED_ROWS 15
#define NO_LIMIT_GIVEN (-1)

enum {
	OPTION_VS = FIRST_LONG_OPTION,
	OPTION_RANKS,
	OPTION_EVENT_B,
	OPTION_BOTTOM_UP,
	OPTION_NEIGHBOURS,
	OPTION_ANNOTATE,
	OPTION_CHILDREN,
	OPTION_NO_CHILDREN,
	OPTION_INLINE,
	OPTION_LOOPS,
	OPTION_PERCENT_LIMIT,
	OPTION_CONFIDENCE,
	OPTION_MIN_CHANGE,
	OPTION_FAIL_ABOVE,
	OPTION_FAIL_FUNCTION_ABOVE,
};

struct side {
	const char *const *paths;
	size_t path_count;
	struct buffer name;
	struct profile profile;
	uint32_t *job_of_run;
};

struct comparison {
	VECTOR(const char *) words; /* the arguments, before getopt has reordered them */
	bool has_vs, by_ranks;
	const char *after_vs, *event_b, *view_flag;
	double limit, function_limit;

	struct side sides[DIFF_SIDES];
	struct source_files sources[DIFF_SIDES];
	struct diff_sources reader;
	struct diff_request request;
	struct diff diff;
	struct diff_gate gate;
	struct diff_display display;
};

static void comparison_free(struct comparison *job)
{
	vector_free(&job->words);
	diff_free(&job->diff);
	diff_sources_free(&job->reader);
	for_each_side(side) {
		source_files_free(&job->sources[side]);
		buffer_free(&job->sides[side].name);
		profile_free(&job->sides[side].profile);
		free(job->sides[side].job_of_run);
	}
}

static struct error *choose_view(struct comparison *job, enum diff_view view, const char *flag)
{
	if (job->view_flag && job->request.view != view)
		return error_new("%s makes one view and %s another, so give only one",
				 job->view_flag, flag);
	job->view_flag = flag;
	job->request.view = view;
	return NULL;
}

struct error *diff_parse_growth(const char *flag, const char *text, double *part)
{
	char *end;

	*part = strtod(text, &end) / 100;
	if (end == text || (*end && strcmp(end, "%") != 0) || !isfinite(*part) || *part < 0)
		return error_new("%s takes a percentage such as 2.5, not '%s'", flag, text);
	return NULL;
}

struct error *diff_parse_confidence(const char *text, double *confidence)
{
	TRY(diff_parse_growth("--confidence", text, confidence));
	if (*confidence < 0.5 || *confidence >= 1)
		return error_new("--confidence takes a percentage from 50 to below 100, not '%s'",
				 text);
	return NULL;
}

static struct error *add_keys(struct comparison *job, const char *list)
{
	enum flat_key keys[FLAT_MAX_KEYS];
	size_t count = 0;

	TRY(choose_view(job, DIFF_FLAT, "--sort"));
	TRY(sort_keys_parse(list, keys, &count));
	while (count)
		job->request.keys |= keys[--count];
	if (job->request.keys & FLAT_RANK)
		return error_new("a comparison adds up the ranks; choose some with --rank");
	if (job->request.keys & FLAT_RUN)
		return error_new(
			"runs are what a comparison averages, so they are no key; --json lists their totals");
	return NULL;
}

static struct error *take_option(void *context, struct reading *reading, int option,
				 const char *value)
{
	struct comparison *job = context;
	struct diff_request *request = &job->request;

	switch (option) {
	case OPTION_VS:
		if (job->has_vs)
			return error_new("there are two sides, so give --vs once");
		job->has_vs = true;
		job->after_vs = reading->next_word;
		return NULL;
	case OPTION_RANKS:
		job->by_ranks = true;
		return NULL;
	case OPTION_EVENT_B:
		job->event_b = value;
		return NULL;
	case 's':
		return add_keys(job, value);
	case 'g':
	case 'G':
		return request->view == DIFF_BOTTOM_UP ? NULL
						       : choose_view(job, DIFF_TOP_DOWN, "-g");
	case OPTION_BOTTOM_UP:
		request->view = request->view == DIFF_TOP_DOWN ? DIFF_BOTTOM_UP : request->view;
		return choose_view(job, DIFF_BOTTOM_UP, "--bottom-up");
	case OPTION_NEIGHBOURS:
		request->function = value;
		return choose_view(job, DIFF_NEIGHBOURS, "--butterfly");
	case OPTION_ANNOTATE:
		request->function = value;
		return choose_view(job, DIFF_SOURCE, "--annotate");
	case OPTION_CHILDREN:
	case OPTION_NO_CHILDREN:
		request->by_total = option == OPTION_CHILDREN;
		return NULL;
	case OPTION_INLINE:
	case OPTION_LOOPS:
		request->keys |= option == OPTION_INLINE ? FLAT_INLINED : FLAT_LOOP;
		return NULL;
	case OPTION_PERCENT_LIMIT:
		return reading_parse_percent(value, &job->display.percent_limit);
	case OPTION_CONFIDENCE:
		return diff_parse_confidence(value, &request->confidence);
	case OPTION_MIN_CHANGE:
		return diff_parse_growth("--min-change", value, &request->min_change);
	case OPTION_FAIL_ABOVE:
	case OPTION_FAIL_FUNCTION_ABOVE:
		job->display.gate = &job->gate;
		if (option == OPTION_FAIL_ABOVE)
			return diff_parse_growth("--fail-above", value, &job->limit);
		return diff_parse_growth("--fail-function-above", value, &job->function_limit);
	case OPTION_SOURCE_DIR_A:
	case OPTION_SOURCE_DIR_B:
		job->reader.is_named[option - OPTION_SOURCE_DIR_A] = true;
		return source_options_take(&job->sources[option - OPTION_SOURCE_DIR_A],
					   OPTION_SOURCE_DIR, value);
	default:
		for_each_side(side)
			TRY(source_options_take(&job->sources[side], option, value));
		return NULL;
	}
}

static struct error *split_paths(struct comparison *job, const struct reading *reading)
{
	size_t before = !job->has_vs, from_input = 0;

	vector_for_each(word, &job->words) {
		if (!job->has_vs || *word == job->after_vs)
			break;
		before += before < reading->path_count && *word == reading->paths[before];
	}
	if (!job->has_vs && reading->path_count > DIFF_SIDES)
		return error_new("%zu files are given; put --vs between those of A and those of B",
				 reading->path_count);
	if (!before || before >= reading->path_count)
		return error_new("two sides are needed, as in hprof diff old.data new.data");
	for (size_t i = 0; i < reading->path_count; i++)
		from_input += !strcmp(reading->paths[i], "-");
	if (from_input > 1)
		return error_new("standard input can be read only once, so name the other files");
	job->sides[DIFF_A].paths = reading->paths;
	job->sides[DIFF_A].path_count = before;
	job->sides[DIFF_B].paths = reading->paths + before;
	job->sides[DIFF_B].path_count = reading->path_count - before;
	return NULL;
}

static struct error *check(void *context, struct reading *reading)
{
	struct comparison *job = context;
	struct diff_request *request = &job->request;
	struct diff_display *display = &job->display;
	const bool is_tree = request->view == DIFF_TOP_DOWN || request->view == DIFF_BOTTOM_UP;

	if (request->view == DIFF_FLAT && !job->view_flag)
		request->keys |= FLAT_IMAGE | FLAT_FUNCTION;
	if (is_tree)
		request->keys |= FLAT_INLINED;
	if (request->keys & FLAT_LOOP && request->function)
		return error_new("--loops is for tables and trees, and not for %s", job->view_flag);
	reading->load.by_cpu = request->keys & FLAT_CPU;
	reading->load.with_loops = request->keys & FLAT_LOOP;
	if (display->percent_limit == NO_LIMIT_GIVEN) {
		bool shows_all = reading->json || reading->csv || request->view == DIFF_SOURCE;

		display->percent_limit = is_tree ? TREE_PERCENT_LIMIT : FLAT_PERCENT_LIMIT;
		display->row_limit = request->view == DIFF_FLAT && !shows_all ? UNFLAGGED_ROWS : 0;
		request->min_share = FLAT_PERCENT_LIMIT / 100;
		if (shows_all)
			display->percent_limit = 0;
	} else {
		request->min_share = fmin(display->percent_limit, FLAT_PERCENT_LIMIT) / 100;
	}
	return split_paths(job, reading);
}

static struct error *load_side(struct comparison *job, struct reading *reading, int index)
{
	struct side *side = &job->sides[index];
	struct diff_input *input = &job->request.inputs[index];

	TRY(source_options_finish(&job->sources[index], &side->profile, &reading->search));
	if (index == DIFF_B && job->event_b)
		reading->event = job->event_b;
	TRY(reading_load(reading, side->paths, side->path_count, &side->profile,
			 &input->selection));
	TRY(profile_find_sources(&side->profile, &reading->search,
				 reading->load.with_loops ? SOURCE_WITH_LOOPS : SOURCE_ALL_FRAMES));
	TRY(profile_warn_of_missing_lines(&side->profile));
	if (job->by_ranks)
		TRY_ALLOC(side->job_of_run =
				  diff_jobs_by_path(&side->profile, side->paths, side->path_count));
	job->reader.files[index] = &job->sources[index];
	input->profile = &side->profile;
	input->job_of_run = side->job_of_run;
	buffer_printf(&side->name, "%s", side->paths[0]);
	if (side->path_count > 1)
		buffer_printf(&side->name, " and %zu more", side->path_count - 1);
	job->display.names[index] = job->display.names[index] ?: buffer_text(&side->name);
	return reading_keep_warnings(reading, &side->profile);
}

struct error *diff_check_whole_runs(const struct diff *diff)
{
	for_each_side(side) {
		const struct profile_run *partial = diff_partial_run(&diff->sides[side]);

		if (partial)
			return error_new(
				"%s is cut short or damaged, and a gate needs whole runs; record it again, or leave it out",
				partial->name);
	}
	return NULL;
}

static struct error *prepare(void *context, struct reading *reading)
{
	struct comparison *job = context;

	for_each_side(side)
		TRY(load_side(job, reading, side));
	job->request.read_source = diff_sources_read;
	job->request.context = &job->reader;
	TRY(diff_build(&job->diff, &job->request));
	job->display.diff = &job->diff;
	job->display.sources = job->sources;
	if (job->diff.in_shares && isfinite(job->limit))
		return error_new(
			"--fail-above needs totals in one unit, but A has %s and B %s; choose others with -e and --event-b, or use --fail-function-above",
			job->diff.sides[DIFF_A].event->name, job->diff.sides[DIFF_B].event->name);
	if (job->display.gate)
		TRY(diff_check_whole_runs(&job->diff));
	job->gate = diff_gate(&job->diff, job->limit, job->function_limit);
	return NULL;
}

static struct error *print(void *context, struct reading *reading)
{
	const struct comparison *job = context;

	if (reading->json)
		return diff_print_json(&reading->output, &job->display);
	if (!reading->csv)
		return diff_print(&reading->output, &job->display);
	vector_for_each(note, &job->diff.notes)
		TRY(profile_warn(&reading->profile, "%s", *note));
	return diff_print_csv(&reading->output, &job->display);
}

int diff_judge(const struct diff *diff, const struct diff_gate *gate)
{
	SCOPED(buffer_free) struct buffer reason = { 0 };
	const bool failed = diff_gate_failed(gate);

	if (gate->outcome != DIFF_GATE_PASSED)
		message("%s: %s", failed ? "regression" : "warning",
			diff_put_gate(&reason, diff, gate));
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

int command_diff_named(int argc, char **argv, const char *name_of_a, const char *name_of_b)
{
	static const struct option options[] = {
		{ "vs", no_argument, NULL, OPTION_VS },
		{ "ranks", no_argument, NULL, OPTION_RANKS },
		{ "event-b", required_argument, NULL, OPTION_EVENT_B },
		{ "sort", required_argument, NULL, 's' },
		{ "call-graph", no_argument, NULL, 'g' },
		{ "top-down", no_argument, NULL, 'G' },
		{ "bottom-up", no_argument, NULL, OPTION_BOTTOM_UP },
		{ "butterfly", required_argument, NULL, OPTION_NEIGHBOURS },
		{ "callers", required_argument, NULL, OPTION_NEIGHBOURS },
		{ "callees", required_argument, NULL, OPTION_NEIGHBOURS },
		{ "annotate", required_argument, NULL, OPTION_ANNOTATE },
		{ "children", no_argument, NULL, OPTION_CHILDREN },
		{ "no-children", no_argument, NULL, OPTION_NO_CHILDREN },
		{ "inline", no_argument, NULL, OPTION_INLINE },
		{ "loops", no_argument, NULL, OPTION_LOOPS },
		{ "percent-limit", required_argument, NULL, OPTION_PERCENT_LIMIT },
		{ "confidence", required_argument, NULL, OPTION_CONFIDENCE },
		{ "min-change", required_argument, NULL, OPTION_MIN_CHANGE },
		{ "fail-above", required_argument, NULL, OPTION_FAIL_ABOVE },
		{ "fail-function-above", required_argument, NULL, OPTION_FAIL_FUNCTION_ABOVE },
		PAIR_SOURCE_OPTIONS,
		{ 0 },
	};
	static const struct reading_command command = {
		.name = "hprof diff",
		.usage = "[OPTION]... A B\n   or: hprof diff [OPTION]... A... --vs B...",
		.help = "Says what changed from A to B, and whether that is more than noise. Each is a profile\n"
			"or a directory of repeated runs. Five runs a side, recorded in turns, serve well.\n\n"
			"  -s, --sort KEYS      rows by any of command, thread, cpu, region, image, file,\n"
			"                       function, loop, line and instruction; by default image,function\n"
			"  -g, --call-graph     the call tree\n"
			"      --bottom-up      each function's own cost, split by its callers\n"
			"      --butterfly NAME the callers and callees of one function; also --callers\n"
			"      --annotate NAME  the source of one function\n"
			"      --children       costs with callees, in a table or the source\n"
			"      --inline         give all inlined functions rows of their own\n"
			"      --loops          give loops rows of their own\n"
			"      --percent-limit PERCENT\n"
			"                       show all rows that are this large, beside those that changed\n"
			"      --fail-above PERCENT\n"
			"                       exit with 1 if B costs this much more in all, beyond noise\n"
			"      --fail-function-above PERCENT\n"
			"                       the same for any one function that has 1% of the total\n"
			"      --confidence PERCENT\n"
			"                       that nothing unchanged is marked; by default 95\n"
			"      --min-change PERCENT\n"
			"                       mark no change that is less of the total; by default 0.1\n"
			"      --ranks          each path is one run, whose files add up, as for MPI\n"
			"      --event-b NAME   B's event, where it is not the one of -e\n" PAIR_SOURCE_OPTIONS_HELP,
		.shared = READS_IMAGES | PRINTS_VIEW | PRINTS_CSV,
		.short_options = "s:gG",
		.options = options,
		.takes_paths = true,
		.loads_itself = true,
		.option = take_option,
		.check = check,
		.prepare = prepare,
		.print = print,
	};
	SCOPED(comparison_free)
	struct comparison job = {
		.limit = INFINITY,
		.function_limit = INFINITY,
		.request = { .confidence = DIFF_DEFAULT_CONFIDENCE,
			     .min_change = DIFF_DEFAULT_MIN_CHANGE },
		.display = { .names = { name_of_a, name_of_b }, .percent_limit = NO_LIMIT_GIVEN },
	};

	for (int i = 0; i < argc; i++)
		if (!vector_push(&job.words, argv[i]))
			return message_outcome(error_no_memory());
	return reading_run(&command, &job, argc, argv) ?: diff_judge(&job.diff, &job.gate);
}

int command_diff(int argc, char **argv)
{
	return command_diff_named(argc, argv, NULL, NULL);
}
