/* SPDX-License-Identifier: GPL-2.0-only */
/* For change_points.c: a series without its spikes, to which a step or a ramp fits in no time. */
#pragma once

#include "analysis/change_points.h"

/* Sums over all runs before one. */
struct running_sums {
	double values, moments, squares; /* of x, run * x and x * x */
	double noise, floor; /* variances: seen between neighbours, and the least credible */
};

/* Values are square roots of costs, in which sampling noise is the same at every level. */
struct levels {
	const struct cost_series *series;
	double origin; /* is taken from each value, to keep the sums precise */
	double *values;
	struct running_sums *sums;
};

/* The level moves from run `start` on, and has arrived at run `end`. They are equal in a step. */
struct ramp {
	size_t start, end;
};

struct level_fit {
	double before, rise;
	double leverage; /* the noise's variance over this is that of `rise` */
	double squares;	 /* of what is left */
};

/* Fills the zeroed `levels`, for at least 2 * CHANGE_MIN_RUNS runs. */
MUST_CHECK struct error *levels_prepare(struct levels *levels, const struct cost_series *series);
void levels_free(struct levels *levels);

/* These cover the runs from `from` up to `to`. */
struct running_sums levels_mean(const struct levels *levels, size_t from, size_t to);
double levels_scatter(const struct levels *levels, size_t from, size_t to); /* summed squares */
struct level_fit levels_fit(const struct levels *levels, size_t from, size_t to, struct ramp ramp);

/* Each leaves CHANGE_MIN_RUNS at either end. */
struct ramp levels_best_step(const struct levels *levels, size_t from, size_t to);
struct ramp levels_best_ramp(const struct levels *levels, size_t from, size_t to);

/* How much of a ramp's rise a run has. */
static inline double ramp_part(struct ramp ramp, size_t run)
{
	if (run < ramp.start || run >= ramp.end)
		return run >= ramp.end;
	return (double)(run - ramp.start + 1) / (double)(ramp.end - ramp.start + 1);
}

/* The variance of one value, from the absolute differences of neighbours, which it reorders. */
double variance_from_differences(double *differences, size_t count);

/* For costs that keep coming and going, as if of single samples, the least of them. Else 0. */
double flickering_cost(const double *costs, size_t count);

/* The degrees of freedom that each such difference is worth. */
#define FREEDOM_OF_DIFFERENCE 0.3
