/* SPDX-License-Identifier: GPL-2.0-only */
/* Counting through perf_event_open, as its two files share it. */
#pragma once

#include "source/counting_parts.h"
#include "source/perf_ring.h"

/* Those of one task and event are neighbours. */
struct open_counter {
	int fd, cpu;
	pid_t pid, tid; /* 0 where it counts for a CPU */
	size_t event;
};

/* It carries the counts of one counter's threads as they end, or with SIZE_MAX the threads' names.
 */
struct thread_ring {
	struct perf_ring ring;
	size_t event;
	uint64_t threads_ended;
};

struct perf_counting {
	VECTOR(struct open_counter) counters;
	VECTOR(struct thread_ring) rings;
	VECTOR(int) name_fds;
	uint64_t threads_begun; /* since the command's first */
	uint64_t threads_exited;
	bool records_lost;
	uint8_t spare[PERF_MAX_RECORD];
};

/* For --per-thread with a command, whose counters are inherited. */
MUST_CHECK struct error *perf_threads_watch_names(struct counting *counting);
MUST_CHECK struct error *perf_threads_watch_ends(struct counting *counting,
						 const struct open_counter *counter,
						 struct perf_event_attr attributes);

/* Gives the command's first thread what the others have left of `count`, if they have all ended. */
MUST_CHECK struct error *perf_threads_credit_first(struct counting *counting, size_t event,
						   uint64_t count);
