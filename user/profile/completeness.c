// SPDX-License-Identifier: GPL-2.0-only
/* Counts stacks by why they end. */
#include "profile/completeness.h"

static const struct {
	const char *key, *cause, *remedy;
} stop_names[HPROF_STOPS] = {
	[HPROF_STOP_NOT_WALKED] = { "not_walked", NULL, NULL },
	[HPROF_STOP_ROOT] = { "root", NULL, NULL },
	[HPROF_STOP_NO_MAPPING] = { "no_mapping", "an address is in no known code",
				    "build hand-written and generated code with frame pointers or "
				    "call-frame information" },
	[HPROF_STOP_NO_TABLE] = { "no_table", "the image could not be read in time",
				  "keep it readable to the recorder, on a local disk" },
	[HPROF_STOP_NO_RULE] = { "no_rule", "no call-frame information and no frame pointer",
				 "build it with -fasynchronous-unwind-tables or "
				 "-fno-omit-frame-pointer, or install its debug file" },
	[HPROF_STOP_BAD_RULE] = { "bad_rule", "call-frame information that cannot be followed",
				  "check the .cfi directives of its assembly code" },
	[HPROF_STOP_UNREADABLE] = { "unreadable", "the stack could not be read",
				    "it was paged out or being switched, or the call-frame "
				    "information is wrong" },
	[HPROF_STOP_COPY_ENDED] = { "copy_ended",
				    "the stack is larger than the kernel's copy of it",
				    "record with --source signal or with the module, which walk "
				    "the stack in place" },
	[HPROF_STOP_NO_PROGRESS] = { "no_progress", "the walk stopped moving towards the root",
				     "check the .cfi directives of code that switches stacks" },
	[HPROF_STOP_DEPTH] = { "depth", "the stack is deeper than the limit",
			       "its innermost frames are right, so read self costs" },
};

const char *stop_key(enum hprof_stop stop)
{
	return stop_names[stop].key;
}

static void explain(const struct profile *profile, struct cut_stacks *cut)
{
	const char *problem = cut->image ? profile->images.items[cut->image].problem : NULL;

	cut->cause = stop_names[cut->stop].cause;
	cut->remedy = stop_names[cut->stop].remedy;
	if (cut->stop == HPROF_STOP_NO_TABLE && problem)
		cut->cause = problem;
	/* The module copies a stack only where it cannot walk it. */
	if (cut->stop == HPROF_STOP_COPY_ENDED &&
	    !strcmp(profile->runs.items[0].about.source, "module")) {
		cut->cause =
			"the module had no unwind table yet, and the stack is larger than its copy";
		cut->remedy = "record for longer, as tables arrive within the first moments";
	}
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
		uint64_t place = map_get(&places, cut.image, cut.stop);

		if (!place) {
			explain(profile, &cut);
			place = completeness->cuts.count + 1;
			TRY_ALLOC(vector_push(&completeness->cuts, cut) &&
				  map_put(&places, cut.image, cut.stop, place));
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
