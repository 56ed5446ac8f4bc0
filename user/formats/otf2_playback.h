/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Takes an archive's events, one thread after another, to a visitor: as timed events, as sums of
 * regions, and as costs by call path.
 */
#pragma once

#include "formats/builder.h"
#include "recording/trace_sums.h"

/* Counters follow. */
enum playback_metric {
	PLAYBACK_TIME,
	PLAYBACK_VISITS,
	PLAYBACK_EVENTS,
	PLAYBACK_SENDS,
	PLAYBACK_RECEIVES,
	PLAYBACK_BYTES_SENT,
	PLAYBACK_BYTES_RECEIVED,
	PLAYBACK_METRICS
};

struct playback_region {
	const char *name, *file; /* the latter only of a function */
	uint32_t kind;

	uint32_t frame;
	uint32_t open; /* visits, in the thread in hand */
};

struct playback_path {
	uint32_t stack;
	uint32_t user_path; /* as in a recording_thread */
};

/* Set `builder.import`, and zero the rest. */
struct playback {
	struct builder builder;
	size_t metric_count;
	const char *counter_names[HPROF_MAX_REGION_COUNTERS];
	uint32_t image;
	INTERNED(struct playback_region) regions;
	struct region_paths paths;
	VECTOR(struct playback_path) stacks; /* by path, from 0 */
	uint64_t unbalanced;		     /* ENTER and LEAVE events */

	/* Of the thread in hand. */
	struct recording_thread thread;
	uint32_t thread_number;
	uint64_t now_ns; /* 0 before its first event */
	struct thread_sums sums;
	VECTOR(uint32_t) open; /* regions */
	VECTOR(uint32_t) paths_by_row;
	VECTOR(uint64_t) costs; /* rows of `metric_count` */
	struct map rows;	/* from a path to its row's number */
	size_t row;		/* where the current path's begins */
	VECTOR(struct recording_trace_event) held;
	struct map posted; /* from a request to the number of the held event that posted it */
};

/* The run's events are the counters. Their names, like those of regions, last and are interned. */
MUST_CHECK struct error *playback_begin(struct playback *playback, const struct recording_run *run);

/* Gives it a number, unless it has one. */
MUST_CHECK struct error *playback_define_region(struct playback *playback,
						struct recording_region *region);

MUST_CHECK struct error *playback_begin_thread(struct playback *playback,
					       const struct recording_thread *thread);
MUST_CHECK struct error *playback_end_thread(struct playback *playback);

/* Time never runs backwards. */
void playback_advance(struct playback *playback, uint64_t time_ns);

/* To the current call path. */
void playback_count(struct playback *playback, size_t metric, uint64_t amount);

/* It happens now, in this thread. An event that posts a request needs no more than its number. */
MUST_CHECK struct error *playback_take(struct playback *playback,
				       struct recording_trace_event event);

void playback_free(struct playback *playback);
