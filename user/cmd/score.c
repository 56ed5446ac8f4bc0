// SPDX-License-Identifier: GPL-2.0-only
/* hprof score */
#include "base/file.h"
#include "base/message.h"
#include "cmd/commands.h"
#include "cmd/reading.h"
#include "report/score_view.h"

#define DEFAULT_FILTER "hprof.filter"

struct scoring {
	const char *proposal; /* its path, or NULL */
	struct filter filter;
	struct score score;
	struct score_view view;
};

static void scoring_free(struct scoring *scoring)
{
	filter_free(&scoring->filter);
	score_free(&scoring->score);
}

static struct error *take_option(void *context, UNUSED struct reading *reading, int option,
				 const char *value)
{
	struct scoring *scoring = context;

	if (option == 'f' && scoring->view.filter)
		return error_new("-f takes one filter; join the two files with cat");
	if (option == 'f')
		scoring->view.filter = value;
	else if (option == 'g')
		scoring->proposal = value ?: DEFAULT_FILTER;
	else
		scoring->view.lists_regions = true;
	return NULL;
}

static bool chooses_samples(const struct reading *reading)
{
	const struct stack_filter *stacks = &reading->stacks;

	return reading->event || reading->regions || reading->load.times || reading->load.cpus ||
	       stacks->focus.text || stacks->ignore.text || stacks->images ||
	       memcmp(&reading->filter, &(struct thread_filter){ 0 }, sizeof(reading->filter)) != 0;
}

static struct error *read_samples(struct scoring *scoring, struct reading *reading,
				  const char *const *paths, size_t count)
{
	struct score sampled = { 0 };
	const bool has_sums = interned_count(&scoring->score.regions);
	SCOPED(drop_error) struct error *error =
		reading_load(reading, paths, count, &reading->profile, &reading->selection)
			?: reading_choose_one_event(reading)
			?: score_read_samples(&sampled, &reading->profile, &reading->selection, &reading->search);

	if (!error && score_has_functions(&sampled)) {
		score_free(&scoring->score);
		scoring->score = sampled;
		return NULL;
	}
	score_free(&sampled);
	if (has_sums)
		return NULL;
	return take(error)
		       ?: error_new(
				  "%s has no regions, and no samples in code with debug information; build with hprof cc or with -g, and record again",
				  *paths);
}

/* Regions and MPI without instrumented functions are scored exactly, but have none to propose. */
static struct error *read_input(struct scoring *scoring, struct reading *reading)
{
	static const char *const usual[] = { DEFAULT_RECORDING };
	const char *const *paths = reading->path_count ? reading->paths : usual;
	const size_t count = reading->path_count ?: 1;
	SCOPED(profile_free) struct profile warnings = { 0 };
	struct score *score = &scoring->score;

	scoring->view.path = *paths;
	TRY(score_read_sums(score, paths, count, &reading->formats, &warnings));
	if (!score_has_functions(score) &&
	    (scoring->proposal || !interned_count(&score->regions))) {
		if (!strcmp(*paths, "-"))
			return error_new(
				"samples cannot be scored from standard input; name the file");
		TRY(read_samples(scoring, reading, paths, count));
	}
	if (!score->is_sampled && chooses_samples(reading))
		return error_new(
			"%s is scored by its visits, of whole runs; leave out the options that choose samples",
			*paths);
	return reading_keep_warnings(reading, &warnings);
}

static struct error *write_proposal(const char *path, const struct buffer *text)
{
	SCOPED(drop_memory) char *moved_to = NULL;
	SCOPED(drop_fd) int fd = -1;

	TRY(file_create(path, 0666, &fd, &moved_to));
	if (moved_to)
		message("the earlier %s is now %s", path, moved_to);
	return file_write_fd(fd, path, text->bytes, text->size);
}

/* The preview is of the text as a recorder will read it. */
static struct error *propose(struct scoring *scoring)
{
	SCOPED(buffer_free) struct buffer text = { 0 };

	if (scoring->view.filter)
		buffer_printf(&text, "%s\n", buffer_text(&scoring->filter.text));
	buffer_printf(&text, "# Proposed by hprof score: %s.\n",
		      scoring->score.is_sampled
			      ? "functions that seem brief in the samples of a run"
			      : "frequent functions that take under a microsecond");
	TRY(score_propose(&scoring->score, &text, &scoring->view.proposed));
	filter_free(&scoring->filter);
	TRY(filter_parse(&scoring->filter, scoring->proposal, text.bytes, text.size));
	TRY(score_apply(&scoring->score, &scoring->filter));
	scoring->view.filter = scoring->proposal;
	scoring->view.is_proposal = true;
	return write_proposal(scoring->proposal, &text);
}

static struct error *prepare(void *context, struct reading *reading)
{
	struct scoring *scoring = context;

	if (scoring->view.filter)
		TRY(filter_read(&scoring->filter, scoring->view.filter));
	TRY(read_input(scoring, reading));
	TRY(score_apply(&scoring->score, &scoring->filter));
	return scoring->proposal ? propose(scoring) : NULL;
}

static struct error *print(void *context, struct reading *reading)
{
	const struct scoring *scoring = context;

	return reading->json ? score_view_put(&reading->output, &scoring->view)
			     : score_view_print(&reading->output, &scoring->view);
}

int command_score(int argc, char **argv)
{
	static const struct option options[] = {
		{ "regions", no_argument, NULL, 'r' },
		{ "filter", required_argument, NULL, 'f' },
		{ "generate", optional_argument, NULL, 'g' },
		{ 0 },
	};
	static const struct reading_command command = {
		.name = "hprof score",
		.usage = "[OPTION]... [FILE]...",
		.help = "Estimates the trace of a program that was built with hprof cc, and helps to filter it.\n"
			"From samples of one that was built with -g alone, it can propose a first filter.\n\n"
			"  -r, --regions        list every function and region\n"
			"  -f, --filter FILTER  show the run as it would be with that filter\n"
			"  -g, --generate[=FILTER]  propose a filter, on top of that of -f, and preview it\n"
			"                       (default " DEFAULT_FILTER ")\n",
		.shared = READS_IMAGES | PRINTS_VIEW,
		.short_options = "rf:g",
		.options = options,
		.takes_paths = true,
		.loads_itself = true,
		.option = take_option,
		.prepare = prepare,
		.print = print,
	};
	SCOPED(scoring_free) struct scoring scoring = { 0 };

	scoring.view.score = &scoring.score;
	return reading_run(&command, &scoring, argc, argv);
}
