// SPDX-License-Identifier: GPL-2.0-only
/*
 * How slow each run was in the typical function. Every function that has enough samples votes, and
 * a heavy one has no more votes than a middling one, so that a change in one place moves nothing.
 */
#include <math.h>

#include "profile/diff_steps.h"
#include "profile/statistics.h"

#define MIN_SAMPLES 20	      /* of a voter, in a run of either side */
#define MIN_EXACT_SHARE 1e-4  /* the same where there are no samples */
#define FUNCTION_NOISE 0.0025 /* the relative variance beyond which samples add no more weight */
#define MIN_WEIGHT 2000	      /* of all voters: six heavy ones, or a hundred of the lightest */
#define MAD_TO_SIGMA 1.4826
#define OUTLIER 4.685 /* in sigmas: Tukey's biweight */
#define REFINEMENTS 4

struct voter {
	double typical; /* its share of a run */
	double weight;	/* 0 if it has no vote */
};

struct ballots {
	VECTOR(struct weighted) votes;
};

static struct voter voter_of(const struct diff *diff, const struct diff_row *row,
			     const struct amount totals[DIFF_SIDES])
{
	double noise = 0, typical = 0;

	for_each_side(index) {
		const struct diff_side *side = &diff->sides[index];
		double samples =
			diff_samples_in(side, &row->self[index]) / (double)side->repeat_count;
		double share = (double)row->self[index].weight / (double)totals[index].weight;

		if (side->event->exact ? share < MIN_EXACT_SHARE : samples < MIN_SAMPLES)
			return (struct voter){ 0 };
		noise += side->event->exact ? 0 : 1 / samples / DIFF_SIDES;
		typical += share / DIFF_SIDES;
	}
	return (struct voter){ typical, 1 / (noise + FUNCTION_NOISE) };
}

/* The centre of the votes, and the variance of that. `scratch` has room for as many. */
static double centre_of(struct weighted *votes, size_t count, struct weighted *scratch,
			double *variance)
{
	double centre = weighted_median(votes, count), kept = 0;

	for (size_t i = 0; i < count; i++)
		scratch[i] =
			(struct weighted){ fabs(votes[i].value - centre) * sqrt(votes[i].weight),
					   1 };

	double sigma = MAD_TO_SIGMA * weighted_median(scratch, count);

	for (int round = 0; sigma > 0 && round < REFINEMENTS; round++) {
		double pull = 0;

		kept = 0;
		for (size_t i = 0; i < count; i++) {
			double off = votes[i].value - centre;
			double far = off * off * votes[i].weight / pow(OUTLIER * sigma, 2);
			double weight = far < 1 ? votes[i].weight * (1 - far) * (1 - far) : 0;

			pull += weight * off;
			kept += weight;
		}
		centre += kept > 0 ? pull / kept : 0;
	}
	*variance = kept > 0 ? sigma * sigma / kept : 0;
	return centre;
}

static struct error *cast_votes(const struct diff *diff, const struct voter *voters,
				struct ballots *ballots)
{
	interned_for_each(cell, &diff->functions.cells) {
		const struct voter *voter = &voters[cell->row];
		double cost =
			(double)cell->amount.weight * diff->repeats.items[cell->repeat].factor;

		if (voter->weight > 0 && cost > 0)
			TRY_ALLOC(vector_push(
				&ballots[cell->repeat].votes,
				(struct weighted){ log(cost / voter->typical), voter->weight }));
	}
	return NULL;
}

/* A run in which no voter has a sample says nothing of the others' scales, so then none has one. */
static void count_votes(struct diff *diff, struct ballots *ballots, struct weighted *scratch)
{
	double means[DIFF_SIDES] = { 0 };

	for (size_t i = 0; i < diff->repeats.count; i++)
		if (!ballots[i].votes.count)
			return;
	vector_for_each(repeat, &diff->repeats) {
		double count = (double)diff->sides[repeat->side].repeat_count, variance;

		repeat->scale = exp(
			centre_of(ballots->votes.items, ballots->votes.count, scratch, &variance));
		means[repeat->side] += repeat->scale / count;
		diff->shift_variance += variance / (count * count);
		ballots++;
	}
	vector_for_each(repeat, &diff->repeats)
		repeat->scale /= means[DIFF_A];
	diff->shift = means[DIFF_B] / means[DIFF_A];
	diff->has_shift = true;
}

static void find_slowness(struct diff *diff)
{
	double means[DIFF_SIDES] = { 0 };

	vector_for_each(repeat, &diff->repeats)
		means[repeat->side] +=
			log(repeat->scale) / (double)diff->sides[repeat->side].repeat_count;
	vector_for_each(repeat, &diff->repeats) {
		repeat->slowness = log(repeat->scale) - means[repeat->side];
		diff->sides[repeat->side].slowness_squares += repeat->slowness * repeat->slowness;
	}
}

/* At about the total's confidence, as the two mostly move together. */
static double shift_margin(const struct diff *diff)
{
	double chance = (1 - diff->request.confidence) / 2, squares = 0, spread = 0;
	double freedom = (double)(diff->repeats.count - DIFF_SIDES);
	double margin = student_critical_value(chance, INFINITY) * sqrt(diff->shift_variance);

	for_each_side(side) {
		squares += diff->sides[side].slowness_squares;
		spread += 1 / (double)diff->sides[side].repeat_count;
	}
	if (diff_knows_run_noise(diff))
		margin = fmax(margin, student_critical_value(chance, freedom) *
					      sqrt(squares / freedom * spread));
	return margin * diff->shift;
}

struct error *diff_find_shift(struct diff *diff)
{
	const size_t rows = diff->functions.rows.count;
	SCOPED(drop_memory) struct voter *voters = calloc(rows + 1, sizeof(*voters));
	SCOPED(drop_memory) struct weighted *scratch = calloc(rows + 1, sizeof(*scratch));
	SCOPED(drop_memory) struct ballots *ballots = calloc(diff->repeats.count, sizeof(*ballots));
	struct amount totals[DIFF_SIDES] = { 0 };
	double weight = 0;

	TRY_ALLOC(voters && scratch && ballots);
	diff->shift = 1;
	vector_for_each(repeat, &diff->repeats)
		amount_add(&totals[repeat->side], &repeat->total);
	for (size_t row = 1; row < rows; row++) {
		voters[row] = voter_of(diff, &diff->functions.rows.items[row], totals);
		weight += voters[row].weight;
	}
	if (weight <= MIN_WEIGHT)
		return NULL;

	struct error *error = cast_votes(diff, voters, ballots);

	if (!error)
		count_votes(diff, ballots, scratch);
	if (diff->has_shift) {
		find_slowness(diff);
		diff->shift_margin = shift_margin(diff);
	}
	for (size_t i = 0; i < diff->repeats.count; i++)
		vector_free(&ballots[i].votes);
	return error;
}
