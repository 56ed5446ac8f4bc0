/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the statement that a machine loop was made from. */
#pragma once

#include "image/flow_graph.h"

/* As image_frames() gives them. */
struct call_chain {
	const struct source_frame *frames;
	size_t count;
};

struct loop_lines;

/* The arguments outlive it. */
MUST_CHECK struct error *loop_lines_open(struct image *image, const struct flow_graph *flow,
					 const struct loop_forest *forest,
					 struct loop_lines **lines);
void loop_lines_close(struct loop_lines *lines);
DEFINE_DROP(loop_lines, struct loop_lines, loop_lines_close)

/* `outer` is that of the loop around it. `found` is valid until the next call, and may be empty. */
MUST_CHECK struct error *loop_lines_find(struct loop_lines *lines, uint32_t loop,
					 struct call_chain outer, struct call_chain *found);

/* The number of frames in which both are in one call of one function. */
size_t call_chains_share(struct call_chain a, struct call_chain b);
