/* SPDX-License-Identifier: GPL-2.0-only */
/* hprof diff for stored runs, which needs only their summaries. */
#pragma once

#include "report/diff_view.h"
#include "warehouse/summary.h"

#define COMPARE_MAX_RUNS 100 /* of a side */

struct compare_request {
	const char *sides[DIFF_SIDES]; /* what warehouse_find_runs() takes, with commas between */
	struct run_filter runs;
	const char *event;
	enum symbol_kind kind;
	double confidence, min_change; /* as in a diff_request */
};

#define COMPARE_DEFAULT_REQUEST                                           \
	((struct compare_request){ .confidence = DIFF_DEFAULT_CONFIDENCE, \
				   .min_change = DIFF_DEFAULT_MIN_CHANGE })

struct stored_comparison {
	VECTOR(struct run_list) found; /* which own the runs */
	VECTOR(const struct stored_run *) runs[DIFF_SIDES];
	struct profile profiles[DIFF_SIDES];
	struct source_files sources[DIFF_SIDES];
	struct buffer names[DIFF_SIDES];
	struct diff diff;
	struct diff_display display;
};

/* The first step fills `runs` and `names` of the zeroed comparison. Each side is one series. */
MUST_CHECK struct error *warehouse_choose_sides(struct warehouse *warehouse,
						const struct compare_request *request,
						struct stored_comparison *comparison);

/* The second, which opens no file. Then diff_print_json(output, &comparison->display). */
MUST_CHECK struct error *warehouse_compare_summaries(struct warehouse *warehouse,
						     const struct compare_request *request,
						     struct stored_comparison *comparison);

/* Also serves as SCOPED(stored_comparison_free). */
void stored_comparison_free(struct stored_comparison *comparison);
