/* SPDX-License-Identifier: GPL-2.0-only */
/* Calling contexts by function, with inlined calls and loops as levels of their own. */
#pragma once

#include "profile/profile.h"

/* Above the outermost frame of a stack that does not reach its root. */
#define TREE_CUT_NAME "[cut]"

enum tree_kind {
	TREE_PROCESS, /* all processes of one name */
	TREE_CUT,
	TREE_FUNCTION,
	TREE_INLINED,
	TREE_LOOP, /* only where the frames have their loops */
};

/* A function's parts, clones and overloads share a name, and so a node. */
struct tree_node {
	const char *name;
	uint32_t parent;
	uint32_t image;
	uint8_t kind; /* enum tree_kind */
	bool guessed;

	uint32_t depth; /* 0 for a process */
	uint32_t first_child, next_sibling;
	struct amount self, total;
};

#define TREE_MAX_EVENTS 32

struct tree_weights {
	uint64_t self, total;
};

/* Node 0 is above the others, and has the total. Children come heaviest first, after their parent.
 */
struct tree_view {
	INTERNED(struct tree_node) nodes;
	VECTOR(struct tree_weights) others; /* for each node, those of each other event */
	size_t other_count;
	uint64_t limit_bases[TREE_MAX_EVENTS]; /* the weights that the limit is a percentage of */
	bool left_out_light, left_out_deep;
};

enum tree_merge {
	TREE_KEEP_IMAGES,
	TREE_MERGE_NAMES, /* no node has an image or is TREE_INLINED */
};

/* The whole tree, top down. */
MUST_CHECK struct error *tree_view_build(const struct profile *profile,
					 const struct selection *selection, enum tree_merge merge,
					 struct tree_view *view);

/* Of a bottom-up tree, which has a node for each piece of each stack. */
#define TREE_MAX_CALLERS 128
#define TREE_MAX_INVERTED_NODES (1 << 22)

struct tree_request {
	enum tree_merge merge;
	bool without_loops; /* even where the frames have them */

	/*
	 * Functions are at depth 0, and a node's children are its callers. Total is the cost of the
	 * stacks that hold the node's chain of calls, each counted once, and Self of those that end
	 * with it. Direct recursion is one call. Self chooses and orders the nodes, unless
	 * `by_total`.
	 */
	bool bottom_up, by_total;

	const char *root; /* NULL, or the name of the only function at depth 0, from the pool */
	/* Leaves out the nodes that have less of every event: of the root's total, if there is one.
	 */
	double percent_limit;
	const uint32_t *other_events; /* to measure beside the selection's */
	size_t other_count;
};

MUST_CHECK struct error *tree_view_build_as(const struct profile *profile,
					    const struct selection *selection,
					    const struct tree_request *request,
					    struct tree_view *view);

/* Column 0 is the selection's event, and the request's other events follow. */
static inline struct tree_weights tree_view_weights(const struct tree_view *view, uint32_t node,
						    size_t column)
{
	const struct tree_node *own = &view->nodes.items[node];

	return column ? view->others.items[node * view->other_count + column - 1]
		      : (struct tree_weights){ own->self.weight, own->total.weight };
}

/* Depth first, from 0 until 0 again. Without `descend` it passes over the node's callees. */
uint32_t tree_view_next(const struct tree_view *view, uint32_t node, bool descend);

/* Also serves as SCOPED(tree_view_free). */
void tree_view_free(struct tree_view *view);
