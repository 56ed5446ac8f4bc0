/* SPDX-License-Identifier: GPL-2.0-only */
/* Runs as the commands' --json and the HTTP API both show them. NULL is a lack of memory. */
#pragma once

#include "report/json.h"
#include "warehouse/add.h"

json_t *json_of_time(int64_t seconds); /* ISO 8601 in UTC; null for 0 */
json_t *json_of_stored_run(const struct stored_run *run);

/* { "runs": [...], "has_earlier": BOOL } */
json_t *json_of_run_list(const struct run_list *list);

/* { "workloads": [...] }: the series with runs that match, and "runs", "first_time", "last_time".
 */
MUST_CHECK struct error *warehouse_describe_workloads(struct warehouse *warehouse,
						      const struct run_filter *filter,
						      json_t **json);

/* { "id": N, "is_new": BOOL, "warnings": [...] } */
json_t *json_of_add_result(const struct add_result *result);

/*
 * The run with "event", and its `limit` (0 for all) heaviest "functions" and "regions" in that
 * event, which is NULL for its first. ENOENT if it has no such event.
 */
MUST_CHECK struct error *warehouse_describe_run(struct warehouse *warehouse,
						const struct stored_run *run, const char *event,
						size_t limit, json_t **json);
