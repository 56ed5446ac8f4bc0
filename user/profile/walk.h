/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The one traversal that views are built on. It sorts costs into groups, such as processes, and
 * goes depth first through the part of the tree that each group uses. Its time is linear in the
 * sum of those parts, however deep the stacks are.
 */
#pragma once

#include "profile/profile.h"

struct profile_walker {
	/* Gives the cost's group. Groups are small numbers, and 0 leaves the cost out. Without
	 * these two functions all costs are one group. */
	struct error *(*group_of)(void *context, const struct profile_cost *cost, uint32_t *group);
	struct error *(*begin_group)(void *context, uint32_t group);
	struct error *(*enter)(void *context, const struct profile_frame *frame);
	/* A cost whose stack is exactly the frames that have been entered and not left. */
	struct error *(*cost)(void *context, const struct profile_cost *cost);
	void (*leave)(void *context, const struct profile_frame *frame);
};

MUST_CHECK struct error *profile_walk(const struct profile *profile,
				      const struct selection *selection,
				      const struct profile_walker *walker, void *context);
