// SPDX-License-Identifier: GPL-2.0-only
/* Depth-first traversal of a tree that stores only parents. */
#include "profile/walk.h"

#include "base/progress.h"

/* A node's lists in the current group. Leaving the node empties them for the next group. */
struct links {
	uint32_t first_child, next_sibling, first_cost;
};

struct walk {
	const struct profile *profile;
	const struct profile_walker *walker;
	void *context;
	struct links *links;
	uint32_t *next_cost;
	uint64_t costs_done;
};

static bool is_in_use(const struct links *links)
{
	return links->first_child || links->first_cost;
}

/* Hangs a cost on its node, and the node and its callers on their parents if they are not yet. */
static void link_cost(struct walk *walk, uint32_t cost)
{
	uint32_t node = walk->profile->costs.items[cost].node;
	bool linked = is_in_use(&walk->links[node]);

	walk->next_cost[cost] = walk->links[node].first_cost;
	walk->links[node].first_cost = cost;
	while (node && !linked) {
		uint32_t parent = walk->profile->nodes.items[node].parent;

		linked = is_in_use(&walk->links[parent]);
		walk->links[node].next_sibling = walk->links[parent].first_child;
		walk->links[parent].first_child = node;
		node = parent;
	}
}

static const struct profile_frame *frame_of(const struct profile *profile, uint32_t node)
{
	return &profile->frames.items[profile->nodes.items[node].frame];
}

static struct error *traverse(struct walk *walk)
{
	const struct profile *profile = walk->profile;

	for (uint32_t node = 0;;) {
		struct links *links = &walk->links[node];

		for (; links->first_cost; links->first_cost = walk->next_cost[links->first_cost]) {
			TRY(walk->walker->cost(walk->context,
					       &profile->costs.items[links->first_cost]));
			progress_at(++walk->costs_done);
		}
		if (links->first_child) {
			node = links->first_child;
			links->first_child = walk->links[node].next_sibling;
			TRY(walk->walker->enter(walk->context, frame_of(profile, node)));
		} else if (node) {
			walk->walker->leave(walk->context, frame_of(profile, node));
			node = profile->nodes.items[node].parent;
		} else {
			return NULL;
		}
	}
}

struct error *profile_walk(const struct profile *profile, const struct selection *selection,
			   const struct profile_walker *walker, void *context)
{
	SCOPED(drop_memory) struct links *links = calloc(profile->nodes.count + 1, sizeof(*links));
	SCOPED(drop_memory) uint32_t *next = calloc(profile->costs.count + 1, sizeof(*next));
	SCOPED(drop_vector) VECTOR(uint32_t) first_of_group = { 0 };
	struct walk walk = { profile, walker, context, links, next, 0 };
	uint64_t count = 0;

	TRY_ALLOC(links && next);
	for (uint32_t cost = 1; cost < profile->costs.count; cost++) {
		uint32_t group = 1;

		if (!selection_includes(selection, profile, &profile->costs.items[cost]))
			continue;
		if (walker->group_of)
			TRY(walker->group_of(context, &profile->costs.items[cost], &group));
		while (first_of_group.count <= group)
			TRY_ALLOC(vector_push(&first_of_group, 0));
		next[cost] = first_of_group.items[group];
		first_of_group.items[group] = cost;
		count++;
	}
	progress_begin(count, "adding up calling contexts");
	for (uint32_t group = 1; group < first_of_group.count; group++) {
		if (!first_of_group.items[group])
			continue;
		for (uint32_t cost = first_of_group.items[group], after; cost; cost = after) {
			after = next[cost];
			link_cost(&walk, cost);
		}
		if (walker->begin_group)
			TRY(walker->begin_group(context, group));
		TRY(traverse(&walk));
	}
	return NULL;
}
