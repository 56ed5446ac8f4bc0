// SPDX-License-Identifier: GPL-2.0-only
/* One walk for each event. */
#include "formats/shared_tree.h"

#include "profile/walk.h"

enum {
	GROUP_WHOLE = 1,
	GROUP_CUT
};

struct grower {
	const struct profile *profile;
	const struct export_options *options;
	struct shared_tree *tree;
	bool with_lines;
	uint32_t at;
};

static struct error *step_down(struct grower *grower, const struct shared_function *fresh)
{
	struct shared_tree *tree = grower->tree;
	struct shared_frame frame = { .function = intern(&tree->functions, fresh, guessed) };

	TRY_ALLOC(frame.function);

	struct shared_function *function = &tree->functions.items[frame.function];

	function->file = function->file ?: fresh->file;
	if (fresh->first_line && function->file == fresh->file) {
		function->first_line = MIN(function->first_line ?: UINT32_MAX, fresh->first_line);
		frame.line = grower->with_lines ? fresh->first_line : 0;
	}

	struct shared_node node = { grower->at, intern(&tree->frames, &frame, line) };

	TRY_ALLOC(node.frame && (grower->at = intern(&tree->nodes, &node, frame)));
	return NULL;
}

static struct error *group_of(void *context, const struct profile_cost *cost, uint32_t *group)
{
	if (export_value(((struct grower *)context)->options, &cost->amount))
		*group = stop_is_cut(cost->stop) ? GROUP_CUT : GROUP_WHOLE;
	else
		*group = 0;
	return NULL;
}

static struct error *begin_group(void *context, uint32_t group)
{
	static const struct shared_function cut = { .name = TREE_CUT_NAME, .kind = TREE_CUT };

	((struct grower *)context)->at = 0;
	return group == GROUP_CUT ? step_down(context, &cut) : NULL;
}

static struct error *enter(void *context, const struct profile_frame *frame)
{
	const struct profile *profile = ((struct grower *)context)->profile;
	const struct profile_scope *scopes = profile_scopes_of(profile, frame);
	const bool without_loops = ((struct grower *)context)->options->without_loops;

	for (uint32_t i = 0; i < frame->scope_count; i++) {
		const struct profile_function *own = &profile->functions.items[scopes[i].function];
		struct shared_function function = {
			.name = own->name,
			.image = frame->image,
			.kind = i ? TREE_INLINED : TREE_FUNCTION,
			.guessed = frame->guessed && !i,
			.in_kernel = profile_frame_in_kernel(profile, frame),
			.file = scopes[i].file,
			.first_line = scopes[i].line,
		};

		if (own->is_loop && without_loops)
			continue;
		if (own->is_loop)
			function.kind = TREE_LOOP;
		TRY(step_down(context, &function));
	}
	return NULL;
}

static struct error *add_cost(void *context, const struct profile_cost *cost)
{
	struct grower *grower = context;

	TRY_ALLOC(
		vector_push(&grower->tree->costs,
			    (struct shared_cost){ cost->event, cost->thread, grower->at,
						  export_value(grower->options, &cost->amount) }));
	return NULL;
}

static void leave(void *context, const struct profile_frame *frame)
{
	struct grower *grower = context;
	const struct profile *profile = grower->profile;
	const struct profile_scope *scopes = profile_scopes_of(profile, frame);

	for (uint32_t i = 0; i < frame->scope_count; i++)
		if (!grower->options->without_loops ||
		    !profile->functions.items[scopes[i].function].is_loop)
			grower->at = grower->tree->nodes.items[grower->at].parent;
}

struct error *shared_tree_build(const struct profile *profile, const struct export_options *options,
				bool with_lines, struct shared_tree *tree)
{
	static const struct profile_walker walker = { .group_of = group_of,
						      .begin_group = begin_group,
						      .enter = enter,
						      .cost = add_cost,
						      .leave = leave };
	struct grower grower = { profile, options, tree, with_lines, 0 };
	struct selection one;

	selection_for_each_event(&one, &options->selection, profile)
		TRY(profile_walk(profile, &one, &walker, &grower));
	interned_drop_index(&tree->nodes);
	return NULL;
}

void shared_tree_free(struct shared_tree *tree)
{
	interned_free(&tree->functions);
	interned_free(&tree->frames);
	interned_free(&tree->nodes);
	vector_free(&tree->costs);
}
