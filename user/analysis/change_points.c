// SPDX-License-Identifier: GPL-2.0-only
/*
 * Windows of all sizes propose steps generously. Each is then tested against the runs that lie
 * between its neighbours, and the weakest go, until all that are left pass.
 */
#include "analysis/change_points.h"

#include <float.h>
#include <math.h>

#include "analysis/level_fit.h"
#include "profile/statistics.h"

#define ROOM ((size_t)2 * CHANGE_MIN_RUNS) /* that a change needs */
#define PROPOSAL_DEVIATIONS 3.0
#define PLACES_IN_WINDOW 8
#define CAREFUL_SWEEPS 16 /* which drop only the weakest of neighbours */
#define ROUNDS 4
#define BORROWED_FREEDOM 8.0 /* at most, from runs beyond a change's neighbours */
#define SIDE_FREEDOM 4.0     /* that a side's variance borrows from both sides' */
#define MAX_CORRELATION 0.9
#define SURE_CORRELATION 1.5 /* in standard errors */
#define MIN_COMMITS 8	     /* to tell the noise between commits */
#define SURE_COMMIT_NOISE 2.0
#define WITHIN_COMMIT_ODDS 0.001
#define CREDIBILITY 0.95
#define LONGEST_STEP 4 /* a ramp over more runs is a drift */

/* What a fit must gain to be preferred, in variances. */
#define RAMP_PRICE 12.0
#define SECOND_CHANGE_PRICE 4.0

struct candidate {
	struct ramp ramp;
	double chance;
};

struct search {
	struct levels levels;
	size_t count;
	double chance;
	VECTOR(struct candidate) found;
	VECTOR(struct candidate) next;

	/* Means of runs that resemble their neighbours vary more than their number suggests. */
	double inflation;
	double commit_variance, commit_freedom;
};

struct window {
	size_t from, to;
};

struct noise {
	double variance, freedom;
};

static void search_free(struct search *search)
{
	levels_free(&search->levels);
	vector_free(&search->found);
	vector_free(&search->next);
}

/* From the change before `first` to the one after `last`. */
static struct window window_around(const struct search *search, size_t first, size_t last)
{
	const struct candidate *found = search->found.items;

	return (struct window){ first ? found[first - 1].ramp.end : 0,
				last + 1 < search->found.count ? found[last + 1].ramp.start
							       : search->count };
}

static struct level_fit fit_in(const struct search *search, struct window window, struct ramp ramp)
{
	return levels_fit(&search->levels, window.from, window.to, ramp);
}

static bool begins_commit(const struct search *search, size_t run)
{
	return !search->levels.series->begins_commit || search->levels.series->begins_commit[run];
}

static struct noise noise_of(const struct search *search, struct window window, double squares)
{
	const struct running_sums mean = levels_mean(&search->levels, window.from, window.to);
	const size_t runs = window.to - window.from;
	const double borrowed =
		fmin(BORROWED_FREEDOM, FREEDOM_OF_DIFFERENCE * (double)(search->count - runs));
	const double freedom = (double)runs - 2 + borrowed;
	struct noise noise = { search->inflation * (squares + borrowed * mean.noise) / freedom,
			       fmax(freedom / search->inflation, fmin(freedom, SIDE_FREEDOM)) };

	if (search->commit_variance > noise.variance)
		noise = (struct noise){ search->commit_variance,
					fmin(freedom, search->commit_freedom) };
	noise.variance = fmax(noise.variance, mean.floor + DBL_MIN);
	return noise;
}

/* Of one side's mean. That side may be the noisier. */
static double side_variance(const struct search *search, size_t from, size_t to, double both)
{
	const double runs = (double)(to - from);
	const double own = search->inflation * levels_scatter(&search->levels, from, to);

	return fmax(fmax(both, levels_mean(&search->levels, from, to).floor),
		    (own + SIDE_FREEDOM * both) / (runs - 1 + SIDE_FREEDOM)) /
	       runs;
}

static double chance_of(const struct search *search, struct window window, struct ramp ramp)
{
	const struct level_fit fit = fit_in(search, window, ramp);
	const struct noise noise = noise_of(search, window, fit.squares);
	double variance = noise.variance / fit.leverage;

	if (ramp.start == ramp.end)
		variance = side_variance(search, window.from, ramp.start, noise.variance) +
			   side_variance(search, ramp.end, window.to, noise.variance);
	return student_chance_beyond(fabs(fit.rise) / sqrt(variance), noise.freedom);
}

/* Builds differ by their layout, so runs of one commit may agree far better than commits do. */
static struct error *estimate_commit_noise(struct search *search)
{
	SCOPED(drop_vector) VECTOR(double) differences = { 0 };
	double earlier_mean = 0, earlier_runs = 0;

	for (size_t from = 0, to = 1; to <= search->count; to++) {
		if (to < search->count && !begins_commit(search, to))
			continue;

		const double mean = levels_mean(&search->levels, from, to).values;
		const double runs = (double)(to - from);

		if (from)
			TRY_ALLOC(vector_push(&differences,
					      fabs(mean - earlier_mean) *
						      sqrt(2 / (1 / runs + 1 / earlier_runs))));
		earlier_mean = mean;
		earlier_runs = runs;
		from = to;
	}
	if (differences.count + 1 < MIN_COMMITS || differences.count + 1 == search->count)
		return NULL;

	const double variance = variance_from_differences(differences.items, differences.count);

	if (variance > SURE_COMMIT_NOISE * levels_mean(&search->levels, 0, search->count).noise) {
		search->commit_variance = variance;
		search->commit_freedom = 2 + FREEDOM_OF_DIFFERENCE * (double)differences.count;
	}
	return NULL;
}

static struct window window_at(const struct search *search, size_t at, size_t reach)
{
	return (struct window){ at - MIN(at, reach), MIN(at + reach, search->count) };
}

static double deviations_at(const struct search *search, size_t at, size_t reach)
{
	const struct window window = window_at(search, at, reach);
	const struct running_sums before = levels_mean(&search->levels, window.from, at);
	const struct running_sums after = levels_mean(&search->levels, at, window.to);

	return (after.values - before.values) /
	       sqrt(fmax(before.noise, before.floor) / (double)(at - window.from) +
		    fmax(after.noise, after.floor) / (double)(window.to - at) + DBL_MIN);
}

/* Marks one place for each stretch in which windows of this reach differ. */
static void propose_with_reach(const struct search *search, size_t reach, double *strengths)
{
	const size_t stride = MAX(reach / PLACES_IN_WINDOW, 1),
		     last = search->count - CHANGE_MIN_RUNS;
	double peak = 0;
	size_t peak_at = 0;

	for (size_t at = CHANGE_MIN_RUNS; at <= last + stride; at += stride) {
		const double deviations = at <= last ? deviations_at(search, at, reach) : 0;

		if (peak && deviations * copysign(1, peak) < PROPOSAL_DEVIATIONS) {
			const struct window window = window_at(search, peak_at, reach);

			peak_at = levels_best_step(&search->levels, window.from, window.to).start;
			strengths[peak_at] = fmax(strengths[peak_at], fabs(peak));
			peak = 0;
		}
		if (fabs(deviations) > fmax(PROPOSAL_DEVIATIONS, fabs(peak))) {
			peak = deviations;
			peak_at = at;
		}
	}
}

static struct error *propose(struct search *search)
{
	SCOPED(drop_memory) double *strengths = calloc(search->count, sizeof(*strengths));
	size_t latest = 0;

	TRY_ALLOC(strengths);
	for (size_t reach = CHANGE_MIN_RUNS; reach < search->count; reach *= 2)
		propose_with_reach(search, reach, strengths);
	for (size_t at = 0; at < search->count; at++) {
		const bool is_too_close = latest && at < latest + CHANGE_MIN_RUNS;

		if (strengths[at] <= (is_too_close ? strengths[latest] : 0))
			continue;
		search->found.count -= is_too_close;
		TRY_ALLOC(vector_push(&search->found, (struct candidate){ .ramp = { at, at } }));
		latest = at;
	}
	return NULL;
}

/* A step, unless a ramp fits clearly better. */
static struct ramp best_shape(const struct search *search, struct window window)
{
	const struct ramp step = levels_best_step(&search->levels, window.from, window.to);
	const struct ramp ramp = levels_best_ramp(&search->levels, window.from, window.to);
	const double squares = fit_in(search, window, ramp).squares;
	const double gain = fit_in(search, window, step).squares - squares;

	return gain > RAMP_PRICE * noise_of(search, window, squares).variance ? ramp : step;
}

static void drop_weak(struct search *search)
{
	struct candidate *found = search->found.items;

	for (size_t sweep = 0, kept;; sweep++) {
		bool dropped_last = false;

		for (size_t i = 0; i < search->found.count; i++)
			found[i].ramp = best_shape(search, window_around(search, i, i));
		for (size_t i = 0; i < search->found.count; i++)
			found[i].chance =
				chance_of(search, window_around(search, i, i), found[i].ramp);
		kept = 0;
		for (size_t i = 0; i < search->found.count; i++) {
			dropped_last = !dropped_last && found[i].chance > search->chance &&
				       (sweep >= CAREFUL_SWEEPS || i + 1 == search->found.count ||
					found[i].chance >= found[i + 1].chance);
			if (!dropped_last)
				found[kept++] = found[i];
		}
		if (kept == search->found.count)
			return;
		search->found.count = kept;
	}
}

/* Whether one change explains as much as this one and the next. If so, it replaces the next. */
static bool join_with_next(struct search *search, size_t i)
{
	struct candidate *first = &search->found.items[i], *second = first + 1;
	const struct window both = window_around(search, i, i + 1);
	const struct level_fit one = fit_in(search, window_around(search, i, i), first->ramp);
	const struct level_fit other =
		fit_in(search, window_around(search, i + 1, i + 1), second->ramp);

	if (one.rise * other.rise < 0)
		return false;

	const double apart = one.squares + other.squares -
			     levels_scatter(&search->levels, first->ramp.end, second->ramp.start);
	const struct ramp joined = best_shape(search, both);

	if (fit_in(search, both, joined).squares >
	    apart + SECOND_CHANGE_PRICE * noise_of(search, both, fmax(apart, 0)).variance)
		return false;
	second->ramp = joined;
	return true;
}

/* Steps make stairs of a drift. Pairs join in each sweep, so that long stairs take few. */
static void join_stairs(struct search *search)
{
	struct candidate *found = search->found.items;

	for (size_t sweep = 0; sweep < CAREFUL_SWEEPS; sweep++) {
		size_t kept = 0;

		for (size_t i = 0; i < search->found.count; i++) {
			if (i + 1 < search->found.count && join_with_next(search, i))
				i++;
			found[kept++] = found[i];
		}
		if (kept == search->found.count)
			return;
		search->found.count = kept;
	}
}

/* Looks once more at each stretch that has no change. */
static struct error *split_stretches(struct search *search)
{
	search->next.count = 0;
	for (size_t i = 0; i <= search->found.count; i++) {
		const bool is_last = i == search->found.count;
		const struct window window = { i ? search->found.items[i - 1].ramp.end : 0,
					       is_last ? search->count
						       : search->found.items[i].ramp.start };

		if (window.to - window.from >= ROOM) {
			const struct ramp ramp = best_shape(search, window);

			if (chance_of(search, window, ramp) <= search->chance)
				TRY_ALLOC(vector_push(&search->next,
						      (struct candidate){ .ramp = ramp }));
		}
		if (!is_last)
			TRY_ALLOC(vector_push(&search->next, search->found.items[i]));
	}
	search->found.count = 0;
	vector_for_each(candidate, &search->next)
		TRY_ALLOC(vector_push(&search->found, *candidate));
	return NULL;
}

/* As for autoregressive noise. */
static double inflation_of(double correlation)
{
	correlation = fmin(correlation, MAX_CORRELATION);
	return (1 + correlation) / (1 - correlation);
}

/* From what the changes leave. Returns whether it grew. */
static bool estimate_inflation(struct search *search)
{
	double squares = 0, products = 0, earlier = 0, floor;
	size_t run = 0;

	for (size_t i = 0; i < search->found.count; i++) {
		const struct window window = window_around(search, i, i);
		const struct ramp ramp = search->found.items[i].ramp;
		const struct level_fit fit = fit_in(search, window, ramp);

		for (; run < window.to; run++) {
			const double left = search->levels.values[run] - fit.before -
					    fit.rise * ramp_part(ramp, run);

			squares += left * left;
			products += left * earlier;
			earlier = left;
		}
	}
	floor = search->levels.sums[search->count].floor + DBL_MIN;

	/* Each fitted level takes some of the correlation away. */
	const double correlation = products / fmax(squares, floor) +
				   (double)(search->found.count + 1) / (double)search->count;
	const double inflation = inflation_of(correlation);

	if (correlation * sqrt((double)search->count) < SURE_CORRELATION ||
	    inflation <= search->inflation)
		return false;
	search->inflation = inflation;
	return true;
}

static double log_odds_of_place(const struct search *search, struct window window, size_t at,
				double variance)
{
	return (begins_commit(search, at) ? 0 : log(WITHIN_COMMIT_ODDS)) -
	       fit_in(search, window, (struct ramp){ at, at }).squares / (2 * variance);
}

/* The median of the place's posterior is nearer the truth than its peak. */
static void locate_step(const struct search *search, struct window window, double variance,
			struct change_point *point)
{
	const size_t first = window.from + CHANGE_MIN_RUNS, last = window.to - CHANGE_MIN_RUNS;
	double peak = -INFINITY, whole = 0, below = 0;

	for (size_t at = first; at <= last; at++)
		peak = fmax(peak, log_odds_of_place(search, window, at, variance));
	for (size_t at = first; at <= last; at++)
		whole += exp(log_odds_of_place(search, window, at, variance) - peak);
	for (size_t at = first; at <= last; at++) {
		if (below <= (1 - CREDIBILITY) / 2)
			point->earliest = at;
		if (below < 0.5)
			point->at = at;
		if (below < (1 + CREDIBILITY) / 2)
			point->latest = at;
		below += exp(log_odds_of_place(search, window, at, variance) - peak) / whole;
	}
}

static double mean_cost(const struct levels *levels, size_t from, size_t to)
{
	double sum = 0;

	for (size_t run = from; run < to; run++)
		sum += (levels->values[run] + levels->origin) *
		       (levels->values[run] + levels->origin);
	return sum / (double)(to - from);
}

/* Of a cost, from the variance of its root. */
static double cost_error(double cost, double variance)
{
	return 2 * sqrt(cost * variance) + variance;
}

static struct change_point describe(const struct search *search, size_t i)
{
	const struct levels *levels = &search->levels;
	const struct window window = window_around(search, i, i);
	const struct ramp ramp = search->found.items[i].ramp;
	const struct level_fit fit = fit_in(search, window, ramp);
	const double variance = noise_of(search, window, fit.squares).variance;
	struct change_point point = { .at = (ramp.start + ramp.end) / 2,
				      .earliest = ramp.start,
				      .latest = ramp.end,
				      .from = window.from,
				      .to = window.to,
				      .is_gradual = ramp.end - ramp.start > LONGEST_STEP };

	if (point.is_gradual) {
		point.before = pow(fmax(0, levels->origin + fit.before), 2);
		point.after = pow(fmax(0, levels->origin + fit.before + fit.rise), 2);
		point.before_error = cost_error(point.before, variance / fit.leverage / 2);
		point.after_error = cost_error(point.after, variance / fit.leverage / 2);
		return point;
	}
	if (ramp.start == ramp.end)
		locate_step(search, window, variance, &point);
	point.before = mean_cost(levels, window.from, ramp.start);
	point.after = mean_cost(levels, ramp.end, window.to);
	point.before_error =
		cost_error(point.before, side_variance(search, window.from, ramp.start, variance));
	point.after_error =
		cost_error(point.after, side_variance(search, ramp.end, window.to, variance));
	return point;
}

/* The latest runs as they were measured, since what is a spike now may be a step's beginning. */
static struct change_point find_unconfirmed(const struct search *search)
{
	const struct levels *levels = &search->levels;
	const struct window usual = {
		search->found.count ? search->found.items[search->found.count - 1].ramp.end : 0,
		search->count - (CHANGE_MIN_RUNS - 1)
	};
	struct change_point point = { .from = usual.from, .to = search->count };
	double sum = 0, direction = 0;

	if (usual.to <= usual.from + CHANGE_MIN_RUNS)
		return point;

	const struct noise noise =
		noise_of(search, usual, levels_scatter(levels, usual.from, usual.to));
	const double runs = (double)(usual.to - usual.from);
	const double level = levels->origin + levels_mean(levels, usual.from, usual.to).values;

	for (size_t run = search->count; run-- > usual.to;) {
		const double off = sqrt(levels->series->costs[run]) - level;
		const double unrest = levels->series->unrest ? levels->series->unrest[run] : 0;

		if (off * direction < 0 ||
		    student_chance_beyond(fabs(off) / sqrt(noise.variance * (1 + 1 / runs) +
							   unrest * level * level / 4),
					  noise.freedom) > search->chance)
			break;
		direction = off;
		sum += levels->series->costs[run];
		point.at = point.earliest = point.latest = run;
	}
	point.before = mean_cost(levels, usual.from, usual.to);
	point.after = sum / (double)(search->count - point.at);
	point.before_error = cost_error(point.before, noise.variance / runs);
	point.after_error = cost_error(point.after, noise.variance);
	return point;
}

struct error *change_points_find(const struct cost_series *series, double chance,
				 struct change_points *found)
{
	SCOPED(search_free)
	struct search search = { .count = series->count,
				 .chance = chance,
				 .inflation = inflation_of(series->correlation) };

	found->items.count = 0;
	found->unconfirmed = (struct change_point){ 0 };
	if (series->count < ROOM)
		return NULL;
	TRY(levels_prepare(&search.levels, series));
	TRY(estimate_commit_noise(&search));
	TRY(propose(&search));
	drop_weak(&search);
	TRY(split_stretches(&search));
	for (int round = 0; round < ROUNDS && search.found.count; round++) {
		join_stairs(&search);
		drop_weak(&search);
		if (!search.found.count || round + 1 == ROUNDS || !estimate_inflation(&search))
			break;
	}
	for (size_t i = 0; i < search.found.count; i++)
		TRY_ALLOC(vector_push(&found->items, describe(&search, i)));
	found->unconfirmed = find_unconfirmed(&search);
	return NULL;
}

void change_points_free(struct change_points *found)
{
	vector_free(&found->items);
}
