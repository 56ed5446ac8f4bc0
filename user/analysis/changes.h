/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What changed in a history of runs: the change points of every function and region, of the total
 * and of what all functions share, with each cause told once. docs/flags.md has the method.
 */
#pragma once

#include "analysis/change_points.h"

#define CHANGES_MIN_RUNS ((size_t)2 * CHANGE_MIN_RUNS)

enum change_scope {
	SCOPE_FUNCTION,
	SCOPE_REGION,
	SCOPE_RUN_WIDE, /* most functions alike */
	SCOPE_TOTAL,	/* what neither flagged functions nor a run-wide change explain */
};

/* Arrays are by run, oldest first. */
struct history_row {
	const char *name;
	enum change_scope scope; /* a function, or a region, whose name is its path */
	double *costs;		 /* a function's own, and all of a region's */
	double *with_callees;	 /* NULL if unknown */
};

struct history {
	size_t run_count;
	const double *totals;
	const double *quanta;	   /* as in a cost_series */
	const bool *begins_commit; /* the same */
	const struct history_row *rows;
	size_t row_count;
};

struct change_limits {
	double confidence; /* that nothing unchanged is flagged in CHANGES_SPAN runs */
	double min_growth; /* as a part of a row's own cost */
	double min_change; /* as a part of the total */
};

#define CHANGES_SPAN 250
#define CHANGES_DEFAULT_LIMITS \
	((struct change_limits){ .confidence = 0.95, .min_growth = 0.01, .min_change = 0.001 })

enum change_fate {
	CHANGE_LASTS,
	CHANGE_UNCONFIRMED, /* too new to be told from a spike */
	CHANGE_WENT_AWAY,
	CHANGE_MOVED, /* to or from another row, by renaming or inlining */
};

struct change {
	enum change_scope scope;
	const struct history_row *row; /* NULL for the whole run */
	enum change_fate fate;
	struct change_point point; /* its levels leave out what is run-wide, or only moved */
	double total;		   /* of a run before it */
	bool appears, vanishes;
	const struct history_row *partner; /* NULL, or where most of what moved went or came from */
};

struct changes {
	VECTOR(struct change) items; /* by place */
};

/* Fills the zeroed `changes`, which point to the history's rows. */
MUST_CHECK struct error *changes_find(const struct history *history,
				      const struct change_limits *limits, struct changes *changes);

/* Also serves as SCOPED(changes_free). */
void changes_free(struct changes *changes);

static inline double change_size(const struct change *change)
{
	return change->point.after - change->point.before;
}
