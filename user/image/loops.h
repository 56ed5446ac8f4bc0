/* SPDX-License-Identifier: GPL-2.0-only */
/* A function's loops as its source has them, among the calls that were inlined into it. */
#pragma once

#include "image/flow_graph.h"

#define MAX_LOOP_DEPTH 64 /* a deeper loop counts as part of the one around it */

/* The machine loops that have one place in the source, or without lines one machine loop. */
struct source_loop {
	uint64_t address; /* of the head of the first */
	uint32_t parent;  /* an earlier loop, or 0 */
	uint32_t depth, copies;

	/* As image_frames() would give them for its `for` line. None if that is unknown. */
	uint32_t first_frame, frame_count;
};

/* A function, an inlined call or a loop, and the line at which it enters the next, or runs. */
struct code_level {
	struct source_frame frame;
	uint32_t loop; /* 0 for the others */
};

/* Zeroed, it has none. Loops are counted from 1. */
struct function_loops {
	struct flow_graph flow;
	uint32_t *loop_of; /* by block: the innermost, or 0 */
	VECTOR(struct source_loop) loops;
	VECTOR(struct source_frame) frames;
	VECTOR(struct code_level) levels;
};

/* `range` is as for function_code_read(). */
MUST_CHECK struct error *function_loops_find(struct code_reader *reader,
					     const struct code_range *range,
					     struct function_loops *loops);

/* The block that holds an address, or NO_NODE. */
uint32_t function_loops_block(const struct function_loops *loops, uint64_t address);

/* Sets `loops->levels` to an address's `count` > 0 frames, with the loops around it among them. */
MUST_CHECK struct error *function_loops_nest(struct function_loops *loops, uint64_t address,
					     const struct source_frame *frames, size_t count);

/* Also serves as SCOPED(function_loops_free). */
void function_loops_free(struct function_loops *loops);

static inline const struct source_loop *function_loop(const struct function_loops *loops,
						      uint32_t number)
{
	return &loops->loops.items[number - 1];
}

/* Its line, and the function that has that line. Zeroed if unknown. */
static inline struct source_frame source_loop_place(const struct function_loops *loops,
						    const struct source_loop *loop)
{
	return loop->frame_count ? loops->frames.items[loop->first_frame + loop->frame_count - 1]
				 : (struct source_frame){ 0 };
}
