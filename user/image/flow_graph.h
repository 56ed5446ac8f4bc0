/* SPDX-License-Identifier: GPL-2.0-only */
/* A function's basic blocks, and the ways from one to another. */
#pragma once

#include "image/function_code.h"
#include "image/loop_forest.h"

/*
 * Its first nodes are the blocks, by address. Each later one stands for a jump table, so that many
 * jumps through one table cost no more than their sum.
 */
struct flow_graph {
	struct function_code code;
	VECTOR(uint32_t) starts; /* the first instruction of each block, and then their count */
	uint32_t *block_of;	 /* by instruction */
	struct graph graph;
	uint32_t entry;
};

/* `range` is as for function_code_read(). */
MUST_CHECK struct error *flow_graph_build(struct code_reader *reader,
					  const struct code_range *range, struct flow_graph *flow);

/* Also serves as SCOPED(flow_graph_free). */
void flow_graph_free(struct flow_graph *flow);

static inline uint32_t flow_graph_block_count(const struct flow_graph *flow)
{
	return flow->starts.count - 1;
}

static inline const struct operation *flow_graph_first(const struct flow_graph *flow,
						       uint32_t block)
{
	return &flow->code.operations.items[flow->starts.items[block]];
}

static inline const struct operation *flow_graph_last(const struct flow_graph *flow, uint32_t block)
{
	return flow_graph_first(flow, block + 1) - 1;
}
