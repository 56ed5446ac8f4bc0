/* SPDX-License-Identifier: GPL-2.0-only */
/* The recent past of a recording, as rows by function, image, process or thread. */
#pragma once

#include "profile/live_feed.h"

enum live_grouping {
	LIVE_BY_FUNCTION,
	LIVE_BY_IMAGE,
	LIVE_BY_PROCESS,
	LIVE_BY_THREAD,
	LIVE_GROUPINGS
};

/* After this many half-lives an excerpt is forgotten. */
#define LIVE_HALF_LIVES 8

/* What its grouping does not tell apart is NULL or 0. */
struct live_row {
	const char *name; /* of the function, image, process or thread */
	const char *image, *command;
	uint32_t pid, tid;
	bool in_kernel;
	double self, total; /* weights, less for older samples if they decay */
};

struct live_slice;

/* Set one of the two times, and zero the rest. */
struct live_history {
	uint64_t half_life_ns, window_ns;
	VECTOR(struct live_slice *) slices; /* oldest first */
};

struct live_query {
	unsigned int event; /* from 0 */
	enum live_grouping grouping;
	bool by_total;
	bool hide_kernel, hide_user; /* functions and images */
	const char *filter;	     /* NULL, or a part of any of a row's names or numbers */
};

/* Its names last until the history changes. The sums are of all rows, also of hidden ones. */
struct live_view {
	VECTOR(struct live_row) rows; /* heaviest first */
	double seconds, samples, busy, idle;
};

/* The excerpt's rows, which need nothing else of it. */
MUST_CHECK struct error *live_slice_make(const struct live_excerpt *excerpt,
					 struct live_slice **slice);
void live_slice_free(struct live_slice *slice);
DEFINE_DROP(live_slice, struct live_slice, live_slice_free)

/* Consumes the slice, and forgets those that it makes too old. */
MUST_CHECK struct error *live_history_add(struct live_history *history, struct live_slice *slice);

/* Leaves it empty and usable. */
void live_history_clear(struct live_history *history);

MUST_CHECK struct error *live_view_build(const struct live_history *history,
					 const struct live_query *query, struct live_view *view);

/* Also serves as SCOPED(live_view_free). */
void live_view_free(struct live_view *view);
