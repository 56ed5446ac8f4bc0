/* SPDX-License-Identifier: GPL-2.0-only */
/* What the builders of the top-down and the bottom-up tree share. */
#pragma once

#include "profile/tree.h"

/* Fills the empty `view`. Neither tree has links to children yet. */
MUST_CHECK struct error *tree_view_invert(const struct tree_view *top_down,
					  const struct tree_request *request,
					  struct tree_view *view);

/* Gives new nodes their zeros. */
MUST_CHECK struct error *tree_view_grow_others(struct tree_view *view);

/* Whether the node reaches the limit in any event. If not, the view notes that. */
bool tree_view_keeps(struct tree_view *view, uint32_t node, bool by_total, double percent_limit);

static inline struct tree_weights *tree_view_others(const struct tree_view *view, uint32_t node)
{
	return &view->others.items[node * view->other_count];
}

static inline bool tree_nodes_are_alike(const struct tree_node *a, const struct tree_node *b)
{
	return a->name == b->name && a->image == b->image && a->kind == b->kind;
}
