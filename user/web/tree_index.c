// SPDX-License-Identifier: GPL-2.0-only
#include "web/tree_index.h"

#include <xxhash.h>

#include "web/name_search.h"

#define ID_MASK ((1ULL << 4 * TREE_ID_DIGITS) - 1)
#define FIRST_CHILDREN 30
#define MAX_BESIDE_PATH 3000

enum {
	NAME_MATCHES = 1,
	NAME_DIFFERS
};

/* A binary heap, with the heaviest node first. */
struct frontier {
	const struct tree_index *index;
	VECTOR(uint32_t) nodes;
};

static void frontier_free(struct frontier *frontier)
{
	vector_free(&frontier->nodes);
}

static bool precedes(const struct frontier *frontier, uint32_t a, uint32_t b)
{
	return (COMPARE(tree_index_weight(frontier->index, b),
			tree_index_weight(frontier->index, a))
			?: COMPARE(a, b)) < 0;
}

/* Passes over node 0. */
static bool frontier_push(struct frontier *frontier, uint32_t node)
{
	size_t at = frontier->nodes.count;

	if (!node || !vector_push(&frontier->nodes, node))
		return !node;
	for (; at && precedes(frontier, node, frontier->nodes.items[(at - 1) / 2]);
	     at = (at - 1) / 2)
		frontier->nodes.items[at] = frontier->nodes.items[(at - 1) / 2];
	frontier->nodes.items[at] = node;
	return true;
}

static uint32_t frontier_pop(struct frontier *frontier)
{
	uint32_t *nodes = frontier->nodes.items;
	size_t count = --frontier->nodes.count, at = 0;
	uint32_t first = nodes[0], last = nodes[count];

	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && precedes(frontier, nodes[child + 1], nodes[child]);
		if (precedes(frontier, last, nodes[child]))
			break;
		nodes[at] = nodes[child];
	}
	nodes[at] = last;
	return first;
}

struct error *tree_index_prepare(struct tree_index *index)
{
	const struct profile *profile = index->profile;
	SCOPED(map_free) struct map namesakes = { 0 };

	index->ids = calloc(index->view.nodes.count, sizeof(*index->ids));
	index->image_seeds = calloc(profile->images.count + 1, sizeof(*index->image_seeds));
	TRY_ALLOC(index->ids && index->image_seeds);
	interned_for_each(image, &profile->images) {
		uint64_t earlier = map_get(&namesakes, (uintptr_t)image->name, 0);

		TRY_ALLOC(map_put(&namesakes, (uintptr_t)image->name, 0, earlier + 1));
		index->image_seeds[image - profile->images.items] =
			XXH3_64bits_withSeed(image->name, strlen(image->name), earlier);
	}
	return NULL;
}

uint64_t tree_index_id(struct tree_index *index, uint32_t node)
{
	const struct tree_node *own = &index->view.nodes.items[node];

	if (node && !index->ids[node]) {
		uint64_t seed = (index->ids[own->parent] << 8 | own->kind << 1 | own->guessed) ^
				index->image_seeds[own->image];

		index->ids[node] =
			(XXH3_64bits_withSeed(own->name, strlen(own->name), seed) & ID_MASK) ?: 1;
	}
	return index->ids[node];
}

uint32_t tree_index_find(struct tree_index *index, uint64_t id)
{
	for (uint32_t node = 1; id && node < index->view.nodes.count; node++)
		if (tree_index_id(index, node) == id)
			return node;
	return 0;
}

/* That node, or the next of its siblings that counts. */
static uint32_t from(const struct tree_index *index, const bool *skipped, uint32_t node)
{
	while (node && skipped && skipped[node])
		node = index->view.nodes.items[node].next_sibling;
	return node;
}

static struct error *choose_path(const struct tree_index *index, uint32_t top, const bool *skipped,
				 struct node_list *chosen)
{
	const struct tree_node *nodes = index->view.nodes.items;
	size_t length = top ? nodes[top].depth + 2 : 1;

	TRY_ALLOC(vector_reserve(&chosen->nodes, length));
	chosen->nodes.count = length;
	for (uint32_t node = top, at = length; at--; node = nodes[node].parent)
		chosen->nodes.items[at] = node;
	for (size_t at = 0; at + 1 < length; at++) {
		uint32_t child = from(index, skipped, nodes[chosen->nodes.items[at]].first_child);

		for (size_t left = MIN(FIRST_CHILDREN, MAX_BESIDE_PATH / length); child && left;
		     left--, child = from(index, skipped, nodes[child].next_sibling))
			TRY_ALLOC(child == chosen->nodes.items[at + 1] ||
				  vector_push(&chosen->nodes, child));
	}
	return NULL;
}

struct error *tree_index_choose(const struct tree_index *index, uint32_t top, size_t limit,
				bool only_children, const bool *skipped, struct node_list *chosen)
{
	const struct tree_node *nodes = index->view.nodes.items;
	SCOPED(frontier_free) struct frontier frontier = { .index = index };
	uint32_t child = from(index, skipped, nodes[top].first_child);

	TRY(choose_path(index, top, skipped, chosen));
	for (size_t left = only_children ? limit : MIN(limit, FIRST_CHILDREN); child && left;
	     left--, limit--, child = from(index, skipped, nodes[child].next_sibling))
		TRY_ALLOC(vector_push(&chosen->nodes, child) &&
			  (only_children || frontier_push(&frontier, nodes[child].first_child)));
	TRY_ALLOC(frontier_push(&frontier, child));
	for (; limit && frontier.nodes.count; limit--) {
		uint32_t node = frontier_pop(&frontier);

		TRY_ALLOC(vector_push(&chosen->nodes, node) &&
			  frontier_push(&frontier, nodes[node].first_child) &&
			  frontier_push(&frontier, from(index, skipped, nodes[node].next_sibling)));
	}
	return NULL;
}

struct error *tree_index_search(const struct tree_index *index, const char *search,
				struct tree_matches *matches)
{
	const struct tree_node *nodes = index->view.nodes.items;
	size_t count = index->view.nodes.count;
	SCOPED(map_free) struct map verdicts = { 0 };

	matches->is_match = calloc(count, sizeof(*matches->is_match));
	matches->weights = calloc(count, sizeof(*matches->weights));
	TRY_ALLOC(matches->is_match && matches->weights);
	for (size_t node = count; --node;) {
		uint64_t verdict = map_get(&verdicts, (uintptr_t)nodes[node].name, 0);

		if (!verdict) {
			verdict = name_matches(nodes[node].name, search) ? NAME_MATCHES
									 : NAME_DIFFERS;
			TRY_ALLOC(map_put(&verdicts, (uintptr_t)nodes[node].name, 0, verdict));
		}
		matches->is_match[node] = verdict == NAME_MATCHES;
		if (matches->is_match[node])
			matches->weights[node] = tree_index_weight(index, node);
		matches->weights[nodes[node].parent] += matches->weights[node];
	}
	return NULL;
}

void tree_matches_free(struct tree_matches *matches)
{
	free(matches->is_match);
	free(matches->weights);
}

void tree_index_free(struct tree_index *index)
{
	tree_view_free(&index->view);
	free(index->image_seeds);
	free(index->ids);
}
