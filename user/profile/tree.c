// SPDX-License-Identifier: GPL-2.0-only
/* Merges the contexts of addresses into contexts of functions. */
#include "profile/tree.h"

#include "profile/tree_parts.h"
#include "profile/walk.h"

/* Where a stack starts. */
struct origin {
	const char *command;
	bool cut;
};

struct builder {
	const struct profile *profile;
	const struct tree_request *request;
	struct tree_view *view;
	INTERNED(struct origin) origins;
	VECTOR(uint32_t) way_back; /* where each frame that has been entered began */
	uint32_t at;
	size_t column;
};

static void builder_free(struct builder *builder)
{
	interned_free(&builder->origins);
	vector_free(&builder->way_back);
}

static struct error *step_down(struct builder *builder, struct tree_node *child)
{
	const struct tree_request *request = builder->request;
	struct tree_view *view = builder->view;
	const struct tree_node *parent = &view->nodes.items[builder->at];

	if (request->bottom_up
		    ? child->kind != TREE_LOOP && tree_nodes_are_alike(parent, child)
		    : request->root && !builder->at &&
			      (child->name != request->root || child->kind < TREE_FUNCTION))
		return NULL;
	child->parent = builder->at;
	child->depth = builder->at ? parent->depth + 1 : 0;
	child->guessed &= !request->bottom_up && builder->at;
	TRY_ALLOC(builder->at = intern(&view->nodes, child, guessed));
	return view->other_count ? tree_view_grow_others(view) : NULL;
}

static struct error *group_of(void *context, const struct profile_cost *cost, uint32_t *group)
{
	struct builder *builder = context;
	struct origin origin = { profile_process_of(builder->profile, cost->thread)->name,
				 stop_is_cut(cost->stop) };

	TRY_ALLOC(*group = intern(&builder->origins, &origin, cut));
	return NULL;
}

static struct error *begin_group(void *context, uint32_t group)
{
	static const char cut_name[] = TREE_CUT_NAME;
	struct builder *builder = context;
	struct origin origin = builder->origins.items[group];
	struct tree_node process = { .name = origin.command, .kind = TREE_PROCESS };
	struct tree_node cut = { .name = cut_name, .kind = TREE_CUT };

	builder->at = 0;
	TRY(step_down(builder, &process));
	return origin.cut ? step_down(builder, &cut) : NULL;
}

static struct error *enter(void *context, const struct profile_frame *frame)
{
	struct builder *builder = context;
	const struct profile_scope *scopes = profile_scopes_of(builder->profile, frame);
	bool apart = builder->request->merge == TREE_KEEP_IMAGES;

	TRY_ALLOC(vector_push(&builder->way_back, builder->at));
	for (uint32_t i = 0; i < frame->scope_count; i++) {
		const struct profile_function *function =
			&builder->profile->functions.items[scopes[i].function];
		struct tree_node node = {
			.name = function->name,
			.image = apart ? frame->image : 0,
			.kind = apart && i ? TREE_INLINED : TREE_FUNCTION,
			.guessed = frame->guessed && !i,
		};

		if (function->is_loop && builder->request->without_loops)
			continue;
		if (function->is_loop)
			node.kind = TREE_LOOP;
		TRY(step_down(builder, &node));
	}
	return NULL;
}

/* What is outside of the root stays at node 0. */
static struct error *add_cost(void *context, const struct profile_cost *cost)
{
	struct builder *builder = context;

	if (builder->column)
		tree_view_others(builder->view, builder->at)[builder->column - 1].self +=
			cost->amount.weight;
	else
		amount_add(&builder->view->nodes.items[builder->at].self, &cost->amount);
	return NULL;
}

static void leave(void *context, UNUSED const struct profile_frame *frame)
{
	struct builder *builder = context;

	builder->at = builder->way_back.items[--builder->way_back.count];
}

struct error *tree_view_grow_others(struct tree_view *view)
{
	while (view->others.count < view->nodes.count * view->other_count)
		TRY_ALLOC(vector_push(&view->others, (struct tree_weights){ 0 }));
	return NULL;
}

static void add_up(struct tree_view *view)
{
	struct tree_node *nodes = view->nodes.items;

	for (size_t number = view->nodes.count; number--;) {
		uint32_t parent = nodes[number].parent;

		amount_add(&nodes[number].total, &nodes[number].self);
		if (number)
			amount_add(&nodes[parent].total, &nodes[number].total);
		for (size_t i = 0; i < view->other_count; i++) {
			struct tree_weights *own = &tree_view_others(view, number)[i];

			own->total += own->self;
			tree_view_others(view, parent)[i].total += number ? own->total : 0;
		}
	}
}

bool tree_view_keeps(struct tree_view *view, uint32_t node, bool by_total, double percent_limit)
{
	for (size_t column = 0; column <= view->other_count; column++) {
		struct tree_weights weights = tree_view_weights(view, node, column);

		if (percent_of(by_total ? weights.total : weights.self,
			       view->limit_bases[column]) >= percent_limit)
			return true;
	}
	view->left_out_light = true;
	return false;
}

struct order {
	const struct tree_node *nodes;
	bool by_total;
};

static int lightest_first(const void *left, const void *right, void *context)
{
	const struct order *order = context;
	const struct tree_node *a = &order->nodes[*(const uint32_t *)left];
	const struct tree_node *b = &order->nodes[*(const uint32_t *)right];

	return COMPARE(a->parent, b->parent)				    ?:
	       (order->by_total ? 0 : COMPARE(a->self.weight, b->self.weight)) ?:
	       COMPARE(a->total.weight, b->total.weight) ?: strcmp(b->name, a->name) ?: COMPARE(b, a);
}

static struct error *link_nodes(struct tree_view *view, bool by_total, double percent_limit)
{
	struct tree_node *nodes = view->nodes.items;
	SCOPED(drop_memory) uint32_t *kept = calloc(view->nodes.count, sizeof(*kept));
	size_t count = 0;

	TRY_ALLOC(kept);
	for (size_t number = 1; number < view->nodes.count; number++)
		if (tree_view_keeps(view, number, by_total, percent_limit))
			kept[count++] = number;
	qsort_r(kept, count, sizeof(*kept), lightest_first, &(struct order){ nodes, by_total });
	for (size_t i = 0; i < count; i++) {
		struct tree_node *node = &nodes[kept[i]];

		node->next_sibling = nodes[node->parent].first_child;
		nodes[node->parent].first_child = kept[i];
	}
	return NULL;
}

/* The outermost calls of the root. A node comes after its parent. */
static struct error *measure_bases(struct tree_view *view, const char *root)
{
	const struct tree_node *nodes = view->nodes.items;
	size_t count = root ? view->nodes.count : 1;
	SCOPED(drop_memory) bool *is_inside = calloc(count, sizeof(*is_inside));

	TRY_ALLOC(is_inside);
	for (size_t node = 0; node < count; node++) {
		bool was_inside = is_inside[nodes[node].parent];

		is_inside[node] = was_inside || !root ||
				  (nodes[node].name == root && nodes[node].kind >= TREE_FUNCTION);
		for (size_t i = 0; is_inside[node] && !was_inside && i <= view->other_count; i++)
			view->limit_bases[i] += tree_view_weights(view, node, i).total;
	}
	return NULL;
}

/* Leaves the nodes without links to their children. */
static struct error *merge_contexts(const struct profile *profile, struct selection selection,
				    const struct tree_request *request, struct tree_view *view)
{
	static const struct profile_walker walker = { group_of, begin_group, enter, add_cost,
						      leave };
	SCOPED(builder_free)
	struct builder builder = { .profile = profile, .request = request, .view = view };

	view->other_count = request->other_count;
	TRY_ALLOC(vector_push(&view->nodes, (struct tree_node){ 0 }));
	TRY(tree_view_grow_others(view));
	TRY(profile_walk(profile, &selection, &walker, &builder));
	while (builder.column < request->other_count) {
		selection.event = request->other_events[builder.column++];
		TRY(profile_walk(profile, &selection, &walker, &builder));
	}
	interned_drop_index(&view->nodes);
	add_up(view);
	return measure_bases(view, request->root);
}

struct error *tree_view_build_as(const struct profile *profile, const struct selection *selection,
				 const struct tree_request *request, struct tree_view *view)
{
	SCOPED(tree_view_free) struct tree_view top_down = { 0 };

	TRY(merge_contexts(profile, *selection, request, request->bottom_up ? &top_down : view));
	if (request->bottom_up)
		TRY(tree_view_invert(&top_down, request, view));
	return link_nodes(view, !request->bottom_up || request->by_total, request->percent_limit);
}

struct error *tree_view_build(const struct profile *profile, const struct selection *selection,
			      enum tree_merge merge, struct tree_view *view)
{
	return tree_view_build_as(profile, selection, &(struct tree_request){ .merge = merge },
				  view);
}

uint32_t tree_view_next(const struct tree_view *view, uint32_t node, bool descend)
{
	const struct tree_node *nodes = view->nodes.items;

	if (descend && nodes[node].first_child)
		return nodes[node].first_child;
	while (node && !nodes[node].next_sibling)
		node = nodes[node].parent;
	return nodes[node].next_sibling;
}

void tree_view_free(struct tree_view *view)
{
	interned_free(&view->nodes);
	vector_free(&view->others);
}
