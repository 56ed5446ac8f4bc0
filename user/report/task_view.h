/* SPDX-License-Identifier: GPL-2.0-only */
/* Samples, overflows and counts of each process and thread. `selection` has one event. */
#pragma once

#include "report/rows.h"
#include "report/table.h"

struct task_limits {
	double percent;
	size_t processes, threads; /* the latter in each process; 0 for any number */
	const char *advice;	   /* on how to see what is hidden */
};

MUST_CHECK struct error *task_view_print(struct output *output, const struct profile *profile,
					 const struct selection *selection,
					 const struct task_limits *limits, size_t indent);

/* The members `processes` and `unowned`. */
MUST_CHECK struct error *task_view_put(struct json_stream *json, const struct profile *profile,
				       const struct selection *selection, double percent_limit);

/* For CSV: a row for each thread. */
MUST_CHECK struct error *task_view_put_threads(struct rows *rows, const struct profile *profile,
					       const struct selection *selection,
					       double percent_limit);

/* A cell such as "app (10)". Ranks on several hosts may share an ID, so there it names the file. */
void task_view_add_name(struct table *table, const struct profile *profile, const char *indent,
			const char *name, uint32_t id, uint32_t run);
