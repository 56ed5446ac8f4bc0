/* SPDX-License-Identifier: GPL-2.0-only */
/* A tree that is kept to be asked for its parts: by IDs that last, by weight, and by name. */
#pragma once

#include "profile/tree.h"

/* Fill in the first three, and zero the rest. */
struct tree_index {
	const struct profile *profile;
	struct tree_view view;
	bool by_self; /* the weight that orders its children */

	uint64_t *image_seeds;
	uint64_t *ids; /* by node; 0 until it is needed */
};

struct node_list {
	VECTOR(uint32_t) nodes;
};

/* By node. */
struct tree_matches {
	bool *is_match;
	uint64_t *weights; /* of the stacks that have a match at the node or below it */
};

/* The root's is 0. Another is a hash of the names on its path, and so the same in any selection. */
#define TREE_ID_DIGITS 13

static inline uint64_t tree_index_weight(const struct tree_index *index, uint32_t node)
{
	const struct tree_node *own = &index->view.nodes.items[node];

	return index->by_self && node ? own->self.weight : own->total.weight;
}

MUST_CHECK struct error *tree_index_prepare(struct tree_index *index);

/* Its parent's must have been asked for. */
uint64_t tree_index_id(struct tree_index *index, uint32_t node);

/* 0 if no node has it. */
uint32_t tree_index_find(struct tree_index *index, uint64_t id);

/*
 * Lists the path from the root to `top`, some of the heaviest children of each node on it, and the
 * `limit` heaviest other nodes below `top`. A node follows its parent. With `only_children` those
 * are all children of `top`. `skipped` may be NULL, or is by node and leaves out those that it has.
 */
MUST_CHECK struct error *tree_index_choose(const struct tree_index *index, uint32_t top,
					   size_t limit, bool only_children, const bool *skipped,
					   struct node_list *chosen);

/* `search` is as for name_matches(). */
MUST_CHECK struct error *tree_index_search(const struct tree_index *index, const char *search,
					   struct tree_matches *matches);

/* These also serve in SCOPED(). */
void tree_matches_free(struct tree_matches *matches);
void tree_index_free(struct tree_index *index);
