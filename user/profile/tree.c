// SPDX-License-Identifier: GPL-2.0-only
/* Merges the contexts of addresses into contexts of functions. */
#include "profile/tree.h"

#include "profile/walk.h"

/* Where a stack starts. */
struct origin {
	const char *command;
	bool cut;
};

struct builder {
	const struct profile *profile;
	struct tree_view *view;
	enum tree_merge merge;
	INTERNED(struct origin) origins;
	uint32_t at;
};

static void builder_free(struct builder *builder)
{
	interned_free(&builder->origins);
}

static struct error *step_down(struct builder *builder, struct tree_node *child)
{
	child->parent = builder->at;
	child->depth = builder->at ? builder->view->nodes.items[builder->at].depth + 1 : 0;
	TRY_ALLOC(builder->at = intern(&builder->view->nodes, child, guessed));
	return NULL;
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
	bool apart = builder->merge == TREE_KEEP_IMAGES;

	for (uint32_t i = 0; i < frame->scope_count; i++) {
		struct tree_node node = {
			.name = builder->profile->functions.items[scopes[i].function].name,
			.image = apart ? frame->image : 0,
			.kind = apart && i ? TREE_INLINED : TREE_FUNCTION,
			.guessed = frame->guessed && !i,
		};

		TRY(step_down(builder, &node));
	}
	return NULL;
}

static struct error *add_cost(void *context, const struct profile_cost *cost)
{
	struct builder *builder = context;

	amount_add(&builder->view->nodes.items[builder->at].self, &cost->amount);
	return NULL;
}

static void leave(void *context, const struct profile_frame *frame)
{
	struct builder *builder = context;

	for (uint32_t left = frame->scope_count; left; left--)
		builder->at = builder->view->nodes.items[builder->at].parent;
}

static int lightest_first(const void *left, const void *right, void *context)
{
	const struct tree_node *nodes = context;
	const struct tree_node *a = &nodes[*(const uint32_t *)left];
	const struct tree_node *b = &nodes[*(const uint32_t *)right];

	if (a->parent != b->parent || a->total.weight != b->total.weight)
		return COMPARE(a->parent, b->parent) ?: COMPARE(a->total.weight, b->total.weight);
	return strcmp(b->name, a->name) ?: COMPARE(b, a);
}

static struct error *link_nodes(struct tree_view *view)
{
	struct tree_node *nodes = view->nodes.items;
	size_t count = view->nodes.count - 1;
	SCOPED(drop_memory) uint32_t *order = calloc(count, sizeof(*order));

	TRY_ALLOC(order);
	for (size_t number = count; number; number--) {
		amount_add(&nodes[number].total, &nodes[number].self);
		amount_add(&nodes[nodes[number].parent].total, &nodes[number].total);
		order[number - 1] = number;
	}
	qsort_r(order, count, sizeof(*order), lightest_first, nodes);
	for (size_t i = 0; i < count; i++) {
		struct tree_node *node = &nodes[order[i]];

		node->next_sibling = nodes[node->parent].first_child;
		nodes[node->parent].first_child = order[i];
	}
	return NULL;
}

struct error *tree_view_build(const struct profile *profile, const struct selection *selection,
			      enum tree_merge merge, struct tree_view *view)
{
	static const struct profile_walker walker = { group_of, begin_group, enter, add_cost,
						      leave };
	SCOPED(builder_free)
	struct builder builder = { .profile = profile, .view = view, .merge = merge };

	TRY(profile_walk(profile, selection, &walker, &builder));
	interned_drop_index(&view->nodes);
	if (view->nodes.count)
		return link_nodes(view);
	TRY_ALLOC(vector_push(&view->nodes, (struct tree_node){ 0 }));
	return NULL;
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
}
