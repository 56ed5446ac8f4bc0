/* SPDX-License-Identifier: GPL-2.0-only */
/* For exporters: one tree of functions that all threads and events share, and their costs in it. */
#pragma once

#include "formats/exporter.h"
#include "profile/tree.h"

/* As in the top-down view, those of one name and image are one. */
struct shared_function {
	const char *name;
	uint32_t image;
	uint8_t kind; /* enum tree_kind */
	bool guessed;

	bool in_kernel;
	const char *file; /* the first that was seen, or NULL */
	uint32_t first_line;
};

struct shared_frame {
	uint32_t function, line; /* in the function's file, or 0 */
};

/* Its number is greater than its parent's. Node 0 is above all, and has no frame. */
struct shared_node {
	uint32_t parent, frame;
};

struct shared_cost {
	uint32_t event, thread, node;
	uint64_t value; /* never 0 */
};

/* Zeroed, it is empty. */
struct shared_tree {
	INTERNED(struct shared_function) functions;
	INTERNED(struct shared_frame) frames;
	INTERNED(struct shared_node) nodes;
	VECTOR(struct shared_cost) costs; /* in no order. Several may differ only in value */
};

/* Without lines, a function has one frame. */
MUST_CHECK struct error *shared_tree_build(const struct profile *profile,
					   const struct export_options *options, bool with_lines,
					   struct shared_tree *tree);

/* Also serves as SCOPED(shared_tree_free). */
void shared_tree_free(struct shared_tree *tree);
