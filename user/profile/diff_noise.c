// SPDX-License-Identifier: GPL-2.0-only
/*
 * Intervals for the total and the rows. A few runs say little about one row's variance, so rows
 * borrow from each other, as in Smyth's moderated t. The chance of a false alarm is split between
 * the total and the rows, and among the rows by their size.
 */
#include <math.h>

#include "profile/diff_steps.h"
#include "profile/statistics.h"

#define MIN_SAMPLES 50 /* in a run, for a row to show noise beyond that of sampling */
#define MIN_LENDERS 10
#define MAX_BORROWED_FREEDOM                                                \
	10.0 /* rows suffer a run's noise together, so they are no more use \
	      */
#define MIN_FREEDOM_FOR_SLOPE 4
#define SLOPE_SPREAD                                                                \
	0.5 /* rows feel a slow machine from not at all to twice as much as most do \
	     */

/* Parts of the chance of a false alarm. Pieces are lines, loops or instructions of functions. */
#define TOTALS_PART 0.4
#define ROWS_PART 0.5
#define PIECES_PART 0.1

#define BISECTIONS 40
#define STEPS_PER_HALVING 4
#define MAX_STEPS 256

/* One side of a row. `cost` is a run's cost divided by its scale. */
struct moments {
	double raw_sum, sum, squares;
	double with_slowness; /* the sum of the products of costs and repeats' `slowness` */
	double samples;
};

struct variances {
	double level;	 /* the cost in a typical run, over both sides */
	double samples;	 /* in such a run */
	double sampling; /* each of these is the variance of the difference of the means */
	double seen;	 /* between the runs */
	double slope;	 /* of the cost against the slowness of a run */
	double leverage; /* by which the slope's own error multiplies the variance */
};

/* What rows have in common: the variance of a cost is that of sampling, and this part of it. */
struct prior {
	double relative_variance, freedom;
};

struct critical_values {
	double chance, freedom;
	double by_step[MAX_STEPS];
};

static double repeats_of(const struct diff *diff, int side)
{
	return (double)diff->sides[side].repeat_count;
}

static double freedom_of(const struct diff *diff)
{
	return (double)(diff->repeats.count - DIFF_SIDES);
}

/* The variance of a difference of means, if that of one run is 1. */
static double spread_of_means(const struct diff *diff)
{
	return 1 / repeats_of(diff, DIFF_A) + 1 / repeats_of(diff, DIFF_B);
}

static double chance_of(const struct diff *diff, double part)
{
	return (1 - diff->request.confidence) * part;
}

static void add_run(const struct diff *diff, struct moments *moments,
		    const struct diff_repeat *repeat, const struct amount *amount, double scale)
{
	double raw = (double)amount->weight * repeat->factor, cost = raw / scale;

	moments->raw_sum += raw;
	moments->sum += cost;
	moments->squares += cost * cost;
	moments->with_slowness += cost * repeat->slowness;
	moments->samples += diff_samples_in(&diff->sides[repeat->side], amount);
}

static double deviations_of(const struct diff *diff, const struct moments *sides, int side)
{
	return fmax(sides[side].squares - pow(sides[side].sum, 2) / repeats_of(diff, side), 0);
}

/*
 * Here and below, a variance can be taken from each side's own figures or as if nothing had
 * changed. The greater holds, as each is too small where the sides have unequal numbers of runs.
 * `whole` gives the weight of a sample, and `shift` what B is divided by.
 */
static struct variances sampling_of(const struct diff *diff, const struct moments *sides,
				    const struct moments *whole, double shift)
{
	double runs = (double)diff->repeats.count, apart = 0, pooled = 0;
	struct variances row = {
		.level = (sides[DIFF_A].sum + sides[DIFF_B].sum) / runs,
		.samples = (sides[DIFF_A].samples + sides[DIFF_B].samples) / runs,
		.leverage = 1,
	};

	for_each_side(side) {
		const struct moments *own = &sides[side];
		double count = repeats_of(diff, side);
		double grain = fmax(whole[side].raw_sum / fmax(whole[side].samples, 1),
				    own->raw_sum / fmax(own->samples, 1)) /
			       (side == DIFF_B ? shift : 1);

		if (diff->sides[side].event->exact) {
			row.samples = INFINITY;
			continue;
		}
		apart += grain * own->sum / count / count;
		pooled += grain * row.level / count;
	}
	row.sampling = fmax(apart, pooled);
	return row;
}

static bool fits_slopes(const struct diff *diff)
{
	return diff->has_shift && freedom_of(diff) >= MIN_FREEDOM_FOR_SLOPE;
}

/* What is left for a row's variance. */
static double row_freedom(const struct diff *diff)
{
	return freedom_of(diff) - fits_slopes(diff);
}

/*
 * A busy machine slows code that fills the core more than code that waits for its own results.
 * So a row's cost is regressed on the slowness of the runs, within each side. The slope is drawn
 * towards 0 where the runs are too alike to show it. Returns the freedom that it used up.
 */
static double fit_slope(const struct diff *diff, const struct moments *sides, struct variances *row)
{
	double spread = 0, product = 0, squares = 0;

	for_each_side(side) {
		spread += diff->sides[side].slowness_squares;
		product += sides[side].with_slowness;
		squares += deviations_of(diff, sides, side);
	}
	if (!fits_slopes(diff) || !(spread > 0 && row->level > 0))
		return 0;

	double noise = fmax((squares - product * product / spread) / row_freedom(diff),
			    row->sampling / spread_of_means(diff));
	double evidence = spread + noise / pow(SLOPE_SPREAD * row->level, 2);

	row->slope = product / evidence;
	row->leverage = 1 + pow(log(diff->shift), 2) / evidence / spread_of_means(diff);
	return spread / evidence;
}

static void see_runs(const struct diff *diff, const struct moments *sides, double freedom,
		     struct variances *row)
{
	double pooled = 0, apart = 0;

	for_each_side(side) {
		double count = repeats_of(diff, side);
		double left = deviations_of(diff, sides, side) -
			      2 * row->slope * sides[side].with_slowness +
			      row->slope * row->slope * diff->sides[side].slowness_squares;

		pooled += left / freedom * spread_of_means(diff);
		apart += count > 1 ? left / (count - 1) / count : 0;
	}
	row->seen = fmax(fmax(pooled, apart), 0);
}

static void sum_totals(const struct diff *diff, struct moments whole[DIFF_SIDES])
{
	vector_for_each(repeat, &diff->repeats)
		add_run(diff, &whole[repeat->side], repeat, &repeat->total, 1);
}

static void set_means(const struct diff *diff, const struct moments *sides, double shift,
		      struct diff_estimate *estimate)
{
	for_each_side(side)
		estimate->mean[side] = sides[side].raw_sum / repeats_of(diff, side);
	estimate->change = estimate->mean[DIFF_B] / shift - estimate->mean[DIFF_A];
}

static void set_margin(const struct diff *diff, double margin, struct diff_estimate *estimate)
{
	const double rounding = 1e-12;
	double size = fabs(estimate->change);

	estimate->margin = margin;
	estimate->flagged = size > margin && diff_part_of_total(diff, size) >=
						     fmax(diff->request.min_change, rounding);
}

void diff_estimate_total(struct diff *diff)
{
	struct moments whole[DIFF_SIDES] = { 0 };

	sum_totals(diff, whole);
	set_means(diff, whole, 1, &diff->total);
	if (diff->in_shares) {
		diff->total.change = 0;
		return;
	}

	struct variances variances = sampling_of(diff, whole, whole, 1);
	double chance = chance_of(diff, TOTALS_PART);
	double margin = student_critical_value(chance, INFINITY) * sqrt(variances.sampling);

	if (diff_knows_run_noise(diff)) {
		see_runs(diff, whole, freedom_of(diff), &variances);
		margin = fmax(margin, student_critical_value(chance, freedom_of(diff)) *
					      sqrt(variances.seen));
	}
	set_margin(diff, margin, &diff->total);
}

static double expected_variance(const struct diff *diff, const struct variances *row,
				double relative_variance)
{
	return row->sampling + relative_variance * row->level * row->level * spread_of_means(diff);
}

static bool can_lend(const struct variances *row)
{
	return row->samples >= MIN_SAMPLES && row->seen > 0;
}

/* The wider the rows' variances scatter about their expectation, the less that is worth. */
static double borrowed_freedom(const struct diff *diff, const struct variances *rows, size_t count,
			       double relative_variance)
{
	double sum = 0, squares = 0, lenders = 0, low = 0, high = MAX_BORROWED_FREEDOM;

	for (size_t i = 0; i < count; i++) {
		if (!can_lend(&rows[i]))
			continue;

		double off =
			log(rows[i].seen / expected_variance(diff, &rows[i], relative_variance));

		sum += off;
		squares += off * off;
		lenders++;
	}

	double scatter = (squares - sum * sum / lenders) / (lenders - 1) -
			 log_variance_spread(row_freedom(diff));

	for (int i = 0; i < BISECTIONS; i++) {
		double middle = (low + high) / 2;

		*(log_variance_spread(middle) > scatter ? &low : &high) = middle;
	}
	return low;
}

/* Without a shift to take out, all rows have the same noise, and so nothing to lend. */
static struct error *fit_prior(const struct diff *diff, const struct variances *rows, size_t count,
			       struct prior *prior)
{
	SCOPED(drop_vector) VECTOR(struct weighted) excesses = { 0 };

	if (!diff->has_shift || !diff_knows_run_noise(diff))
		return NULL;

	/* The median of an estimated variance, as a part of the true one: Wilson and Hilferty. */
	double median_part = pow(1 - 2 / (9 * row_freedom(diff)), 3);

	for (size_t i = 0; i < count; i++) {
		const struct variances *row = &rows[i];

		if (!can_lend(row))
			continue;

		double excess = (row->seen / median_part - row->sampling) /
				(row->level * row->level * spread_of_means(diff));

		TRY_ALLOC(vector_push(&excesses, (struct weighted){ excess, sqrt(row->level) }));
	}
	if (excesses.count < MIN_LENDERS)
		return NULL;
	prior->relative_variance = fmax(weighted_median(excesses.items, excesses.count), 0);
	prior->freedom = borrowed_freedom(diff, rows, count, prior->relative_variance);
	return NULL;
}

/* For a row with this part of the chance, which is rounded down so that few values are needed. */
static double critical_value(struct critical_values *values, double part)
{
	int step = (int)fmin(ceil(-log2(fmin(part, 1)) * STEPS_PER_HALVING), MAX_STEPS - 1);

	if (!(values->by_step[step] > 0))
		values->by_step[step] = student_critical_value(
			values->chance * exp2(-(double)step / STEPS_PER_HALVING), values->freedom);
	return values->by_step[step];
}

/* Never less than was seen: one wild run must widen its row's interval, and not be averaged out. */
static double moderated_variance(const struct diff *diff, const struct variances *row,
				 const struct prior *prior)
{
	double expected = expected_variance(diff, row, prior->relative_variance);

	return fmax(row->seen, (prior->freedom * expected + row_freedom(diff) * row->seen) /
				       (prior->freedom + row_freedom(diff)));
}

/*
 * A shift that is within the noise is the machine's, and a row follows it by its slope. A greater
 * one may be the code's, which rows follow alike, so then the interval spans both readings.
 * Returns what that adds to the margin.
 */
static double allow_for_slope(const struct diff *diff, const struct variances *row,
			      struct diff_estimate *estimate)
{
	double following = row->slope * log(diff->shift);
	double in_doubt = fabs(diff->shift - 1) > diff->shift_margin ? following / 2 : 0;

	estimate->change -= following - in_doubt;
	return fabs(in_doubt);
}

static struct error *list_changed_functions(const struct diff *diff, struct map *changed)
{
	interned_for_each(row, &diff->functions.rows)
		TRY_ALLOC(!row->estimate.flagged ||
			  map_put_pointer(changed, (uintptr_t)row->function, 0, &row->estimate));
	return NULL;
}

/*
 * Samples drift between neighbouring lines from run to run, so a function shows a change sooner
 * than its lines do. Once it has, the question is only where, and its lines share a whole chance.
 */
static double part_of_chance(const struct diff *diff, double level,
			     const struct diff_estimate *changed_function, double part_by_level)
{
	if (!(level > 0))
		return 1;
	if (!changed_function)
		return level * part_by_level;

	const double *means = changed_function->mean;

	return level * (double)diff->repeats.count /
	       (means[DIFF_A] * repeats_of(diff, DIFF_A) +
		means[DIFF_B] / diff->shift * repeats_of(diff, DIFF_B));
}

struct error *diff_estimate_rows(const struct diff *diff, struct diff_table *table)
{
	const size_t count = table->rows.count;
	SCOPED(drop_memory)
	struct moments(*moments)[DIFF_SIDES] = calloc(count + 1, sizeof(*moments));
	SCOPED(drop_memory) struct variances *variances = calloc(count + 1, sizeof(*variances));
	struct moments whole[DIFF_SIDES] = { 0 };
	SCOPED(map_free) struct map changed = { 0 };
	struct prior prior = { 0 };
	double all_levels = 0;

	TRY_ALLOC(moments && variances);
	sum_totals(diff, whole);
	interned_for_each(cell, &table->cells) {
		const struct diff_repeat *repeat = &diff->repeats.items[cell->repeat];

		add_run(diff, &moments[cell->row][repeat->side], repeat, &cell->amount,
			repeat->scale);
	}
	for (size_t row = 1; row < count; row++) {
		variances[row] = sampling_of(diff, moments[row], whole, diff->shift);

		double freedom = freedom_of(diff) - fit_slope(diff, moments[row], &variances[row]);

		if (diff_knows_run_noise(diff))
			see_runs(diff, moments[row], freedom, &variances[row]);
		all_levels += variances[row].level;
	}
	TRY(fit_prior(diff, variances, count, &prior));

	if (table->splits_functions)
		TRY(list_changed_functions(diff, &changed));

	double rows_part = table->splits_functions ? PIECES_PART : ROWS_PART;
	struct critical_values normal = { chance_of(diff, 1), INFINITY, { 0 } };
	struct critical_values student = { normal.chance,
					   row_freedom(diff) + prior.freedom,
					   { 0 } };

	for (size_t number = 1; number < count; number++) {
		const struct variances *row = &variances[number];
		struct diff_estimate *estimate = &table->rows.items[number].estimate;
		const struct diff_estimate *function =
			map_get_pointer(&changed, (uintptr_t)table->rows.items[number].shown_as, 0);
		double part = part_of_chance(diff, row->level, function, rows_part / all_levels);
		double least = row->sampling + diff->shift_variance * row->level * row->level;
		double margin = critical_value(&normal, part) * sqrt(least);

		if (diff_knows_run_noise(diff))
			margin = fmax(margin, critical_value(&student, part) *
						      sqrt(moderated_variance(diff, row, &prior)));
		set_means(diff, moments[number], diff->shift, estimate);
		margin = margin * sqrt(row->leverage) + allow_for_slope(diff, row, estimate);
		set_margin(diff, margin, estimate);
	}
	return NULL;
}
