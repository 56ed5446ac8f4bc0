// SPDX-License-Identifier: GPL-2.0-only
#include "formats/levels.h"

#include "formats/marks.h"
#include "formats/named_threads.h"
#include "profile/walk.h"

struct stack_top {
	const char *process;
	bool cut;
};

struct level_walk {
	const struct profile *profile;
	const struct export_options *options;
	const struct level_walker *walker;
	void *context;
	INTERNED(struct stack_top) tops;
	uint32_t top_levels; /* that have been entered */
};

static struct error *top_of(void *context, const struct profile_cost *cost, uint32_t *group)
{
	struct level_walk *walk = context;
	struct stack_top top = { profile_process_of(walk->profile, cost->thread)->name,
				 stop_is_cut(cost->stop) };

	TRY_ALLOC(*group = intern(&walk->tops, &top, cut));
	return NULL;
}

static void leave_levels(const struct level_walk *walk, uint32_t count)
{
	while (count--)
		walk->walker->leave(walk->context);
}

static struct error *enter_top(void *context, uint32_t group)
{
	static const struct level cut = { .name = MARK_CUT };
	struct level_walk *walk = context;
	const struct stack_top *top = &walk->tops.items[group];

	leave_levels(walk, walk->top_levels);
	walk->top_levels = 1 + top->cut;
	TRY(walk->walker->enter(walk->context,
				&(struct level){ .name = top->process, .is_process = true }));
	return top->cut ? walk->walker->enter(walk->context, &cut) : NULL;
}

static struct error *enter_frame(void *context, const struct profile_frame *frame)
{
	const struct level_walk *walk = context;
	const struct profile_scope *scopes = profile_scopes_of(walk->profile, frame);

	for (uint32_t i = 0; i < frame->scope_count; i++) {
		const struct profile_function *function =
			&walk->profile->functions.items[scopes[i].function];
		struct level level = { .name = function->label,
				       .image = walk->profile->images.items[frame->image].path,
				       .guessed = frame->guessed && !i,
				       .symbol = function->symbol,
				       .file = scopes[i].file,
				       .line = scopes[i].line };

		TRY(walk->walker->enter(walk->context, &level));
	}
	return NULL;
}

static struct error *pass_cost(void *context, const struct profile_cost *cost)
{
	const struct level_walk *walk = context;
	const struct amount *amount = &cost->amount;

	return walk->walker->cost(walk->context,
				  walk->options->count_samples ? amount->samples : amount->weight,
				  amount->samples);
}

static void leave_frame(void *context, const struct profile_frame *frame)
{
	leave_levels(context, frame->scope_count);
}

struct error *levels_walk(const struct profile *profile, const struct export_options *options,
			  const struct level_walker *walker, void *context)
{
	static const struct profile_walker frames = { .group_of = top_of,
						      .begin_group = enter_top,
						      .enter = enter_frame,
						      .cost = pass_cost,
						      .leave = leave_frame };
	struct level_walk walk = {
		.profile = profile, .options = options, .walker = walker, .context = context
	};
	struct error *error = profile_walk(profile, &options->selection, &frames, &walk);

	if (!error)
		leave_levels(&walk, walk.top_levels);
	interned_free(&walk.tops);
	return error;
}

bool profile_has_processes(const struct profile *profile)
{
	interned_for_each(process, &profile->processes)
		if (process->pid || strcmp(process->name, UNKNOWN_PROCESS))
			return true;
	return false;
}
