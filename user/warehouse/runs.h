/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds runs, and the series that they form. Their order is that of `time`, and then of `id`. */
#pragma once

#include "warehouse/key.h"
#include "warehouse/warehouse.h"

#define DIGEST_LENGTH 32
#define SHORT_COMMIT_LENGTH 7 /* as git has it */

/* The runs of one workload on one kind of hardware. */
struct series {
	int64_t id;
	const char *project, *workload, *hardware;

	/* Only from warehouse_survey_series(). */
	uint64_t run_count;
	int64_t first_time, last_time;
};

struct series_list {
	VECTOR(struct series) items; /* by project, workload and hardware */
	struct strings strings;
};

/* One event of a run, over all functions. */
struct run_total {
	const char *event, *unit;
	uint64_t samples, weight;
	uint8_t decimals; /* of weights */
	bool is_exact;	  /* counted or timed, so that it has no sampling noise */
	bool is_summed;	  /* another tool's sums, whose samples may only count its records */
};

/* A text that is unknown is NULL. Times are in seconds since 1970, or 0. */
struct stored_run {
	int64_t id;
	struct series series;
	int64_t time; /* its commit's, or else when it was added */
	const char *commit, *branch, *author, *compiler, *compiler_flags, *host, *cpu_model;
	const char *name; /* of the file that was added */
	const char *command;
	int64_t commit_time, recorded_time, added_time;
	uint64_t duration_ns;
	uint32_t ranks;
	bool is_whole; /* no file of it was cut short or damaged, and few samples were lost */
	bool is_pinned;
	const char *raw; /* the digest of its raw file, or NULL once that has expired */
	uint64_t raw_size;
	int64_t raw_time;    /* when that came */
	const char *content; /* the digest by which it is known when it is added again */

	VECTOR(struct run_total) totals; /* the first is the event that reports show by default */
	VECTOR(struct recording_tag) tags;
};

struct run_list {
	VECTOR(struct stored_run) items; /* oldest first */
	bool has_earlier;		 /* than the filter's `last` let in */
	struct strings strings;
};

/* Zeroed, it takes all. */
struct run_filter {
	int64_t id, series;
	const char *project, *workload, *hardware, *branch, *host;
	const char *author, *compiler; /* or a part, in any case */
	const char *commit;	       /* or its beginning */
	const char *event;	       /* one that they have */
	const struct recording_tag *tags;
	size_t tag_count;
	int64_t since, until; /* of `time`, both included */
	int64_t before_run;   /* for paging: only those that come before the run with this ID */
	bool only_pinned;
	size_t last; /* of those that match */
};

/* By the filter's series, project, workload and hardware. */
MUST_CHECK struct error *warehouse_list_series(struct warehouse *warehouse,
					       const struct run_filter *filter,
					       struct series_list *list);

/* By all of the filter but `last`. It reads every run that matches. */
MUST_CHECK struct error *warehouse_survey_series(struct warehouse *warehouse,
						 const struct run_filter *filter,
						 struct series_list *list);

MUST_CHECK struct error *warehouse_list_runs(struct warehouse *warehouse,
					     const struct run_filter *filter,
					     struct run_list *list);

/*
 * What a user typed, among the runs of `filter`, which may be NULL: a run's ID, "latest", or a
 * commit or its beginning, which gives all of that commit's runs. "commit:1234" is never an ID.
 * It finds at least one, or fails with ENOENT.
 */
MUST_CHECK struct error *warehouse_find_runs(struct warehouse *warehouse, const char *name,
					     const struct run_filter *filter,
					     struct run_list *list);

/* Replaces `path`. It has any importable format. ENOENT if it has expired or is gone. */
MUST_CHECK struct error *warehouse_raw_path(const struct warehouse *warehouse,
					    const struct stored_run *run, struct buffer *path);

/* Keeps its raw file from expiring, or lets it again. ENOENT if the run or that file is gone. */
MUST_CHECK struct error *warehouse_pin(struct warehouse *warehouse, int64_t id, bool is_pinned);

/* With its summary. Its raw file is left to prune. ENOENT if there is no such run. */
MUST_CHECK struct error *warehouse_remove(struct warehouse *warehouse, int64_t id);

/* NULL if the run does not have that event. For NULL, its first. */
const struct run_total *stored_run_total(const struct stored_run *run, const char *event);

/* These also serve in SCOPED(). */
void series_list_free(struct series_list *list);
void run_list_free(struct run_list *list);
