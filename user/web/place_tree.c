// SPDX-License-Identifier: GPL-2.0-only
#include "web/place_tree.h"

#include <xxhash.h>

#define ID_MASK ((UINT64_C(1) << 48) - 1)

static int compare_places(const void *left, const void *right, void *context)
{
	const struct profile *profile = context;
	const struct place *a = left, *b = right;
	const struct profile_process *of_a = profile_process_of(profile, a->thread);
	const struct profile_process *of_b = profile_process_of(profile, b->thread);

	return COMPARE(a->rank_plus_one - 1, b->rank_plus_one - 1) ?:
		       COMPARE(of_a->run, of_b->run) ?: COMPARE(of_a->pid, of_b->pid) ?:
		       COMPARE(profile->threads.items[a->thread].tid,
			       profile->threads.items[b->thread].tid) ?: COMPARE(a->thread, b->thread);
}

static uint64_t key_of(const struct profile *profile, uint32_t thread, bool by_rank)
{
	const uint64_t rank_plus_one = profile_process_of(profile, thread)->rank_plus_one;

	return by_rank ? rank_plus_one : profile->threads.items[thread].life;
}

static int by_place(const void *left, const void *right)
{
	return COMPARE(((const struct shared_cost *)left)->thread,
		       ((const struct shared_cost *)right)->thread);
}

/* A rank without any cost still lowers the mean. A thread that never ran is left out. */
static struct error *find_places(struct place_tree *tree, const struct profile *profile,
				 const struct selection *selection, bool by_rank)
{
	SCOPED(drop_memory) bool *has_cost = calloc(profile->threads.count + 1, sizeof(*has_cost));
	SCOPED(map_free) struct map numbers = { 0 };

	TRY_ALLOC(has_cost);
	vector_for_each(cost, &tree->shared.costs)
		has_cost[cost->thread] = true;
	for (uint32_t thread = 1; thread < profile->threads.count; thread++) {
		const uint64_t key = key_of(profile, thread, by_rank);
		const struct place place = {
			profile->lives.items[profile->threads.items[thread].life].latest,
			profile_process_of(profile, thread)->rank_plus_one
		};

		if (map_get(&numbers, key, 0) ||
		    !(has_cost[thread] ||
		      (by_rank && key && selection_includes_thread(selection, profile, thread))))
			continue;
		TRY_ALLOC(vector_push(&tree->places, place) && map_put(&numbers, key, 0, true));
	}
	if (tree->places.count)
		qsort_r(tree->places.items, tree->places.count, sizeof(struct place),
			compare_places, (void *)profile);
	for (size_t i = 0; i < tree->places.count; i++)
		TRY_ALLOC(map_put(&numbers, key_of(profile, tree->places.items[i].thread, by_rank),
				  0, i + 1));
	vector_for_each(cost, &tree->shared.costs)
		cost->thread = map_get(&numbers, key_of(profile, cost->thread, by_rank), 0) - 1;
	vector_sort(&tree->shared.costs, by_place);
	return NULL;
}

static struct error *name_paths(struct place_tree *tree, const struct profile *profile)
{
	const struct shared_tree *shared = &tree->shared;
	SCOPED(drop_memory) uint64_t *hashes = calloc(shared->functions.count + 1, sizeof(*hashes));

	TRY_ALLOC(hashes && (tree->ids = calloc(shared->nodes.count + 1, sizeof(*tree->ids))));
	for (size_t i = 1; i < shared->functions.count; i++) {
		const struct shared_function *function = &shared->functions.items[i];
		const char *image =
			function->image ? profile->images.items[function->image].name : "";

		hashes[i] = XXH3_64bits_withSeed(
			function->name, strlen(function->name),
			XXH3_64bits_withSeed(image, strlen(image),
					     2 * function->kind + function->guessed));
	}
	for (size_t i = 1; i < shared->nodes.count; i++) {
		const struct shared_node *node = &shared->nodes.items[i];

		tree->ids[i] =
			XXH3_64bits_withSeed(&hashes[shared->frames.items[node->frame].function],
					     sizeof(*hashes), tree->ids[node->parent]) &
			ID_MASK;
	}
	return NULL;
}

struct error *place_tree_build(struct place_tree *tree, const struct profile *profile,
			       const struct selection *selection, const struct rank_metrics *waits,
			       bool by_rank)
{
	/* The paths of wait states have no loops, and must fall on those of the samples. */
	struct export_options options = { .selection = *selection, .without_loops = true };

	options.selection.event = 0;
	TRY(shared_tree_build(profile, &options, false, &tree->shared));
	TRY(rank_metrics_graft(waits, profile, selection, &tree->shared));
	TRY(find_places(tree, profile, selection, by_rank));
	return name_paths(tree, profile);
}

void place_tree_free(struct place_tree *tree)
{
	shared_tree_free(&tree->shared);
	vector_free(&tree->places);
	free(tree->ids);
}
