/* SPDX-License-Identifier: GPL-2.0-only */
/* Runs by symbols, for one event. Reading costs as much as the window holds, whatever else does. */
#pragma once

#include "warehouse/summary.h"

#define WINDOW_MAX_CELLS 50000000

struct window_request {
	struct run_filter runs; /* usually with `series` and `last` */
	const char *event;	/* NULL for the first of the latest run */
	enum symbol_kind kind;
	const char *const *names; /* exactly as they are stored; with none, all */
	size_t name_count;
};

struct window_symbol {
	int64_t id;
	const char *name;
	const char *image;	   /* where it was first seen, or NULL */
	struct symbol_cost *costs; /* by run; zero where it has none */
	double summed_self;
};

/* Zeroed, it is empty. */
struct window {
	struct run_list runs;	  /* those of the filter that have the event */
	const char *event;	  /* NULL if there is no run */
	struct run_total *totals; /* by run; they and the costs all have the same decimals */
	VECTOR(struct window_symbol)
	symbols; /* those with any cost, by their summed self, most first */
};

MUST_CHECK struct error *warehouse_read_window(struct warehouse *warehouse,
					       const struct window_request *request,
					       struct window *window);

/* Also serves as SCOPED(window_free). */
void window_free(struct window *window);
