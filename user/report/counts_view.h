/* SPDX-License-Identifier: GPL-2.0-only */
/* The output of `hprof stat`: text, JSON, or fields between separators as perf has them. */
#pragma once

#include "profile/count_metrics.h"
#include "report/output.h"

struct counts_view {
	const struct counts *counts;
	const char *subject;
	char **command; /* or NULL */
	int status;	/* the command's, or -1 if it has none yet */
	const char *separator;

	/* For one of a series of intervals: when it ended, since the start. Else 0. */
	uint64_t interval_end_ns;
	bool follows_another;
};

MUST_CHECK struct error *counts_print_text(const struct counts_view *view, struct output *output);
MUST_CHECK struct error *counts_print_json(const struct counts_view *view, struct output *output);
MUST_CHECK struct error *counts_print_fields(const struct counts_view *view, struct output *output);

/* "CPU3", "NAME-TID", or for the total "". Returns the buffer's text. */
const char *counts_put_place(struct buffer *to, const struct counts *counts,
			     const struct count_column *column);

/* "ms" for a clock, or the unit that sysfs gives, or "". `value` is made to fit it. */
const char *counts_display_unit(const struct counts *counts, size_t row, long double *value);

/* The totals, after each place. */
#define counts_for_each_column(column, counts)                                               \
	/* NOLINTNEXTLINE(bugprone-macro-parentheses) */                                     \
	for (const struct count_column *column = counts_next_column(counts, NULL); (column); \
	     (column) = counts_next_column(counts, column))

const struct count_column *counts_next_column(const struct counts *counts,
					      const struct count_column *column);
