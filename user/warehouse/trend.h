/* SPDX-License-Identifier: GPL-2.0-only */
/* The cost of the total, or of some functions or regions, run by run. */
#pragma once

#include "warehouse/flags.h"
#include "warehouse/window.h"

#define TREND_DEFAULT_LAST 100
#define TREND_DEFAULT_TOP 8
#define TREND_MAX_NAMES 100

struct trend_request {
	struct run_filter runs; /* EINVAL unless it leaves one series; the error lists them */
	const char *event;
	enum symbol_kind kind;
	const char *const *names; /* each whole, or a part that only one name has; else ENOENT */
	size_t name_count;
	size_t top;	   /* without names: how many of the heaviest */
	bool with_callees; /* regions always are */
	bool with_flags; /* those that the window's own runs show, which costs reading all of it */
	const char *database, *viewer_url; /* as in a flags_request */
};

struct trend {
	struct window window; /* its symbols are the rows */
	struct series series;
	enum symbol_kind kind;
	bool with_callees;
	bool is_overview; /* no names were asked for */
	struct flag_list flags;
};

/* Fills the zeroed trend. */
MUST_CHECK struct error *warehouse_read_trend(struct warehouse *warehouse,
					      const struct trend_request *request,
					      struct trend *trend);

/* Also serves as SCOPED(trend_free). */
void trend_free(struct trend *trend);

json_t *json_of_trend(const struct trend *trend); /* NULL is a lack of memory */

/* `in_rows` lists the runs, where the default draws a chart. */
MUST_CHECK struct error *trend_print(struct output *output, const struct trend *trend,
				     bool in_rows);

static inline uint64_t trend_cost(const struct trend *trend, const struct window_symbol *row,
				  size_t run)
{
	if (!row)
		return trend->window.totals[run].weight;
	return trend->with_callees ? row->costs[run].total : row->costs[run].self;
}
