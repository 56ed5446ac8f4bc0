/* SPDX-License-Identifier: GPL-2.0-only */
/* For flags.c: turns a series' stored runs into the histories that are judged. */
#pragma once

#include "analysis/changes.h"
#include "warehouse/window.h"

/* Zeroed, it is empty. */
struct series_costs {
	struct window functions, regions; /* of the same runs, unless there are no regions */

	/* Each is judged alone; the first has the runs of no branch too. NULL stands for all. */
	VECTOR(const char *) branches;
	bool usually_fails;
	size_t left_out; /* runs that no history has */
};

MUST_CHECK struct error *series_costs_read(struct series_costs *costs, struct warehouse *warehouse,
					   const struct run_filter *filter, const char *event);

/* Zeroed, it is empty. */
struct branch_history {
	struct history history;
	VECTOR(size_t) places; /* by run of the history: where the windows have it */
	VECTOR(struct history_row) rows;
	double *totals, *quanta;
	bool *begins_commit;
};

/* Leaves out the rows that never come near `min_change`. The history points into `costs`. */
MUST_CHECK struct error *branch_history_make(struct branch_history *made,
					     const struct series_costs *costs, size_t branch,
					     double min_change);

/* These also serve in SCOPED(). */
void series_costs_free(struct series_costs *costs);
void branch_history_free(struct branch_history *made);
