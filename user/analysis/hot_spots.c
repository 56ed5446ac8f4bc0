// SPDX-License-Identifier: GPL-2.0-only
/* The loops and functions that do the work, and how they were compiled. */
#include "analysis/analysis.h"
#include "analysis/build_options.h"
#include "base/text.h"
#include "profile/hot_loops.h"
#include "profile/sources.h"

#define HOT_PERCENT 10
#define MAX_HOT_SPOTS 3
#define FLAT_WORK_PERCENT 50
#define UNOPTIMISED_PERCENT 10
/* Of a loop's executed instructions. */
#define VECTOR_PERCENT 20
#define DIVISION_PERCENT 5

struct spots {
	struct analysis *analysis;
	struct ranking ranking; /* by function and innermost loop, with a frame */
	struct amount work;
	struct hot_code code; /* found when a loop first needs it */
};

static void spots_free(struct spots *spots)
{
	ranking_free(&spots->ranking);
	hot_code_free(&spots->code);
}

/* 0 for a cost that another finding accounts for. */
static uint32_t working_frame(const struct analysis *analysis, const struct profile_cost *cost)
{
	const struct node_traits *node = &analysis->attribution.nodes[cost->node];

	if (!cost->node)
		return 0;
	/* Of bytes or misses, the question is which of the user's lines has them. */
	if (!analysis->measures_work && node->activity && node->place)
		return node->place;
	if (analysis->measures_work && node->activity)
		return 0;
	return analysis->profile->nodes.items[cost->node].frame;
}

/* NULL if there is none. */
static const struct profile_scope *innermost_loop(const struct profile *profile, uint32_t number)
{
	const struct profile_frame *frame = &profile->frames.items[number];
	const struct profile_scope *scopes = profile_scopes_of(profile, frame);

	for (uint32_t i = frame->scope_count; i--;)
		if (profile->functions.items[scopes[i].function].is_loop)
			return &scopes[i];
	return NULL;
}

static struct ranking_row spot_of(const struct analysis *analysis, uint32_t frame)
{
	const struct profile *profile = analysis->profile;
	const struct profile_scope *loop = innermost_loop(profile, frame);

	return (struct ranking_row){
		.key = frame_function(profile, frame) - profile->functions.items,
		/* A library's loops are nothing that the user can change. */
		.subkey = loop && attribution_is_users(&analysis->attribution, frame)
				  ? loop->function
				  : 0,
	};
}

/* For NULL, whether it is in any. */
static bool is_in_spot(const struct analysis *analysis, const struct profile_cost *cost,
		       const struct ranking_row *wanted)
{
	uint32_t frame = working_frame(analysis, cost);

	if (!frame || !wanted)
		return frame;

	struct ranking_row spot = spot_of(analysis, frame);

	return spot.key == wanted->key && spot.subkey == wanted->subkey;
}

static struct error *place_spot(struct draft *draft, const struct analysis *analysis,
				const struct ranking_row *wanted)
{
	SCOPED(ranking_free) struct ranking places = { 0 };

	analysis_for_each_cost(cost, analysis, &analysis->selection)
		if (is_in_spot(analysis, cost, wanted))
			TRY(places_add(&places, analysis, cost));
	draft_places(draft, analysis, &places, analysis->total.weight);
	return NULL;
}

/* A function without a loop is hot because another one calls it often. */
static struct error *put_caller(struct draft *draft, const struct analysis *analysis,
				const struct ranking_row *spot)
{
	const struct profile *profile = analysis->profile;
	SCOPED(ranking_free) struct ranking callers = { 0 };
	struct finding_place place;

	analysis_for_each_cost(cost, analysis, &analysis->selection) {
		struct profile_cost call = *cost;

		call.node = cost->node ? profile->nodes.items[cost->node].parent : 0;
		if (is_in_spot(analysis, cost, spot) &&
		    attribution_is_users(&analysis->attribution,
					 analysis->attribution.nodes[call.node].place))
			TRY(places_add(&callers, analysis, &call));
	}
	ranking_sort(&callers);
	if (!callers.rows.count || callers.rows.items[1].amount.weight <= spot->amount.weight / 2)
		return NULL;
	place = place_of_frame(analysis, callers.rows.items[1].example);
	buffer_printf(&draft->evidence, " It is mostly called from %s", place.function);
	if (place.file)
		buffer_printf(&draft->evidence, " at %s:%u", basename(place.file), place.line);
	buffer_printf(&draft->evidence, ".");
	return NULL;
}

static void put_annotate_hint(struct draft *draft, const struct analysis *analysis,
			      const struct profile_function *function)
{
	const struct profile *profile = analysis->profile;

	/* hprof-annotate reads only one path. */
	if (profile->images.items[function->image].found && !profile->has_more_paths)
		draft->finding.look = (struct finding_look){
			.what = "Its code",
			.command = "hprof-annotate",
			.function = function - profile->functions.items,
		};
}

static void judge_scalar_loop(struct draft *draft, const struct hot_loop *loop,
			      const struct build_options *build)
{
	const struct instruction_mix *mix = &loop->sampled;

	draft->finding.key = "scalar_loop";
	buffer_printf(&draft->evidence, " It is not vectorised: it computes one number at a time.");
	if (mix->calls > 0)
		buffer_printf(&draft->advice, "Inline the calls in it, or move them out: they keep "
					      "the compiler from vectorising it.");
	else if (build->level == LEVEL_FULL)
		buffer_printf(&draft->advice,
			      "-fopt-info-vec-missed says why not. A sum needs -ffast-math or "
			      "'omp simd reduction', and pointers may need restrict.");
	else
		buffer_printf(&draft->advice,
			      "Build with -O3 -march=native. A sum also needs -ffast-math or "
			      "'omp simd reduction', and pointers may need restrict.");
}

static void judge_loop(struct draft *draft, const struct hot_loop *loop,
		       const struct build_options *build)
{
	const struct instruction_mix *mix = &loop->sampled;
	double vector_percent = 100 * mix->vector / mix->all;

	if (vector_percent >= VECTOR_PERCENT && mix->vector_float >= mix->scalar_float) {
		draft->finding.key = "vector_loop";
		buffer_printf(
			&draft->evidence,
			" It is vectorised: %.0f%% of its instructions work on vectors, of up "
			"to %u bits.",
			vector_percent, loop->vector_bits);
		buffer_printf(
			&draft->advice, "%sDo less work, or reuse data while it is in the cache.",
			build->has_narrow_vectors ? "Build with -march=native for wider vectors. "
						  : "");
	} else if (mix->scalar_float > mix->vector_float) {
		judge_scalar_loop(draft, loop, build);
	}
	if (100 * mix->divisions >= DIVISION_PERCENT * mix->all)
		buffer_printf(&draft->advice,
			      "%sIts divisions or square roots are slow: if a divisor "
			      "does not change, multiply by its reciprocal.",
			      draft->advice.size ? " " : "");
}

static struct error *examine_loop(struct draft *draft, struct spots *spots,
				  const struct ranking_row *spot)
{
	struct analysis *analysis = spots->analysis;
	const struct profile_scope *entry = innermost_loop(analysis->profile, spot->example) - 1;
	SCOPED(hot_loops_free) struct hot_loops loops = { 0 };
	const struct hot_loop *found = NULL;
	struct build_options build;

	if (!spots->code.spots.count)
		TRY(hot_code_find(analysis->profile, &analysis->selection, &spots->code));
	TRY(build_options_of(analysis->profile, spot->example, &build));

	struct source_place place = { entry->file, entry->line };

	TRY(hot_loops_find(analysis->profile, analysis->search, &spots->code, spot->key, &loops));
	vector_for_each(loop, &loops.loops)
		if ((place.file ? loop->place.file == place.file && loop->place.line == place.line
				: loop->own_weight == spot->amount.weight) &&
		    (!found || loop->own_weight > found->own_weight))
			found = loop;
	if (found && build.level == LEVEL_NONE)
		buffer_printf(&draft->advice, "Build it with -O2 first.");
	else if (found && found->is_innermost && found->sampled.all > 0)
		judge_loop(draft, found, &build);
	return NULL;
}

static struct error *report_spot(struct spots *spots, const struct ranking_row *spot)
{
	struct analysis *analysis = spots->analysis;
	const struct profile *profile = analysis->profile;
	SCOPED(draft_free)
	struct draft draft = { .finding = { .key = spot->subkey ? "hot_loop" : "hot_function",
					    .kind = FINDING_HOT_SPOT } };
	bool is_users = attribution_is_users(&analysis->attribution, spot->example);

	draft_share(&draft, analysis, &spot->amount, HOT_PERCENT);
	TRY(place_spot(&draft, analysis, spot));
	if (spot->subkey) {
		buffer_printf(
			&draft.title, "The %s in %s", profile->functions.items[spot->subkey].name,
			scope_function(profile, innermost_loop(profile, spot->example))->label);
		buffer_printf(&draft.evidence, " is in this loop.");
		if (analysis->measures_work)
			TRY(examine_loop(&draft, spots, spot));
	} else {
		const struct profile_function *function = &profile->functions.items[spot->key];
		const char *image = profile->images.items[function->image].name;

		buffer_printf(&draft.title,
			      function->symbol ? "The function %s" : "Code without names in %s",
			      function->symbol ? function->label : image);
		buffer_printf(&draft.evidence, " is in %s itself, without what it calls.",
			      function->symbol ? "this function" : "this code");
		if (!is_users && function->symbol && *image != '[')
			buffer_printf(&draft.title, " of %s", image);
		if (!function->symbol)
			buffer_printf(&draft.advice, "Get its names first: see below.");
		else if (is_users && analysis->measures_work)
			TRY(put_caller(&draft, analysis, spot));
	}
	if (!draft.advice.size)
		buffer_printf(
			&draft.advice,
			!analysis->measures_work ? "A change here counts most."
			: is_users ? "Run it less often, keep results that it computes again, or "
				     "look for a better algorithm."
				   : "It is not your code: call it less often, or with less data.");
	if (is_users && profile->functions.items[spot->key].symbol)
		put_annotate_hint(&draft, analysis, &profile->functions.items[spot->key]);
	return analysis_add(analysis, &draft);
}

static struct error *report_flat(struct spots *spots)
{
	struct analysis *analysis = spots->analysis;
	const struct ranking_row *first = &spots->ranking.rows.items[1];
	double percent = percent_of(first->amount.weight, analysis->total.weight);
	SCOPED(draft_free)
	struct draft draft = { .finding = { .key = "flat", .kind = FINDING_HOT_SPOT } };

	buffer_printf(&draft.title, "No loop or function stands out");
	draft_share(&draft, analysis, &spots->work, FLAT_WORK_PERCENT);
	draft.finding.rank = percent;
	buffer_printf(&draft.evidence, " is spread over ");
	text_put_count(&draft.evidence, interned_count(&spots->ranking.rows));
	buffer_printf(&draft.evidence, " loops and functions. The hottest, in %s, has %.0f%%.",
		      analysis->profile->functions.items[first->key].label, percent);
	TRY(place_spot(&draft, analysis, NULL));
	buffer_printf(&draft.advice,
		      "Look for a whole step to leave out or do less often. -flto and "
		      "-fprofile-use help such code.");
	draft.finding.look =
		(struct finding_look){ .what = "The steps", .command = "hprof report -g" };
	return analysis_add(analysis, &draft);
}

static struct error *find_unoptimised(struct analysis *analysis)
{
	const struct profile *profile = analysis->profile;
	SCOPED(draft_free)
	struct draft draft = { .finding = { .key = "unoptimised", .kind = FINDING_WASTE } };
	SCOPED(ranking_free) struct ranking places = { 0 };
	SCOPED(map_free) struct map levels = { 0 }; /* by function, plus one */
	struct amount amount = { 0 };

	analysis_for_each_cost(cost, analysis, &analysis->selection) {
		uint32_t frame = working_frame(analysis, cost);
		uintptr_t function = frame ? (uintptr_t)frame_function(profile, frame) : 0;
		struct build_options build;

		if (frame && !map_get(&levels, function, 0)) {
			TRY(build_options_of(profile, frame, &build));
			TRY_ALLOC(map_put(&levels, function, 0, build.level + 1));
		}
		if (map_get(&levels, function, 0) != LEVEL_NONE + 1)
			continue;
		amount_add(&amount, &cost->amount);
		TRY(places_add(&places, analysis, cost));
	}
	if (!analysis_exceeds(analysis, amount.weight, UNOPTIMISED_PERCENT))
		return NULL;
	buffer_printf(&draft.title, "Code built without optimisation");
	draft_share(&draft, analysis, &amount, UNOPTIMISED_PERCENT);
	buffer_printf(&draft.evidence, " is in code that was compiled with -O0, or with no -O.");
	draft_places(&draft, analysis, &places, analysis->total.weight);
	buffer_printf(
		&draft.advice,
		"Build with -O2 -g (CMake: -DCMAKE_BUILD_TYPE=RelWithDebInfo) and record again "
		"before you change anything else.");
	return analysis_add(analysis, &draft);
}

struct error *find_hot_spots(struct analysis *analysis)
{
	SCOPED(spots_free) struct spots spots = { .analysis = analysis };
	size_t count = 0;

	analysis_for_each_cost(cost, analysis, &analysis->selection) {
		uint32_t frame = working_frame(analysis, cost);

		if (!frame)
			continue;

		struct ranking_row spot = spot_of(analysis, frame);

		amount_add(&spots.work, &cost->amount);
		TRY(ranking_add(&spots.ranking, spot.key, spot.subkey, frame, &cost->amount));
	}
	ranking_sort(&spots.ranking);
	interned_for_each(spot, &spots.ranking.rows) {
		if (count == MAX_HOT_SPOTS ||
		    !analysis_exceeds(analysis, spot->amount.weight, HOT_PERCENT))
			break;
		TRY(report_spot(&spots, spot));
		count++;
	}
	/* With few samples nothing stands out either, which is no sign of a flat profile. */
	if (!count && analysis_exceeds(analysis, spots.work.weight, FLAT_WORK_PERCENT) &&
	    analysis_exceeds(analysis,
			     analysis->total.weight - spots.ranking.rows.items[1].amount.weight,
			     100 - 2 * HOT_PERCENT))
		TRY(report_flat(&spots));
	return analysis->measures_work ? find_unoptimised(analysis) : NULL;
}
