// SPDX-License-Identifier: GPL-2.0-only
/*
 * Turns a top-down tree into a bottom-up one. A bottom-up node stands for the contexts that end
 * with its chain of calls. They are a range of one array, which is sorted by the next caller to
 * give the node's children. So only the nodes that are kept cost anything, and no stack is ever
 * copied.
 */
#include "base/progress.h"
#include "profile/tree_parts.h"

/* A top-down node's place in depth-first order, and the number of nodes from it down. */
struct extent {
	uint32_t first, size;
};

struct context {
	uint32_t node;	 /* top-down */
	uint32_t caller; /* that node, or the one above it that the chain has reached */
};

struct range {
	uint32_t node; /* bottom-up */
	uint32_t first, count;
};

struct inverter {
	const struct tree_view *from;
	const struct tree_request *request;
	struct tree_view *view;
	struct extent *extents;
	VECTOR(struct context) contexts;
	VECTOR(struct range) unsplit;
};

static void inverter_free(struct inverter *inverter)
{
	free(inverter->extents);
	vector_free(&inverter->contexts);
	vector_free(&inverter->unsplit);
}

static struct error *measure_extents(struct inverter *inverter)
{
	const struct tree_node *nodes = inverter->from->nodes.items;
	size_t count = inverter->from->nodes.count;
	struct extent *extents = inverter->extents = calloc(count, sizeof(*extents));
	SCOPED(drop_memory) uint32_t *taken = calloc(count, sizeof(*taken));

	TRY_ALLOC(extents && taken);
	for (size_t node = count; --node;)
		extents[nodes[node].parent].size += ++extents[node].size;
	for (size_t node = 1; node < count; node++) {
		uint32_t parent = nodes[node].parent;

		extents[node].first = extents[parent].first + 1 + taken[parent];
		taken[parent] += extents[node].size;
	}
	return NULL;
}

static int by_caller(const void *left, const void *right, void *context)
{
	const struct inverter *inverter = context;
	const struct context *a = left, *b = right;
	const struct tree_node *x = &inverter->from->nodes.items[a->caller];
	const struct tree_node *y = &inverter->from->nodes.items[b->caller];

	return COMPARE((uintptr_t)x->name, (uintptr_t)y->name) ?: COMPARE(x->image, y->image) ?:
	       COMPARE(x->kind, y->kind) ?:
	       COMPARE(inverter->extents[a->node].first, inverter->extents[b->node].first);
}

/* Contexts come in depth-first order, so one that recurs lies in the extent of the last counted. */
static void add_up(struct inverter *inverter, const struct range *range)
{
	const struct tree_view *from = inverter->from;
	struct tree_node *sum = &inverter->view->nodes.items[range->node];
	uint32_t counted_until = 0;

	for (uint32_t at = range->first; at < range->first + range->count; at++) {
		uint32_t node = inverter->contexts.items[at].node;
		bool is_outermost = inverter->extents[node].first >= counted_until;

		amount_add(&sum->self, &from->nodes.items[node].self);
		if (is_outermost) {
			amount_add(&sum->total, &from->nodes.items[node].total);
			counted_until =
				inverter->extents[node].first + inverter->extents[node].size;
		}
		for (size_t i = 0; i < from->other_count; i++) {
			struct tree_weights *to = &tree_view_others(inverter->view, range->node)[i];

			to->self += tree_view_others(from, node)[i].self;
			to->total += is_outermost ? tree_view_others(from, node)[i].total : 0;
		}
	}
}

static bool has_self(const struct tree_view *view, uint32_t node)
{
	for (size_t column = 1; column <= view->other_count; column++)
		if (tree_view_weights(view, node, column).self)
			return true;
	return view->nodes.items[node].self.samples;
}

static struct error *add_node(struct inverter *inverter, uint32_t parent, struct range range)
{
	const struct tree_request *request = inverter->request;
	struct tree_view *view = inverter->view;
	const struct tree_node *caller =
		&inverter->from->nodes.items[inverter->contexts.items[range.first].caller];
	struct tree_node node = { caller->name, parent, caller->image, caller->kind,
				  .depth = parent ? view->nodes.items[parent].depth + 1 : 0 };

	range.node = view->nodes.count;
	if (range.node > TREE_MAX_INVERTED_NODES)
		return error_new(
			"the bottom-up tree has more than the limit of %d nodes; leave out the lightest with --percent-limit",
			TREE_MAX_INVERTED_NODES);
	TRY_ALLOC(vector_push(&view->nodes, node));
	TRY(tree_view_grow_others(view));
	add_up(inverter, &range);
	if ((request->by_total || has_self(view, range.node)) &&
	    tree_view_keeps(view, range.node, request->by_total, request->percent_limit)) {
		view->left_out_deep |= caller->parent && node.depth == TREE_MAX_CALLERS;
		TRY_ALLOC(!caller->parent || node.depth == TREE_MAX_CALLERS ||
			  vector_push(&inverter->unsplit, range));
	} else {
		view->others.count = --view->nodes.count * view->other_count;
	}
	return NULL;
}

static struct error *split(struct inverter *inverter, struct range range)
{
	const struct tree_node *nodes = inverter->from->nodes.items;
	struct context *contexts = inverter->contexts.items;
	uint32_t end = range.first + range.count;
	bool sorted = true;

	for (uint32_t at = range.first; at < end; at++) {
		if (range.node)
			contexts[at].caller = nodes[contexts[at].caller].parent;
		sorted = sorted && (at == range.first ||
				    by_caller(&contexts[at - 1], &contexts[at], inverter) < 0);
	}
	if (!sorted)
		qsort_r(&contexts[range.first], range.count, sizeof(*contexts), by_caller,
			inverter);
	for (uint32_t first = range.first, next; first < end; first = next) {
		for (next = first + 1; next < end; next++)
			if (!tree_nodes_are_alike(&nodes[contexts[first].caller],
						  &nodes[contexts[next].caller]))
				break;
		TRY(add_node(inverter, range.node, (struct range){ 0, first, next - first }));
	}
	return NULL;
}

/* A process or [cut] is at depth 0 only for its samples without a frame. */
static bool begins_chain(const struct inverter *inverter, uint32_t number)
{
	const struct tree_node *node = &inverter->from->nodes.items[number];
	const char *root = inverter->request->root;

	if (node->kind < TREE_FUNCTION)
		return !root && has_self(inverter->from, number);
	return !root || node->name == root;
}

struct error *tree_view_invert(const struct tree_view *top_down, const struct tree_request *request,
			       struct tree_view *view)
{
	SCOPED(inverter_free)
	struct inverter inverter = { .from = top_down, .request = request, .view = view };

	progress_begin(0, "finding callers");
	view->other_count = top_down->other_count;
	memcpy(view->limit_bases, top_down->limit_bases, sizeof(view->limit_bases));
	TRY_ALLOC(vector_push(&view->nodes, top_down->nodes.items[0]));
	for (size_t i = 0; i < view->other_count; i++)
		TRY_ALLOC(vector_push(&view->others, top_down->others.items[i]));
	TRY(measure_extents(&inverter));
	for (uint32_t node = 1; node < top_down->nodes.count; node++)
		TRY_ALLOC(!begins_chain(&inverter, node) ||
			  vector_push(&inverter.contexts, (struct context){ node, node }));
	TRY(split(&inverter, (struct range){ 0, 0, inverter.contexts.count }));
	while (inverter.unsplit.count)
		TRY(split(&inverter, inverter.unsplit.items[--inverter.unsplit.count]));
	return NULL;
}
