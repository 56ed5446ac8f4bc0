/* SPDX-License-Identifier: GPL-2.0-only */
/* The steps of changes_find(). */
#pragma once

#include <math.h>

#include "analysis/changes.h"

#define NEARBY_RUNS ((size_t)10) /* that tell a level just before or after a change */

/* What functions have in common. The caller provides the arrays, by run. */
struct run_scales {
	bool is_known;	/* enough functions have enough samples. Otherwise all scales are 1 */
	double *scales; /* the factor by which the typical function was slow */
	double *unrest, correlation; /* as in a cost_series */
};

/* `shares` are the rows' parts of the total. */
MUST_CHECK struct error *run_scales_find(const struct history *history, const double *shares,
					 struct run_scales *found);

/* Whether a change of the scales is one of the total and of most of its cost, too. */
MUST_CHECK struct error *run_scales_confirm(const struct history *history, const double *scales,
					    const struct change_point *point, bool *is_run_wide);

/*
 * These take the changes in order of place, in costs that are divided by the scales, or in
 * the scales themselves. The first
 * finds cost that moved, and what the run-wide changes and inner regions have told already.
 */
MUST_CHECK struct error *changes_settle_places(const struct history *history, const double *scales,
					       const struct change_limits *limits,
					       struct changes *changes);
MUST_CHECK struct error *changes_settle_returns(const struct change_limits *limits,
						struct changes *changes);

/* Medians of the nearby runs, divided by their `scales` unless that is NULL. */
double level_before(const double *costs, const double *scales, const struct change_point *point);
double level_after(const double *costs, const double *scales, const struct change_point *point);

static inline bool size_matters(const struct change *change, double size,
				const struct change_limits *limits)
{
	const double own = change->scope == SCOPE_TOTAL ? change->total : change->point.before;
	const double whole = change->row ? change->total : own;

	return fabs(size) > limits->min_growth * own && fabs(size) > limits->min_change * whole;
}

static inline bool change_matters(const struct change *change, const struct change_limits *limits)
{
	return size_matters(change, change_size(change), limits);
}
