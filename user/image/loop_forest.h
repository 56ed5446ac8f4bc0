/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The nested loops of any directed graph, in nearly linear time. A depth-first search meets a
 * loop's head first, and the loop is all below the head that leads back to it. Where each loop has
 * one entry, these are the natural loops. Otherwise the entry that is met first is the head.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/vector.h"

#define NO_NODE UINT32_MAX

/* The edges of node N lead to targets[first_edge[N]], up to targets[first_edge[N + 1]]. */
struct graph {
	uint32_t node_count;
	uint32_t *first_edge, *targets;
};

struct forest_loop {
	uint32_t head;
	uint32_t parent; /* an earlier loop, or NO_NODE */
	uint32_t end;	 /* the loops inside it come next, and stop before this one */
};

struct loop_forest {
	VECTOR(struct forest_loop) loops;
	uint32_t *loop_of; /* by node: the innermost, or NO_NODE */
};

/* The search starts at `entry`, and then at each node that it has not met, in their order. */
MUST_CHECK struct error *loop_forest_find(const struct graph *graph, uint32_t entry,
					  struct loop_forest *forest);

/* Also serves as SCOPED(loop_forest_free). */
void loop_forest_free(struct loop_forest *forest);

static inline bool loop_forest_holds(const struct loop_forest *forest, uint32_t loop, uint32_t node)
{
	return forest->loop_of[node] >= loop &&
	       forest->loop_of[node] < forest->loops.items[loop].end;
}
