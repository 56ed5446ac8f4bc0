/* SPDX-License-Identifier: GPL-2.0-only */
/* The top-down view: calling contexts by function, with inlined calls as levels of their own. */
#pragma once

#include "profile/profile.h"

/* Above the outermost frame of a stack that does not reach its root. */
#define TREE_CUT_NAME "[cut]"

enum tree_kind {
	TREE_PROCESS, /* all processes of one name */
	TREE_CUT,
	TREE_FUNCTION,
	TREE_INLINED,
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

/* Node 0 is above the processes, and has the total. Children come heaviest first. */
struct tree_view {
	INTERNED(struct tree_node) nodes;
};

enum tree_merge {
	TREE_KEEP_IMAGES,
	TREE_MERGE_NAMES, /* no node has an image or is TREE_INLINED */
};

MUST_CHECK struct error *tree_view_build(const struct profile *profile,
					 const struct selection *selection, enum tree_merge merge,
					 struct tree_view *view);

/* Depth first, from 0 until 0 again. Without `descend` it passes over the node's callees. */
uint32_t tree_view_next(const struct tree_view *view, uint32_t node, bool descend);

/* Also serves as SCOPED(tree_view_free). */
void tree_view_free(struct tree_view *view);
