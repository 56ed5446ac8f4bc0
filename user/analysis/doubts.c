// SPDX-License-Identifier: GPL-2.0-only
/* What makes a profile doubtful. */
#include <limits.h>
#include <math.h>

#include "analysis/analysis.h"
#include "profile/completeness.h"
#include "profile/ledger.h"
#include "profile/sources.h"

#define ENOUGH_SAMPLES 400 /* for 5 points either way, 19 times in 20 */
#define LOST_PERCENT 1
#define SCALED_PERCENT 5
#define CUT_PERCENT 5
#define MISSING_PERCENT 10

static struct draft doubt(const char *key, const char *title, double percent, double threshold)
{
	struct draft draft = { .finding = { .key = key,
					    .kind = FINDING_DOUBT,
					    .measure = "percent",
					    .value = percent,
					    .threshold = threshold,
					    .rank = percent } };

	buffer_printf(&draft.title, "%s", title);
	return draft;
}

static struct error *find_few_samples(struct analysis *analysis)
{
	uint64_t samples = analysis->total.samples;

	/* Waits are timed exactly, and another tool's bytes or calls are no count of samples. */
	if (samples >= ENOUGH_SAMPLES ||
	    (samples && (analysis->event->exact || analysis->event->off_cpu ||
			 (analysis->event->summed && !analysis->measures_work))))
		return NULL;

	SCOPED(draft_free)
	struct draft draft = doubt("few_samples", samples ? "Few samples" : "No samples",
				   (double)samples, ENOUGH_SAMPLES);

	draft.finding.measure = "samples";
	draft.finding.samples = samples;
	draft.finding.rank = 100 / sqrt((double)MAX(samples, 1));
	if (samples)
		buffer_printf(&draft.evidence, "With %u, a share may be off by %.0f points.",
			      (unsigned int)samples, draft.finding.rank);
	else
		buffer_printf(&draft.evidence, "There is none of %s.", analysis->event->name);
	buffer_printf(&draft.advice, "Record for longer, or raise the rate with -F.");
	return analysis_add(analysis, &draft);
}

static struct error *find_losses(struct analysis *analysis)
{
	struct hprof_ledger ledger = profile_ledger(analysis->profile, analysis->selection.event);
	uint64_t lost = ledger_known_losses(&ledger), most = 0;
	const struct loss_name *worst = loss_names;
	SCOPED(draft_free)
	struct draft draft = doubt("losses", "Lost samples", percent_of(lost, lost + ledger.stored),
				   LOST_PERCENT);

	if (draft.finding.value < LOST_PERCENT)
		return NULL;
	for (int cause = 0; cause < LOSS_KINDS; cause++) {
		if (ledger.lost[cause] == HPROF_UNKNOWN || ledger.lost[cause] <= most)
			continue;
		most = ledger.lost[cause];
		worst = &loss_names[cause];
	}
	draft.finding.samples = lost;
	buffer_printf(&draft.evidence,
		      "%.0f%% were lost, perhaps all from one part of the run: %s.",
		      draft.finding.value, worst->cause);
	buffer_printf(&draft.advice, "To avoid it, %s.", worst->remedy ?: "record again");
	return analysis_add(analysis, &draft);
}

static struct error *find_scaling(struct analysis *analysis)
{
	const struct profile_event *worst = NULL;
	double most = 0;

	interned_for_each(event, &analysis->profile->events) {
		double unseen = event->uncounted ? 100
				: event_is_scaled(event)
					? 100 - percent_of(event->running_ns, event->enabled_ns)
					: 0;

		if (unseen > most) {
			most = unseen;
			worst = event;
		}
	}
	if (!worst || most < SCALED_PERCENT)
		return NULL;

	SCOPED(draft_free)
	struct draft draft =
		doubt("scaled", "Events took turns on the counters", most, SCALED_PERCENT);

	draft.finding.event = worst - analysis->profile->events.items;
	if (worst->uncounted)
		buffer_printf(&draft.evidence, "%s never got a turn%s.", worst->name,
			      event_is_uncounted(worst) ? "" : " in some of its parts or runs");
	else
		buffer_printf(&draft.evidence,
			      "%s was counted %.0f%% of the time, so its figures are estimates.",
			      worst->name, 100 - most);
	buffer_printf(&draft.advice, "Sample fewer events at once.");
	return analysis_add(analysis, &draft);
}

static struct error *find_cut_stacks(struct analysis *analysis)
{
	SCOPED(completeness_free) struct completeness stacks = { 0 };
	struct amount cut = { 0 };

	analysis_for_each_cost(cost, analysis, &analysis->selection)
		if (stop_is_cut(cost->stop))
			amount_add(&cut, &cost->amount);
	if (!analysis_exceeds(analysis, cut.weight, CUT_PERCENT))
		return NULL;
	TRY(completeness_measure(analysis->profile, &analysis->selection, &stacks));
	if (!stacks.cuts.count)
		return NULL;

	const struct cut_stacks *worst = stacks.cuts.items;
	SCOPED(draft_free) struct draft draft = doubt("cut_stacks", "Cut stacks", 0, 0);

	draft_share(&draft, analysis, &cut, CUT_PERCENT);
	buffer_printf(&draft.evidence, " lacks its outer callers, most of all in %s: %s.",
		      worst->image ? analysis->profile->images.items[worst->image].name
				   : "unknown code",
		      worst->cause);
	buffer_printf(&draft.advice, "To avoid it, %s.", worst->remedy);
	return analysis_add(analysis, &draft);
}

/* The frame whose name would say what the cost is, if it has none; else 0. */
static uint32_t nameless_frame(const struct analysis *analysis, const struct profile_cost *cost)
{
	uint32_t frame = analysis->profile->nodes.items[cost->node].frame;

	return analysis->attribution.nodes[cost->node].activity ||
			       frame_function(analysis->profile, frame)->symbol
		       ? 0
		       : frame;
}

/* The same for the user's line. Other tools' formats and generated code may have no lines. */
static uint32_t lineless_frame(const struct analysis *analysis, const struct profile_cost *cost)
{
	const struct profile *profile = analysis->profile;
	uint32_t number = analysis->attribution.nodes[cost->node].place;
	const struct profile_frame *frame = &profile->frames.items[number];

	return attribution_is_users(&analysis->attribution, number) &&
			       frame_function(profile, number)->symbol &&
			       !profile_scopes_of(profile, frame)->file &&
			       profile->images.items[frame->image].kind == IMAGE_FILE
		       ? number
		       : 0;
}

/* The cause, and the remedy after a semicolon. */
static const char *problem_of(const struct profile *profile, uint32_t number, bool of_names)
{
	const struct profile_image *image = &profile->images.items[number];

	if (of_names && image->problem)
		return image->problem;
	if (!image_kind_has_file(image->kind))
		return "it is in no known file; have generated code write a perf map";
	return profile_lines_problem(profile, number)
		       ?: "a part of it has no debug information; build all of it with -g";
}

static struct error *find_missing(struct analysis *analysis, bool of_names)
{
	const struct profile *profile = analysis->profile;
	SCOPED(ranking_free) struct ranking images = { 0 };
	struct amount sum = { 0 };

	analysis_for_each_cost(cost, analysis, &analysis->selection) {
		uint32_t frame =
			cost->node ? (of_names ? nameless_frame : lineless_frame)(analysis, cost)
				   : 0;

		if (!frame)
			continue;
		amount_add(&sum, &cost->amount);
		TRY(ranking_add(&images, profile->frames.items[frame].image, 0, frame,
				&cost->amount));
	}
	if (!analysis_exceeds(analysis, sum.weight, MISSING_PERCENT) || !images.rows.count)
		return NULL;
	ranking_sort(&images);

	uint32_t worst = images.rows.items[1].key;
	const char *problem = problem_of(profile, worst, of_names), *remedy = strstr(problem, "; ");
	SCOPED(draft_free)
	struct draft draft = of_names ? doubt("no_names", "Missing function names", 0, 0)
				      : doubt("no_lines", "Missing source lines", 0, 0);

	draft_share(&draft, analysis, &sum, MISSING_PERCENT);
	buffer_printf(&draft.evidence, " has none, %s %s: %.*s.",
		      interned_count(&images.rows) > 1 ? "most of all in" : "in",
		      profile->images.items[worst].name, (int)(remedy ? remedy - problem : INT_MAX),
		      problem);
	buffer_printf(&draft.advice, "To get them, %s.",
		      remedy ? remedy + strlen("; ") : "record again");
	return analysis_add(analysis, &draft);
}

static struct error *find_damage(struct analysis *analysis)
{
	const struct profile_run *first = NULL;
	size_t count = 0;

	vector_for_each(run, &analysis->profile->runs)
		if (!run_is_whole(run) && !count++)
			first = run;
	if (!first)
		return NULL;

	SCOPED(draft_free) struct draft draft = doubt("damaged", "An incomplete file", 100, 1);

	draft.finding.measure = "files";
	draft.finding.value = (double)count;
	buffer_printf(&draft.evidence, "%s is %s, so a part of the run is missing.", first->name,
		      first->skipped_bytes && first->finished
			      ? "damaged"
			      : "cut short, damaged or still being written");
	if (count > 1)
		buffer_printf(&draft.evidence, " There are %zu such files.", count);
	buffer_printf(&draft.advice, "Copy it again, or record again.");
	return analysis_add(analysis, &draft);
}

struct error *find_doubts(struct analysis *analysis)
{
	TRY(find_few_samples(analysis));
	TRY(find_losses(analysis));
	TRY(find_scaling(analysis));
	TRY(find_cut_stacks(analysis));
	TRY(find_missing(analysis, true));
	TRY(find_missing(analysis, false));
	return find_damage(analysis);
}
