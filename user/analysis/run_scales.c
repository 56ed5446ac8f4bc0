// SPDX-License-Identifier: GPL-2.0-only
/*
 * What all functions share in each run. The heaviest functions vote, each against a moving level
 * of its own. As their weights are fixed and their levels move by the votes' residues, which add up
 * to zero, noise never makes the scales wander.
 */
#include "analysis/change_steps.h"
#include "analysis/level_fit.h"
#include "profile/statistics.h"

#define MAX_VOTERS 256
#define MIN_VOTERS 3
#define FEW_VOTERS 32	/* of which a single one can sway the vote */
#define EQUAL_VOTERS 20 /* the steadiest, of which none has more say than another */
#define UNREST_VOTERS 40
#define SURE_UNREST 4.0
#define LONGEST_MOOD 5	 /* runs, beyond which noise is taken to be independent */
#define SURE_MOOD 2.5	 /* about two standard errors of a median */
#define MIN_SAMPLES 10.0 /* in a mean run */
#define MIN_DEVIATION 0.001
#define MAX_DEVIATION 0.5
#define OUTLYING_DEVIATIONS 4.0
#define LEVEL_MEMORY 16 /* runs */
#define SUSPICION 1e-4	/* the chance at which a voter is taken to have changed */
#define RUN_WIDE_PART 0.75
#define DOUBTFUL_CHANGE 0.01 /* by which costs may lag behind the scales for other reasons */

struct voter {
	const double *costs;
	double share, variance, weight;
	double level; /* a logarithm, or NAN while it has no cost */
	double vote;  /* NAN if it has none in this run */
	double own_change;
	unsigned int outlying; /* runs in a row */
};

struct poll {
	const struct history *history;
	VECTOR(struct voter) voters;
	double typical_variance;
	double *scratch; /* by run */
};

static void poll_free(struct poll *poll)
{
	vector_free(&poll->voters);
	free(poll->scratch);
}

static int by_share(const void *left, const void *right)
{
	return COMPARE(((const struct voter *)right)->share, ((const struct voter *)left)->share);
}

static int by_variance(const void *left, const void *right)
{
	return COMPARE(((const struct voter *)left)->variance,
		       ((const struct voter *)right)->variance);
}

/* Of the logarithm of its share, or INFINITY if it has too few samples. */
static double variance_of(const struct poll *poll, const double *costs)
{
	const struct history *history = poll->history;
	double samples = 0;
	size_t count = 0;

	for (size_t run = 1; run < history->run_count; run++) {
		if (!costs[run] || !costs[run - 1] || !history->totals[run] ||
		    !history->totals[run - 1])
			continue;
		poll->scratch[count++] = fabs(log(costs[run] / costs[run - 1] *
						  history->totals[run - 1] / history->totals[run]));
		samples += history->quanta && history->quanta[run]
				   ? costs[run] / history->quanta[run]
				   : INFINITY;
	}
	if (count < CHANGE_MIN_RUNS || samples < MIN_SAMPLES * (double)count ||
	    flickering_cost(costs, history->run_count))
		return INFINITY;
	return fmax(variance_from_differences(poll->scratch, count), MIN_DEVIATION * MIN_DEVIATION);
}

static struct error *choose_voters(struct poll *poll, const double *shares)
{
	const struct history *history = poll->history;

	for (size_t row = 0; row < history->row_count; row++)
		if (history->rows[row].scope == SCOPE_FUNCTION)
			TRY_ALLOC(vector_push(&poll->voters,
					      (struct voter){ .costs = history->rows[row].costs,
							      .share = shares[row] }));
	vector_sort(&poll->voters, by_share);
	poll->voters.count = MIN(poll->voters.count, MAX_VOTERS);
	vector_for_each(voter, &poll->voters)
		voter->variance = variance_of(poll, voter->costs);
	vector_sort(&poll->voters, by_variance);
	while (poll->voters.count &&
	       poll->voters.items[poll->voters.count - 1].variance > MAX_DEVIATION * MAX_DEVIATION)
		poll->voters.count--;
	if (poll->voters.count < MIN_VOTERS)
		return NULL;
	poll->typical_variance =
		poll->voters.items[MIN(EQUAL_VOTERS, poll->voters.count * 2 / 3)].variance;
	vector_for_each(voter, &poll->voters)
		voter->weight = 1 / fmax(voter->variance, poll->typical_variance);
	return NULL;
}

/* The weighted mean of the votes near their median. `earlier` if there are none. */
static double count_votes(struct poll *poll, size_t run, double earlier)
{
	struct weighted votes[MAX_VOTERS];
	double sum = 0, weights = 0;
	size_t count = 0;

	vector_for_each(voter, &poll->voters) {
		voter->vote = voter->costs[run] && voter->weight
				      ? log(voter->costs[run]) - voter->level
				      : NAN;
		if (!isnan(voter->vote))
			votes[count++] = (struct weighted){ voter->vote, voter->weight };
	}

	const double median = weighted_median(votes, count);
	const double doubt = 2 * poll->typical_variance / (double)MAX(count, 1);

	vector_for_each(voter, &poll->voters) {
		if (fabs(voter->vote - median) <=
		    OUTLYING_DEVIATIONS * sqrt(voter->variance + doubt)) {
			sum += voter->weight * voter->vote;
			weights += voter->weight;
			voter->outlying = 0;
		} else {
			voter->outlying++;
		}
	}
	return weights ? sum / weights : earlier;
}

/* One function cannot tell a noisy night from a change, but all of them together can. */
static double unrest_of(const struct poll *poll, double scale)
{
	double deviations[UNREST_VOTERS], against_usual[UNREST_VOTERS];
	size_t count = 0;

	vector_for_each(voter, &poll->voters) {
		if (isnan(voter->vote) || count == UNREST_VOTERS)
			continue;
		deviations[count] = M_SQRT2 * fabs(voter->vote - scale);
		against_usual[count] = deviations[count] / sqrt(voter->variance);
		count++;
	}
	if (count < EQUAL_VOTERS / 2 ||
	    variance_from_differences(against_usual, count) < SURE_UNREST)
		return 0;
	return variance_from_differences(deviations, count);
}

static void hold_poll(struct poll *poll, double *scales, double *unrest)
{
	double scale = 0;

	vector_for_each(voter, &poll->voters)
		voter->level = NAN;
	for (size_t run = 0; run < poll->history->run_count; run++) {
		scale = count_votes(poll, run, scale);
		scales[run] = exp(scale);
		unrest[run] = unrest_of(poll, scale);
		vector_for_each(voter, &poll->voters) {
			if (!voter->outlying) {
				voter->level +=
					(voter->vote - scale) / (double)MIN(run + 1, LEVEL_MEMORY);
			} else if (voter->outlying >= CHANGE_MIN_RUNS || isnan(voter->level)) {
				voter->level =
					voter->costs[run] ? log(voter->costs[run]) - scale : NAN;
				voter->outlying = 0;
			}
		}
	}
}

/* A change too small to be an outlier sways a small poll, which then blames the other functions. */
static struct error *silence_the_changed(struct poll *poll, const double *scales)
{
	const struct cost_series series = { .count = poll->history->run_count,
					    .costs = poll->scratch };
	SCOPED(change_points_free) struct change_points found = { 0 };
	double largest = 0;
	size_t changed = 0;

	vector_for_each(voter, &poll->voters) {
		for (size_t run = 0; run < series.count; run++)
			poll->scratch[run] = voter->costs[run] / scales[run];
		TRY(change_points_find(&series, SUSPICION, &found));
		vector_for_each(point, &found.items)
			if (point->is_gradual ||
			    pow(log(point->after / point->before), 2) <
				    pow(2 * OUTLYING_DEVIATIONS, 2) * voter->variance)
				voter->own_change = fmax(voter->own_change,
							 fabs(point->after - point->before) /
								 (point->after + point->before));
		largest = fmax(largest, voter->own_change);
	}
	vector_for_each(voter, &poll->voters)
		changed += voter->own_change > largest * 2 / 3;
	vector_for_each(voter, &poll->voters)
		if (voter->own_change > largest * 2 / 3 && 2 * changed < poll->voters.count)
			voter->weight = 0;
	return NULL;
}

/* The mean squared difference of runs that lie so far apart, without steps. */
static double spread_at_lag(const struct poll *poll, const struct voter *voter,
			    const double *scales, size_t lag)
{
	const double most = 2 * pow(OUTLYING_DEVIATIONS, 2) * voter->variance;
	double sum = 0, count = 0;

	for (size_t run = lag; run < poll->history->run_count; run++) {
		const double square = pow(log(voter->costs[run] / voter->costs[run - lag] *
					      scales[run - lag] / scales[run]),
					  2);

		sum += square < most ? square : 0;
		count += square < most;
	}
	return count ? sum / count : 0;
}

/* One short series cannot tell a mood of the machine from a step, but many together can. */
static double correlation_of(const struct poll *poll, const double *scales)
{
	const size_t runs = poll->history->run_count,
		     lag = MIN(runs / CHANGE_MIN_RUNS, LONGEST_MOOD);
	const size_t count = MIN(poll->voters.count, EQUAL_VOTERS);
	double correlations[EQUAL_VOTERS];

	for (size_t i = 0; i < count; i++) {
		const double far = spread_at_lag(poll, &poll->voters.items[i], scales, lag);

		correlations[i] =
			far ? 1 - spread_at_lag(poll, &poll->voters.items[i], scales, 1) / far : 0;
	}

	const double correlation = quantile_of(correlations, count, 0.5);

	return count >= EQUAL_VOTERS / 2 && correlation * sqrt((double)(runs * count)) > SURE_MOOD
		       ? correlation
		       : 0;
}

struct error *run_scales_find(const struct history *history, const double *shares,
			      struct run_scales *found)
{
	SCOPED(poll_free) struct poll poll = { .history = history };

	for (size_t run = 0; run < history->run_count; run++)
		found->scales[run] = 1;
	TRY_ALLOC(poll.scratch = calloc(history->run_count + 1, sizeof(*poll.scratch)));
	TRY(choose_voters(&poll, shares));
	found->is_known = poll.voters.count >= MIN_VOTERS;
	if (!found->is_known)
		return NULL;
	hold_poll(&poll, found->scales, found->unrest);
	if (poll.voters.count <= FEW_VOTERS) {
		TRY(silence_the_changed(&poll, found->scales));
		hold_poll(&poll, found->scales, found->unrest);
	}
	found->correlation = correlation_of(&poll, found->scales);
	return NULL;
}

static double median_level(const double *costs, const double *scales, size_t from, size_t to)
{
	double near[NEARBY_RUNS];

	for (size_t run = from; run < to; run++)
		near[run - from] = costs[run] / (scales ? scales[run] : 1);
	return quantile_of(near, to - from, 0.5);
}

double level_before(const double *costs, const double *scales, const struct change_point *point)
{
	const size_t to = point->is_gradual ? point->earliest : point->at;

	return median_level(costs, scales, to - MIN(to - point->from, NEARBY_RUNS), to);
}

double level_after(const double *costs, const double *scales, const struct change_point *point)
{
	const size_t from = point->is_gradual ? point->latest : point->at;

	return median_level(costs, scales, from, MIN(from + NEARBY_RUNS, point->to));
}

/* How much of the scales' change these costs share. Dividing first takes the runs' noise out. */
static double part_shared(const double *costs, const double *scales,
			  const struct change_point *point)
{
	const double before = level_before(costs, scales, point),
		     after = level_after(costs, scales, point);

	return before && after ? 1 + log(after / before) / log(point->after / point->before) : 0;
}

struct error *run_scales_confirm(const struct history *history, const double *scales,
				 const struct change_point *point, bool *is_run_wide)
{
	SCOPED(drop_vector) VECTOR(struct weighted) parts = { 0 };

	for (size_t row = 0; row < history->row_count; row++) {
		const double *costs = history->rows[row].costs;

		if (history->rows[row].scope == SCOPE_FUNCTION && level_after(costs, NULL, point))
			TRY_ALLOC(vector_push(
				&parts, (struct weighted){ part_shared(costs, scales, point),
							   level_before(costs, NULL, point) }));
	}

	const double doubt = DOUBTFUL_CHANGE / fabs(log(point->after / point->before));

	*is_run_wide =
		part_shared(history->totals, scales, point) > fmin(RUN_WIDE_PART, 1 - doubt) &&
		weighted_median(parts.items, parts.count) > fmin(RUN_WIDE_PART / 2, 1 - doubt);
	return NULL;
}
