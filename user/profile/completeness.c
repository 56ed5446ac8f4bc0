// SPDX-License-Identifier: GPL-2.0-only
/* Counts stacks by why they end. */
#include "profile/completeness.h"

static bool is_generated(const struct profile *profile, uint32_t image)
{
	return image && profile->images.items[image].kind == IMAGE_JIT;
}

static void explain(const struct profile *profile, struct cut_stacks *cut)
{
	const char *problem = cut->image ? profile->images.items[cut->image].problem : NULL;
	struct stop_advice advice = stop_advice(cut->stop, profile->runs.items[0].about.source,
						is_generated(profile, cut->image));
	bool is_imported = run_is_imported(&profile->runs.items[0]);

	if (cut->stop == HPROF_STOP_NO_TABLE && problem)
		advice = (struct stop_advice){ problem, is_imported ? "then read it again"
								    : "then record again" };
	if (cut->stop == HPROF_STOP_COPY_ENDED && is_imported)
		advice = (struct stop_advice){
			"the stack is larger than perf's copy of it",
			"record with --call-graph dwarf,65528, or with hprof"
		};
	cut->cause = advice.cause;
	cut->remedy = advice.remedy;
}

/* What the path from the root to a node has. */
struct path {
	uint32_t outermost_image : 30;
	uint32_t guessed : 1;
	uint32_t in_user : 1;
};

static struct path *trace_paths(const struct profile *profile)
{
	struct path *paths = calloc(profile->nodes.count + 1, sizeof(*paths));

	for (size_t number = 1; paths && number < profile->nodes.count; number++) {
		const struct profile_node *node = &profile->nodes.items[number];
		const struct profile_frame *frame = &profile->frames.items[node->frame];
		struct path path = paths[node->parent];

		if (!path.outermost_image &&
		    profile->images.items[frame->image].kind != IMAGE_UNKNOWN)
			path.outermost_image = frame->image;
		path.guessed |= frame->guessed;
		path.in_user |= !profile_frame_in_kernel(profile, frame);
		paths[number] = path;
	}
	return paths;
}

static int compare_cuts(const void *left, const void *right)
{
	const struct cut_stacks *a = left, *b = right;

	if (a->samples != b->samples)
		return COMPARE(b->samples, a->samples);
	return COMPARE(a->stop, b->stop) ?: COMPARE(a->image, b->image);
}

struct error *completeness_measure(const struct profile *profile, const struct selection *selection,
				   struct completeness *completeness)
{
	SCOPED(drop_memory) struct path *paths = trace_paths(profile);
	SCOPED(map_free) struct map places = { 0 }; /* in `cuts`, counted from 1 */

	TRY_ALLOC(paths);
	interned_for_each(cost, &profile->costs) {
		struct path path = paths[cost->node];
		uint64_t samples = cost->amount.samples;

		if (cost->stop == HPROF_STOP_NOT_WALKED ||
		    !selection_includes(selection, profile, cost))
			continue;
		completeness->walked += samples;
		completeness->by_stop[cost->stop] += samples;
		if (cost->stop == HPROF_STOP_ROOT) {
			completeness->guessed += path.guessed ? samples : 0;
			completeness->user += path.in_user ? samples : 0;
			completeness->user_exact += path.in_user && !path.guessed ? samples : 0;
			continue;
		}
		completeness->user += samples;

		struct cut_stacks cut = { .image = path.outermost_image, .stop = cost->stop };
		/* Each process has generated code of its own, and all of it has one remedy. */
		uint32_t culprit = is_generated(profile, cut.image) ? UINT32_MAX : cut.image;
		uint64_t place = map_get(&places, culprit, cut.stop);

		if (!place) {
			explain(profile, &cut);
			place = completeness->cuts.count + 1;
			TRY_ALLOC(vector_push(&completeness->cuts, cut) &&
				  map_put(&places, culprit, cut.stop, place));
		}
		completeness->cuts.items[place - 1].samples += samples;
	}
	vector_sort(&completeness->cuts, compare_cuts);
	return NULL;
}

void completeness_free(struct completeness *completeness)
{
	vector_free(&completeness->cuts);
}
