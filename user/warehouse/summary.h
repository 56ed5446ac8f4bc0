/* SPDX-License-Identifier: GPL-2.0-only */
/* What is kept of a run for good. */
#pragma once

#include "warehouse/runs.h"

/* An exact event of regions alone: the time that threads spent in them. Samples are visits. */
#define REGION_TIME_EVENT "region-time"

enum symbol_kind {
	SYMBOL_FUNCTION,
	SYMBOL_REGION,
};

/* Weights are absolute, in the event's unit. Totals count recursion once. */
struct symbol_cost {
	uint64_t self_samples, self, total_samples, total;
};

/*
 * A function is its portable name, in whatever image and build; code without a name is "[IMAGE]".
 * An inlined call belongs to the function that holds it. A region is its path.
 */
struct summary_row {
	enum symbol_kind kind;
	const char *name;
	const char *image; /* or NULL */
	uint32_t event;	   /* an index into `totals` */
	struct symbol_cost cost;
};

/* Zeroed, it is empty. Tests may fill one themselves, with strings of their own. */
struct run_summary {
	VECTOR(struct run_total) totals;
	VECTOR(struct summary_row) rows; /* one for each kind, name and event */
	const char *name, *command;
	int64_t recorded_time;
	uint64_t duration_ns;
	uint32_t ranks;
	bool is_damaged;
	struct strings strings;
};

MUST_CHECK struct error *run_summary_make(struct run_summary *summary, struct profile *profile);

/* Fills the zeroed summary, which needs `run` to last: for one event, or for NULL all. */
MUST_CHECK struct error *warehouse_read_summary(struct warehouse *warehouse,
						const struct stored_run *run, const char *event,
						struct run_summary *summary);

/* Also serves as SCOPED(run_summary_free). */
void run_summary_free(struct run_summary *summary);

static inline const char *symbol_kind_name(enum symbol_kind kind)
{
	return kind == SYMBOL_REGION ? "region" : "function";
}
