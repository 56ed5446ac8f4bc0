// SPDX-License-Identifier: GPL-2.0-only
/* Steps have only names, so they join the sampled call paths by those. */
#include "formats/rank_metrics.h"

#include <xxhash.h>

#include "base/text.h"
#include "formats/shared_tree.h"

#define ANYWHERE UINT64_MAX
#define AMBIGUOUS UINT32_MAX

struct graft {
	const struct rank_metrics *metrics;
	struct shared_tree *tree;
	struct map nodes;   /* by name, and parent or ANYWHERE */
	struct map threads; /* by rank plus one */
	uint32_t *by_step;  /* first whether it is needed, then its node */
};

static void graft_free(struct graft *graft)
{
	map_free(&graft->nodes);
	map_free(&graft->threads);
	free(graft->by_step);
}

/* Samples see an MPI call by the name that the wrappers call. */
static uint64_t hash_name(const char *name)
{
	name += text_starts_with(name, "PMPI_");
	return XXH3_64bits(name, strlen(name));
}

static struct error *index_nodes(struct graft *graft)
{
	const struct shared_tree *tree = graft->tree;

	for (uint32_t number = 1; number < tree->nodes.count; number++) {
		const struct shared_node *node = &tree->nodes.items[number];
		uint64_t name = hash_name(
			tree->functions.items[tree->frames.items[node->frame].function].name);

		TRY_ALLOC(map_put(&graft->nodes, name, node->parent, number) &&
			  map_put(&graft->nodes, name, ANYWHERE,
				  map_get(&graft->nodes, name, ANYWHERE) ? AMBIGUOUS : number));
	}
	return NULL;
}

/* A path may lack the callers of main(), and sampled ones have no regions. */
static struct error *place_step(struct graft *graft, const struct named_step *step, uint32_t *node)
{
	struct shared_tree *tree = graft->tree;
	uint32_t parent = step->parent ? graft->by_step[step->parent] : 0;
	uint64_t name = hash_name(step->name);
	uint32_t only = parent ? 0 : map_get(&graft->nodes, name, ANYWHERE);

	*node = map_get(&graft->nodes, name, parent) ?: only == AMBIGUOUS ? 0 : only;
	if (*node || step->is_region) {
		*node = *node ?: parent;
		return NULL;
	}

	struct shared_function function = { step->name, .kind = TREE_FUNCTION };
	struct shared_frame frame = { .function = intern(&tree->functions, &function, guessed) };
	struct shared_node fresh = { parent, intern(&tree->frames, &frame, line) };

	TRY_ALLOC(frame.function && fresh.frame && (*node = intern(&tree->nodes, &fresh, frame)) &&
		  map_put(&graft->nodes, name, parent, *node));
	return NULL;
}

static struct error *place_steps(struct graft *graft)
{
	const struct rank_metrics *metrics = graft->metrics;

	TRY_ALLOC(graft->by_step = calloc(metrics->steps.count + 1, sizeof(*graft->by_step)));
	vector_for_each(value, &metrics->values)
		graft->by_step[value->step] = true;
	for (size_t step = metrics->steps.count; step; step--)
		graft->by_step[metrics->steps.items[step - 1].parent] |= graft->by_step[step];
	graft->by_step[0] = 0;
	for (size_t step = 1; step <= metrics->steps.count; step++)
		if (graft->by_step[step])
			TRY(place_step(graft, &metrics->steps.items[step - 1],
				       &graft->by_step[step]));
	return NULL;
}

/* Of those that began a process, the one with the most time between its samples. */
static struct error *find_main_threads(struct graft *graft, const struct profile *profile)
{
	for (uint32_t number = 1; number < profile->threads.count; number++) {
		const struct profile_thread *thread = &profile->threads.items[number];
		const struct profile_process *process = profile_process_of(profile, number);
		const struct profile_thread *best =
			&profile->threads
				 .items[map_get(&graft->threads, process->rank_plus_one, 0)];

		if (!best->process ||
		    (thread->tid == process->pid &&
		     thread->last_ns - thread->first_ns >= best->last_ns - best->first_ns))
			TRY_ALLOC(map_put(&graft->threads, process->rank_plus_one, 0, number));
	}
	return NULL;
}

struct error *rank_metrics_graft(const struct rank_metrics *metrics, const struct profile *profile,
				 const struct selection *selection, struct shared_tree *tree)
{
	SCOPED(graft_free) struct graft graft = { metrics, .tree = tree };

	if (!metrics->values.count)
		return NULL;
	TRY(index_nodes(&graft));
	TRY(place_steps(&graft));
	TRY(find_main_threads(&graft, profile));
	vector_for_each(value, &metrics->values) {
		struct shared_cost cost = { profile->events.count + value->metric,
					    map_get(&graft.threads, value->rank + 1, 0),
					    graft.by_step[value->step], value->ns };

		if (cost.thread && selection_includes_thread(selection, profile, cost.thread))
			TRY_ALLOC(vector_push(&tree->costs, cost));
	}
	return NULL;
}
