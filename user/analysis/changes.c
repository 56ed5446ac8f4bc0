// SPDX-License-Identifier: GPL-2.0-only
/* Tests each series of a history: what all functions share, the rows beyond that, and the rest. */
#include "analysis/change_steps.h"
#include "analysis/level_fit.h"

/* Parts of the chance of a false flag. Functions have what is left. */
#define RUN_WIDE_CHANCE 0.1
#define TOTAL_CHANCE 0.1
#define REGIONS_CHANCE 0.1

#define NOISIER 1.5 /* a ratio of variances that is more than luck */
#define ABSENT 0.01 /* of the other side's cost */
#define MANY_FLICKERING 8

struct survey {
	const struct history *history;
	const struct change_limits *limits;
	struct changes *changes;
	double *shares; /* by row: its mean part of the total */
	double chance;	/* of a false flag at one place, over all series */
	double correlation;
	struct change_points found;

	/* By run. */
	double *scales;
	double *steady_scales; /* without their noise */
	double *unrest;
	double *run_quanta; /* the history's, or guessed */
	double *rest;	    /* of the total, without the functions that changed */
	double *costs, *quanta, *scratch;
};

static void survey_free(struct survey *survey)
{
	change_points_free(&survey->found);
	free(survey->shares);
	free(survey->scales);
}

static bool allocate(struct survey *survey)
{
	double **const arrays[] = { &survey->scales,  &survey->steady_scales, &survey->unrest,
				    &survey->rest,    &survey->costs,	      &survey->quanta,
				    &survey->scratch, &survey->run_quanta };
	const size_t runs = survey->history->run_count;
	double *memory = calloc(runs * ARRAY_SIZE(arrays), sizeof(*memory));

	if (!memory)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(arrays); i++)
		*arrays[i] = memory + i * runs;
	memcpy(survey->rest, survey->history->totals, runs * sizeof(*memory));
	survey->shares = calloc(survey->history->row_count + 1, sizeof(*memory));
	return survey->shares;
}

/* Rows that are never large enough for a flag keep a share of 0, and are not tested. */
static void measure_shares(struct survey *survey)
{
	const struct history *history = survey->history;

	for (size_t row = 0; row < history->row_count; row++) {
		size_t large = 0;
		double sum = 0;

		for (size_t run = 0; run < history->run_count; run++) {
			const double cost = history->rows[row].costs[run],
				     total = history->totals[run];

			sum += total ? cost / total : 0;
			large += cost > survey->limits->min_change * total;
		}
		survey->shares[row] = large ? sum / (double)history->run_count : 0;
	}
}

static double noise_beside(const struct survey *survey, const double *costs, const double *scales)
{
	const size_t runs = survey->history->run_count;

	for (size_t run = 1; run < runs; run++)
		survey->scratch[run - 1] = fabs(sqrt(costs[run] / scales[run]) -
						sqrt(costs[run - 1] / scales[run - 1]));
	return variance_from_differences(survey->scratch, runs - 1);
}

/* A function may be steadier than the others that tell the runs' scales. */
static struct error *search_beyond_scales(struct survey *survey, const double *costs, double chance)
{
	const struct history *history = survey->history;
	const double *scales = survey->scales;

	if (noise_beside(survey, costs, scales) >
	    NOISIER * noise_beside(survey, costs, survey->steady_scales))
		scales = survey->steady_scales;
	for (size_t run = 0; run < history->run_count; run++) {
		survey->costs[run] = costs[run] / scales[run];
		survey->quanta[run] = history->quanta[run] / scales[run];
	}
	return change_points_find(&(struct cost_series){ history->run_count, survey->costs,
							 survey->quanta, history->begins_commit,
							 survey->unrest, survey->correlation },
				  chance, &survey->found);
}

static struct change change_at(const struct survey *survey, enum change_scope scope,
			       const struct history_row *row, const struct change_point *point)
{
	return (struct change){
		.scope = scope,
		.row = row,
		.fate = point == &survey->found.unconfirmed ? CHANGE_UNCONFIRMED : CHANGE_LASTS,
		.point = *point,
		.total = level_before(survey->history->totals, survey->scales, point),
		.appears = row && point->before <= ABSENT * point->after,
		.vanishes = row && point->after <= ABSENT * point->before,
	};
}

static bool is_part_of_drift(const struct change *change, const struct change *drift)
{
	const double runs = (double)(drift->point.latest - drift->point.earliest);

	return drift->point.is_gradual &&
	       (change->point.is_gradual ||
		change_size(change) / change_size(drift) * runs < 2 * NEARBY_RUNS);
}

/* Steps that are each too small add up to a drift, and so do the pieces of a bent one. */
static bool continues_drift(const struct survey *survey, const struct change *earlier,
			    const struct change *later)
{
	if (change_size(earlier) * change_size(later) < 0)
		return false;
	if (later->point.earliest < earlier->point.latest + 2 * NEARBY_RUNS &&
	    (is_part_of_drift(later, earlier) || is_part_of_drift(earlier, later)))
		return true;
	return !change_matters(later, survey->limits) &&
	       (earlier->point.is_gradual || !change_matters(earlier, survey->limits));
}

static struct error *keep_found(struct survey *survey, enum change_scope scope,
				const struct history_row *row)
{
	struct changes *changes = survey->changes;
	struct change *earlier = NULL;

	vector_for_each(point, &survey->found.items) {
		const struct change change = change_at(survey, scope, row, point);

		if (earlier && continues_drift(survey, earlier, &change)) {
			earlier->point.after = point->after;
			earlier->point.after_error = change.point.after_error;
			earlier->point.latest = point->latest;
			earlier->point.at = (earlier->point.earliest + point->latest) / 2;
			earlier->point.to = point->to;
			earlier->point.is_gradual = true;
			continue;
		}
		TRY_ALLOC(vector_push(&changes->items, change));
		earlier = &changes->items.items[changes->items.count - 1];
	}
	if (survey->found.unconfirmed.at)
		TRY_ALLOC(vector_push(&changes->items,
				      change_at(survey, scope, row, &survey->found.unconfirmed)));
	return NULL;
}

/* The changes' own levels, run by run. */
static void draw_steady_scales(struct survey *survey)
{
	const size_t runs = survey->history->run_count;
	double level = 0;
	size_t run = 0;

	for (size_t i = 0; i < runs; i++)
		level += survey->scales[i] / (double)runs;
	vector_for_each(point, &survey->found.items) {
		const struct ramp ramp = { point->is_gradual ? point->earliest : point->at,
					   point->is_gradual ? point->latest : point->at };

		for (; run < ramp.end; run++)
			survey->steady_scales[run] =
				point->before +
				(point->after - point->before) * ramp_part(ramp, run);
		level = point->after;
	}
	for (; run < runs; run++)
		survey->steady_scales[run] = level;
}

/* Many light functions outvote the heavy ones. Their change is then their own, and no scale. */
static struct error *dismiss_minorities(struct survey *survey)
{
	struct change_points *found = &survey->found;
	size_t kept = 0, run = 0;
	double factor = 1;
	bool is_run_wide;

	memcpy(survey->costs, survey->scales, survey->history->run_count * sizeof(double));
	vector_for_each(point, &found->items) {
		const size_t end = point->is_gradual ? point->latest : point->at;

		TRY(run_scales_confirm(survey->history, survey->costs, point, &is_run_wide));
		for (; run < end; run++) {
			const double own =
				is_run_wide ? 1 : point->before / survey->steady_scales[run];

			survey->scales[run] *= factor * own;
			survey->steady_scales[run] *= factor * own;
		}
		if (is_run_wide)
			found->items.items[kept++] = *point;
		else
			factor *= point->before / point->after;
	}
	found->items.count = kept;
	for (; run < survey->history->run_count; run++) {
		survey->scales[run] *= factor;
		survey->steady_scales[run] *= factor;
	}
	if (!found->unconfirmed.at)
		return NULL;
	for (run = found->unconfirmed.at; run < survey->history->run_count; run++)
		survey->steady_scales[run] = survey->scales[run];
	return NULL;
}

static struct error *survey_run_wide(struct survey *survey)
{
	const struct history *history = survey->history;
	struct run_scales common = { .scales = survey->scales, .unrest = survey->unrest };

	TRY(run_scales_find(history, survey->shares, &common));
	survey->correlation = common.correlation;
	if (common.is_known)
		TRY(change_points_find(&(struct cost_series){ history->run_count, survey->scales,
							      NULL, history->begins_commit, NULL,
							      common.correlation },
				       RUN_WIDE_CHANCE * survey->chance, &survey->found));
	draw_steady_scales(survey);
	TRY(dismiss_minorities(survey));
	return keep_found(survey, SCOPE_RUN_WIDE, NULL);
}

static void take_from_rest(struct survey *survey, const struct history_row *row,
			   size_t first_change)
{
	bool matters = false;

	for (size_t i = first_change; i < survey->changes->items.count; i++)
		matters |= change_matters(&survey->changes->items.items[i], survey->limits);
	for (size_t run = 0; matters && run < survey->history->run_count; run++)
		survey->rest[run] = fmax(0, survey->rest[run] - row->costs[run]);
}

/* Half of the chance is split evenly and half by cost: a weighted Bonferroni correction. */
static struct error *survey_rows(struct survey *survey, enum change_scope scope, double chance)
{
	const struct history *history = survey->history;
	const double *shares = survey->shares;
	double count = 0, whole = 0;

	for (size_t row = 0; row < history->row_count; row++) {
		if (history->rows[row].scope == scope && shares[row]) {
			count++;
			whole += shares[row];
		}
	}
	for (size_t row = 0; row < history->row_count; row++) {
		const size_t first_change = survey->changes->items.count;

		if (history->rows[row].scope != scope || !shares[row])
			continue;
		TRY(search_beyond_scales(survey, history->rows[row].costs,
					 chance * (1 / count + shares[row] / whole) / 2));
		TRY(keep_found(survey, scope, &history->rows[row]));
		if (scope == SCOPE_FUNCTION)
			take_from_rest(survey, &history->rows[row], first_change);
	}
	return NULL;
}

static int by_place(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	return COMPARE(a->point.at, b->point.at) ?: COMPARE(b->scope, a->scope) ?:
	       COMPARE(fabs(change_size(a)), fabs(change_size(b))) ?:
	       COMPARE((uintptr_t)a->row, (uintptr_t)b->row);
}

/* Drops what is too small, and gives the rest the costs that were measured before them. */
static void finish(struct survey *survey)
{
	struct changes *changes = survey->changes;
	size_t kept = 0;

	vector_for_each(change, &changes->items) {
		struct change_point *point = &change->point;
		const double scale = level_before(survey->steady_scales, NULL, point);
		double factor = scale;

		if (!change_matters(change, survey->limits))
			continue;
		if (change->scope == SCOPE_TOTAL) {
			point->after = change->total + change_size(change);
			point->before = change->total;
		}
		change->total *= scale;
		if (change->scope == SCOPE_RUN_WIDE)
			factor = change->total / point->before;
		point->before = fmax(0, factor * point->before);
		point->after = fmax(0, factor * point->after);
		point->before_error *= factor;
		point->after_error *= factor;
		changes->items.items[kept++] = *change;
	}
	changes->items.count = kept;
}

/*
 * Sums without counts are still of samples if many functions come and go, and the least cost then
 * tells one sample's. A short history cannot tell that from any one function. 0 if it is unknown.
 */
static double guess_quantum(const struct history *history)
{
	double least = INFINITY;
	size_t flickering = 0;

	for (size_t row = 0; row < history->row_count; row++) {
		const double *costs = history->rows[row].costs;

		if (history->rows[row].scope != SCOPE_FUNCTION)
			continue;
		flickering += flickering_cost(costs, history->run_count) > 0;
		for (size_t run = 0; run < history->run_count; run++)
			least = costs[run] && costs[run] < least ? costs[run] : least;
	}
	return flickering >= MANY_FLICKERING ? least : 0;
}

static void complete_quanta(const struct history *history, double *quanta)
{
	double guess = NAN;

	for (size_t run = 0; run < history->run_count; run++) {
		quanta[run] = history->quanta ? history->quanta[run] : 0;
		if (!quanta[run] && isnan(guess))
			guess = guess_quantum(history);
		quanta[run] = quanta[run] ?: guess;
	}
}

struct error *changes_find(const struct history *history, const struct change_limits *limits,
			   struct changes *changes)
{
	struct history counted = *history;
	SCOPED(survey_free)
	struct survey survey = {
		.history = &counted,
		.limits = limits,
		.changes = changes,
	};

	if (history->run_count < CHANGES_MIN_RUNS)
		return NULL;
	survey.chance = (1 - limits->confidence) / (double)MIN(history->run_count, CHANGES_SPAN);
	TRY_ALLOC(allocate(&survey));
	complete_quanta(history, survey.run_quanta);
	counted.quanta = survey.run_quanta;
	measure_shares(&survey);
	TRY(survey_run_wide(&survey));
	TRY(survey_rows(&survey, SCOPE_FUNCTION,
			(1 - RUN_WIDE_CHANCE - TOTAL_CHANCE - REGIONS_CHANCE) * survey.chance));
	TRY(survey_rows(&survey, SCOPE_REGION, REGIONS_CHANCE * survey.chance));
	TRY(search_beyond_scales(&survey, survey.rest, TOTAL_CHANCE * survey.chance));
	TRY(keep_found(&survey, SCOPE_TOTAL, NULL));
	vector_sort(&changes->items, by_place);
	TRY(changes_settle_places(history, survey.scales, limits, changes));
	TRY(changes_settle_returns(limits, changes));
	finish(&survey);
	return NULL;
}

void changes_free(struct changes *changes)
{
	vector_free(&changes->items);
}
