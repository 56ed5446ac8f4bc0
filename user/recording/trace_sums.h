/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns threads' timed events into paths of regions, their sums and traffic. */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "recording/reader.h"

/* Over all threads that are being summed. Past it, a visit's time is only its parent's. */
#define TRACE_MAX_PATHS (1 << 20)

/* Of a run. Zeroed, it is empty. Path N is item N - 1, and follows its parent. */
struct region_paths {
	VECTOR(struct recording_region_path) all;
	struct map by_step;
	size_t sum_count;
	bool overflowed;
};

struct path_sum;

struct open_visit {
	uint32_t sum;  /* an index plus one, or 0 past the limit */
	uint32_t path; /* or past the limit its parent's */
	uint64_t start_ns, summed_ns;
	uint64_t lap, iteration; /* the former is 0 outside iterations */
	bool is_cut;
};

/* Set `paths`, and `counters` if there are any. Zero the rest. */
struct thread_sums {
	struct region_paths *paths;
	const char *const *counters; /* their names */
	size_t counter_count;
	uint32_t base_path; /* that of the outermost visits' parent; 0 for none */

	uint64_t counts[HPROF_MAX_REGION_COUNTERS]; /* the caller updates them before an event */
	VECTOR(struct open_visit) open;
	VECTOR(struct path_sum) sums;
	VECTOR(uint32_t) changed; /* indexes of sums */
	VECTOR(uint64_t) start_counts;
	VECTOR(struct recording_traffic) traffic;
	struct map by_step, by_peer;
	uint64_t laps;
};

/* For an ENTER. Unless `is_new`, it goes on with a visit that has been counted. */
MUST_CHECK struct error *thread_sums_enter(struct thread_sums *sums,
					   const struct recording_trace_event *event, bool is_new);

/* Of the innermost visit, if there is one. */
MUST_CHECK struct error *thread_sums_leave(struct thread_sums *sums, uint64_t time_ns, bool is_cut);

/* Any event, in the order of their times. An ENTER that is cut is no new visit. */
MUST_CHECK struct error *thread_sums_take(struct thread_sums *sums,
					  const struct recording_trace_event *event);

/*
 * Gives `region_sum` and `traffic` what is new, with open visits up to `time_ns`. The caller sees
 * to it that the visitor knows the paths. Until `is_last`, each path's latest iteration is not yet
 * in its spread.
 */
MUST_CHECK struct error *thread_sums_give(struct thread_sums *sums, uint32_t thread,
					  uint64_t time_ns, bool is_last,
					  const struct recording_visitor *visitor, void *context);

/* Forgets all sums and open visits. It can be used again. */
void thread_sums_free(struct thread_sums *sums);
void region_paths_free(struct region_paths *paths);
