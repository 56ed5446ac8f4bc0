/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The timed events of all runs on one clock, for formats that hold a trace. The input is read
 * twice, and no event is kept. Everything is numbered from 1.
 */
#pragma once

#include "formats/exporter.h"

struct timeline_process {
	uint32_t run, pid; /* the former is the first of a rotation */

	const char *name, *host;
	int32_t rank; /* or HPROF_NO_RANK */
	bool calls_mpi;
	uint32_t main_thread;	/* 0 if none has events */
	uint64_t wall_shift_ns; /* from its clock to the wall clock */
	struct recording_clock_offset first_offset, last_offset;
	bool has_offset;
};

struct timeline_thread {
	uint64_t start_ns;
	uint32_t process, tid;

	const char *name;
	uint64_t event_count, events_left; /* 0 if it was not chosen */
	uint64_t first_ns;		   /* on its own clock */
	uint64_t now_ns;
	VECTOR(uint32_t) open; /* regions */
};

struct timeline_region {
	const char *name, *function_file;
	uint32_t kind;

	uint32_t line;
	const char *file;
	const char *shown_name; /* demangled */
};

struct timeline_communicator {
	uint64_t identity;

	const char *name;
	size_t first_range, range_count; /* none if no run describes it */
};

/* Zeroed, it is empty. */
struct timeline {
	const struct profile *profile;
	const struct export_options *options;
	INTERNED(struct timeline_process) processes;
	INTERNED(struct timeline_thread) threads;
	INTERNED(struct timeline_region) regions;
	INTERNED(struct timeline_communicator) communicators;
	VECTOR(struct hprof_ranks) ranges;
	struct strings strings;
	struct map ranks; /* to the process that calls MPI */
	uint32_t rank_count;
	uint32_t reference; /* the process whose clock is used */
	int64_t origin_ns;  /* on that clock */
	uint64_t length_ns; /* known after timeline_play() */
};

/* Refuses input without timed events, or with more than one MPI job. */
MUST_CHECK struct error *timeline_survey(struct timeline *timeline, const struct profile *profile,
					 const struct export_options *options);

struct timeline_player {
	/*
	 * The thread and the region are the timeline's, and time counts from its origin. A thread's
	 * events are in order, nested and balanced.
	 */
	struct error *(*event)(void *context, const struct recording_trace_event *event);
	struct error *(*end_thread)(void *context, uint32_t thread); /* may be NULL */
};

MUST_CHECK struct error *timeline_play(struct timeline *timeline,
				       const struct timeline_player *player, void *context);

/* The number of one that the survey has seen. */
uint32_t timeline_communicator(struct timeline *timeline, uint64_t identity);

/* Also serves as SCOPED(timeline_free). */
void timeline_free(struct timeline *timeline);
