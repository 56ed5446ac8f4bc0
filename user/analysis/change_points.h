/* SPDX-License-Identifier: GPL-2.0-only */
/* Where one series of costs changed for good. docs/flags.md has the method. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/vector.h"

#define CHANGE_MIN_RUNS 3 /* on each side. What lasts for fewer is a spike */

/* Arrays by run, oldest first. */
struct cost_series {
	size_t count;
	const double *costs;
	const double *quanta;	   /* the cost of one sample, or 0; NULL if none is known */
	const bool *begins_commit; /* false for a further run of the same code; NULL if all do */

	/* NULL, or other series' relative variance where it was unusually high, and else 0. */
	const double *unrest;
	double correlation; /* of the noise of neighbours, as other series show it; or 0 */
};

/* Places count runs from 0, and name the first run that has the change. */
struct change_point {
	size_t at;
	size_t earliest, latest; /* where a step lies with 95% credibility, or a drift's ends */
	size_t from, to;	 /* the runs that tell its two levels, without `to` */
	bool is_gradual;
	double before, after;
	double before_error, after_error; /* standard errors */
};

struct change_points {
	VECTOR(struct change_point) items; /* in order */

	/* The last one or two runs lie far off. Its `at` is 0 if they do not. */
	struct change_point unconfirmed;
};

/* Replaces `found`. `chance` is that of a false change at any one place. */
MUST_CHECK struct error *change_points_find(const struct cost_series *series, double chance,
					    struct change_points *found);

/* Also serves as SCOPED(change_points_free). */
void change_points_free(struct change_points *found);
