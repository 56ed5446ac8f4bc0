/* SPDX-License-Identifier: GPL-2.0-only */
/* What the path and the parameters of a request say of runs. */
#pragma once

#include "warehouse/runs.h"
#include "web/query.h"
#include "web/worker_protocol.h"

#define SERIES_PARAMETERS "project workload hardware series"
#define FILTER_PARAMETERS SERIES_PARAMETERS " branch host author compiler tag since until"
#define KEY_PARAMETERS                                                                        \
	"project workload hardware commit branch author commit_time compiler compiler_flags " \
	"host cpu_model tag name"

#define QUERY_MAX_RUNS 10000

/* What a run_filter points to. Zeroed, it is empty. */
struct filter_storage {
	struct recording_tag tags[QUERY_MAX_PARAMETERS];
	struct strings strings;
};

/* Sets what the query has of FILTER_PARAMETERS and `last`, and leaves the rest as it is. */
MUST_CHECK struct error *query_run_filter(const struct query *query, struct filter_storage *storage,
					  struct run_filter *filter);

/* By KEY_PARAMETERS, and refuses any other. */
MUST_CHECK struct error *query_run_key(const struct query *query, struct run_key *key);

/* 12, or 11..12, or 1,2,3..4,5,6 */
struct run_sides {
	int64_t ids[DIFF_SIDES][WORKER_MAX_RUNS];
	size_t counts[DIFF_SIDES]; /* B's is 0 unless it is a pair */
};

/* Takes them from the beginning of `*path`, and leaves what follows their slash, or "". */
MUST_CHECK struct error *run_sides_parse(const char **path, struct run_sides *sides);
