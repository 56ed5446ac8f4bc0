// SPDX-License-Identifier: GPL-2.0-only
/* Noise, spikes and least squares. */
#include "analysis/level_fit.h"

#include <math.h>

#include "profile/statistics.h"

#define NOISE_BLOCK ((size_t)32) /* runs share an estimate, from their block and its neighbours */
#define RELATIVE_FLOOR 1e-5
#define FEW_SAMPLES 4.0 /* up to which a count is never taken to be steadier than Poisson's */
#define SPIKE_CHANCE 0.003
#define SPIKE_WINDOW (2 * CHANGE_MIN_RUNS - 1)
#define CROWD_REACH ((size_t)6)
#define CROWD_OF_SPIKES 4
#define RUNS_TO_A_GAP 100
#define RAMP_GRID 12

/* Quantiles of the absolute difference of two standard normal values. */
#define MEDIAN_DIFFERENCE 0.9539
#define HIGH_PART 0.8
#define HIGH_DIFFERENCE 1.8124

double variance_from_differences(double *differences, size_t count)
{
	/* Most neighbours are equal in a function that is seldom sampled. */
	double deviation = quantile_of(differences, count, 0.5) / MEDIAN_DIFFERENCE
				   ?: quantile_of(differences, count, HIGH_PART) / HIGH_DIFFERENCE;

	return deviation * deviation;
}

double flickering_cost(const double *costs, size_t count)
{
	double least = costs[0] ?: INFINITY;
	size_t switches = 0;

	for (size_t run = 1; run < count; run++) {
		switches += !costs[run] != !costs[run - 1];
		least = costs[run] && costs[run] < least ? costs[run] : least;
	}
	return switches > 2 + count / RUNS_TO_A_GAP ? least : 0;
}

/*
 * A clock that ticks through a steady program gives counts far steadier than Poisson's, and some
 * events have no noise at all. So only a change of a few samples is never believed.
 */
static double least_variance(double cost, double quantum)
{
	const double rounding = quantum ? quantum / 4 * fmin(1, FEW_SAMPLES * quantum / cost) : 0;

	return rounding + RELATIVE_FLOOR * RELATIVE_FLOOR * cost;
}

/* Leaves each run's own figures in the sums that will follow it. */
static void estimate_noise(struct levels *levels)
{
	const struct cost_series *series = levels->series;
	const size_t count = series->count;
	const double flicker = flickering_cost(series->costs, count);
	double differences[3 * NOISE_BLOCK];

	for (size_t block = 0; block < count; block += NOISE_BLOCK) {
		const size_t from = block ? block - NOISE_BLOCK : 0;
		const size_t to = MIN(block + 2 * NOISE_BLOCK, count - 1);

		for (size_t run = from; run < to; run++)
			differences[run - from] =
				fabs(levels->values[run + 1] - levels->values[run]);

		const double noise = variance_from_differences(differences, to - from);

		for (size_t run = block; run < MIN(block + NOISE_BLOCK, count); run++) {
			levels->sums[run + 1].floor = least_variance(
				series->costs[run], series->quanta && series->quanta[run]
							    ? series->quanta[run]
							    : flicker);
			levels->sums[run + 1].noise = noise;
		}
	}
}

/* A running median keeps the edge of a step where it is. */
static double usual_value(const struct levels *levels, size_t run)
{
	const size_t from =
		MIN(run - MIN(run, SPIKE_WINDOW / 2), levels->series->count - SPIKE_WINDOW);
	double near[SPIKE_WINDOW];

	memcpy(near, levels->values + from, sizeof(near));
	return quantile_of(near, SPIKE_WINDOW, 0.5);
}

/* Hampel's filter. Many spikes together are a noisy spell, which must go on looking like one. */
static struct error *remove_spikes(struct levels *levels)
{
	const size_t count = levels->series->count;
	const double limit = student_critical_value(
		SPIKE_CHANCE, 2 + FREEDOM_OF_DIFFERENCE * (double)MIN(count, 3 * NOISE_BLOCK));
	SCOPED(drop_vector)
	VECTOR(struct spike {
		size_t run;
		double usual;
	})
	spikes = { 0 };

	for (size_t run = 0; run < count; run++) {
		const struct running_sums *own = &levels->sums[run + 1];
		const double usual = usual_value(levels, run);

		if (fabs(levels->values[run] - usual) > limit * sqrt(fmax(own->noise, own->floor)))
			TRY_ALLOC(vector_push(&spikes, (struct spike){ run, usual }));
	}
	for (size_t i = 0, first = 0, last = 0; i < spikes.count; i++) {
		const struct spike *spike = &spikes.items[i];

		while (spikes.items[first].run + CROWD_REACH < spike->run)
			first++;
		while (last < spikes.count && spikes.items[last].run <= spike->run + CROWD_REACH)
			last++;
		if (last - first < CROWD_OF_SPIKES)
			levels->values[spike->run] = spike->usual;
	}
	return NULL;
}

struct error *levels_prepare(struct levels *levels, const struct cost_series *series)
{
	levels->series = series;
	TRY_ALLOC(levels->values = calloc(series->count, sizeof(*levels->values)));
	TRY_ALLOC(levels->sums = calloc(series->count + 1, sizeof(*levels->sums)));
	for (size_t run = 0; run < series->count; run++)
		levels->values[run] = sqrt(series->costs[run]);
	estimate_noise(levels);
	TRY(remove_spikes(levels));
	levels->origin = levels->values[series->count / 2];
	for (size_t run = 0; run < series->count; run++) {
		const bool is_as_measured = levels->values[run] == sqrt(series->costs[run]);
		const double value = levels->values[run] -= levels->origin;
		const struct running_sums *earlier = &levels->sums[run];
		struct running_sums *sums = &levels->sums[run + 1];

		if (series->unrest && is_as_measured)
			sums->floor =
				fmax(sums->floor, series->unrest[run] * series->costs[run] / 4);
		sums->values = earlier->values + value;
		sums->moments = earlier->moments + (double)run * value;
		sums->squares = earlier->squares + value * value;
		sums->noise += earlier->noise;
		sums->floor += earlier->floor;
	}
	return NULL;
}

void levels_free(struct levels *levels)
{
	free(levels->values);
	free(levels->sums);
}

struct running_sums levels_mean(const struct levels *levels, size_t from, size_t to)
{
	const struct running_sums *low = &levels->sums[from], *high = &levels->sums[to];
	const double each = 1 / (double)(to - from);

	return (struct running_sums){ .values = (high->values - low->values) * each,
				      .squares = (high->squares - low->squares) * each,
				      .noise = (high->noise - low->noise) * each,
				      .floor = (high->floor - low->floor) * each };
}

double levels_scatter(const struct levels *levels, size_t from, size_t to)
{
	const double sum = levels->sums[to].values - levels->sums[from].values;

	return fmax(0, levels->sums[to].squares - levels->sums[from].squares -
			       sum * sum / (double)(to - from));
}

/* A regression on ramp_part(). */
struct level_fit levels_fit(const struct levels *levels, size_t from, size_t to, struct ramp ramp)
{
	const struct running_sums *start = &levels->sums[ramp.start],
				  *end = &levels->sums[ramp.end];
	const double count = (double)(to - from), length = (double)(ramp.end - ramp.start);
	const double arrived = (double)(to - ramp.end), parts = arrived + length / 2;
	const double mean = (levels->sums[to].values - levels->sums[from].values) / count;
	const double on_ramp = end->moments - start->moments -
			       ((double)ramp.start - 1) * (end->values - start->values);
	const double product =
		levels->sums[to].values - end->values + on_ramp / (length + 1) - parts * mean;
	struct level_fit fit;

	fit.leverage =
		arrived + length * (2 * length + 1) / (6 * (length + 1)) - parts * parts / count;
	fit.rise = product / fit.leverage;
	fit.before = mean - fit.rise * parts / count;
	fit.squares = fmax(0, levels_scatter(levels, from, to) - fit.rise * product);
	return fit;
}

struct ramp levels_best_step(const struct levels *levels, size_t from, size_t to)
{
	const double mean = levels_mean(levels, from, to).values;
	size_t best = from + CHANGE_MIN_RUNS;
	double most = 0;

	for (size_t at = best; at + CHANGE_MIN_RUNS <= to; at++) {
		const double before = (double)(at - from);
		const double excess =
			levels->sums[at].values - levels->sums[from].values - before * mean;
		const double gain = excess * excess / (before * (double)(to - at));

		if (gain > most) {
			most = gain;
			best = at;
		}
	}
	return (struct ramp){ best, best };
}

struct ramp_search {
	const struct levels *levels;
	size_t from, to;
	struct ramp best;
	double squares;
};

/* Places that wrapped around below zero are out of bounds like any others. */
static void try_ramp(struct ramp_search *search, size_t start, size_t end)
{
	const struct ramp ramp = { start, end };

	if (start < search->from + CHANGE_MIN_RUNS || start > end ||
	    end > search->to - CHANGE_MIN_RUNS)
		return;

	const double squares = levels_fit(search->levels, search->from, search->to, ramp).squares;

	if (squares < search->squares) {
		search->squares = squares;
		search->best = ramp;
	}
}

/* From the best of a coarse grid, both ends move in ever smaller strides. */
struct ramp levels_best_ramp(const struct levels *levels, size_t from, size_t to)
{
	const size_t first = from + CHANGE_MIN_RUNS, span = to - CHANGE_MIN_RUNS - first;
	const size_t step = levels_best_step(levels, from, to).start;
	struct ramp_search search = { levels, from, to, { step, step }, INFINITY };

	for (size_t reach = 0; reach <= span; reach = 2 * reach + 1)
		try_ramp(&search, step - reach, step + reach);
	for (size_t start = 0; start < RAMP_GRID; start++)
		for (size_t end = start + 1; end <= RAMP_GRID; end++)
			try_ramp(&search, first + span * start / RAMP_GRID,
				 first + span * end / RAMP_GRID);
	for (size_t stride = span / RAMP_GRID + 1, moves = 0; stride;) {
		const struct ramp was = search.best;

		for (size_t start = 0; start < 3; start++)
			for (size_t end = 0; end < 3; end++)
				try_ramp(&search, was.start + start * stride - stride,
					 was.end + end * stride - stride);
		if ((was.start == search.best.start && was.end == search.best.end) ||
		    ++moves % RAMP_GRID == 0)
			stride /= 2;
	}
	return search.best;
}
