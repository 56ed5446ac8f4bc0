/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What a recording holds of regions and messages.
 *
 * A visitor is given each region and each path once in a run, numbered 1, 2, 3 and so on, before
 * anything names it. A writer takes any numbers but 0, and the same definition any number of times.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include <hprof/trace.h>

/* Those of a run differ in kind or name, or as functions in their file. */
struct recording_region {
	uint32_t number;
	enum hprof_region_kind kind;
	const char *name; /* of a function, mangled or not */
	const char *file; /* "" if unknown */
	uint32_t line;
};

/* The regions that are open at once: those of `parent`, which is 0 for none, and one more. */
struct recording_region_path {
	uint32_t number, parent, region;
};

/*
 * Each thread's come in the order of their times, but threads are interleaved anyhow. The recorder
 * nests and balances them; damage or a killed recorder may not leave them so.
 */
struct recording_trace_event {
	uint64_t time_ns;
	uint32_t thread; /* a thread may have several numbers: its IDs and start identify it */
	uint8_t kind;	 /* enum hprof_trace_kind */
	bool has_iteration;

	/* An ENTER or LEAVE at the edge of the file, a pause, a gap or the thread's life. */
	bool is_cut;
	union {
		struct {
			uint32_t region;    /* ENTER and LEAVE */
			uint32_t call_site; /* ENTER: a frame, or 0 */
			uint64_t iteration; /* ENTER */
		};
		uint64_t lost; /* GAP: so many events */
		struct hprof_message message;
	};
};

/*
 * Over laps. A lap is all visits within one iteration, the region's own or that of the nearest one
 * around it. Without iterations it is one visit. One that was cut is left out.
 */
struct recording_spread {
	uint64_t laps, min_ns, max_ns, total_ns;
	double squares; /* the sum of the squared deviations from the mean, in ns^2 */
	bool by_iteration;
	uint64_t slowest; /* with `by_iteration`: the one that took `max_ns` */
};

void recording_spread_add(struct recording_spread *sum, const struct recording_spread *more);

struct recording_count {
	const char *name;
	uint64_t value;
};

/* Those of one thread and path add up. Time and counters include the regions inside it. */
struct recording_region_sum {
	uint32_t thread, path;
	uint64_t visits, time_ns;
	uint64_t sent, received; /* bytes of the messages and collective operations right in it */
	struct recording_spread spread;
	size_t counter_count;
	struct recording_count counters[HPROF_MAX_REGION_COUNTERS];
};

/* Point-to-point messages. Those of one thread and peer add up. */
struct recording_traffic {
	uint32_t thread;
	uint32_t peer; /* a rank of the world */
	uint64_t sends, sent, receives, received;
};

#define RECORDING_MAX_RANK_RANGES 65536
#define RECORDING_MAX_RANKS (1 << 24)

/* Any of its members' runs may have it, and more than once. */
struct recording_communicator {
	uint64_t identity;
	const char *name;		  /* or "" */
	const struct hprof_ranks *ranges; /* the members, in the order of their own ranks */
	size_t range_count;
};

/* Each segment repeats it. */
struct recording_rank {
	uint32_t pid;
	uint32_t rank, size; /* rank < size <= RECORDING_MAX_RANKS */
	uint64_t job;	     /* the same in all of its ranks, or 0 */
};

/* At `time_ns` on that process's clock, rank 0's read that plus `offset_ns`, within `error_ns`. */
struct recording_clock_offset {
	uint32_t pid;
	uint64_t time_ns;
	int64_t offset_ns;
	uint64_t error_ns;
};
