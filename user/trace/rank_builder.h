/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns the events of one process's threads into a rank's calls and transfers. */
#pragma once

#include "trace/trace.h"

/* What a region is to a thread that enters it. */
struct region_traits {
	const char *name;
	enum hprof_region_kind kind;
	enum call_role role;
};

struct open_region {
	uint32_t region, path;
};

/* Zeroed, it is empty. */
struct thread_builder {
	struct lane lane;
	VECTOR(struct open_region) open;
	size_t call_depth;   /* of `open` with the running MPI call, or 0 */
	uint32_t call;	     /* that, or the one before */
	uint32_t lane_count; /* its index in the rank plus one, once it has called MPI */
	int64_t last_ns;
};

struct message_event;

/* Set `steps` and `paths`, and zero the rest. */
struct rank_builder {
	struct steps *steps;
	struct map *paths; /* steps by their parent and the run's region */
	struct rank rank;
	bool is_rank;
	VECTOR(struct thread_builder *) threads;
	VECTOR(struct message_event) messages;
	uint32_t lane_count;
	int64_t gap_ns;
};

/* NULL if memory ran out. */
struct thread_builder *rank_builder_add_thread(struct rank_builder *builder);

/* `region` and `site` are those of an ENTER. */
MUST_CHECK struct error *rank_builder_take(struct rank_builder *builder,
					   struct thread_builder *thread,
					   const struct recording_trace_event *event,
					   const struct region_traits *region, uint32_t site);

/* Completes its `rank`, which the caller may then move away. */
MUST_CHECK struct error *rank_builder_finish(struct rank_builder *builder);
void rank_builder_free(struct rank_builder *builder);

static inline int64_t trace_time(uint64_t ns)
{
	return (int64_t)MIN(ns, (uint64_t)TRACE_MAX_NS);
}
