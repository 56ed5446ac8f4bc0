/* SPDX-License-Identifier: GPL-2.0-only */
/* For each calling context: what the program was doing, and which of the user's lines led there. */
#pragma once

#include "analysis/activities.h"
#include "profile/profile.h"

/* From the nearest to the user to the farthest. */
enum code_owner {
	OWNER_USER,
	OWNER_LIBRARY,
	OWNER_RUNTIME, /* a library that works only for its caller, as the C library */
	OWNER_KERNEL,
};

struct frame_traits {
	uint32_t scope;	  /* counted in the frame: the user's innermost, or else the innermost */
	const char *doer; /* the function that has the activity */
	uint8_t activity, owner;
	bool is_only_activity; /* the doer is its whole function, and not inlined there */
};

struct node_traits {
	const char *doer; /* by which the program entered the activity, or NULL if unknown */
	uint32_t place;	  /* the innermost frame of the user's; failing that, the nearest; or 0 */
	uint8_t activity;
};

/* By the profile's numbers. */
struct attribution {
	struct frame_traits *frames;
	struct node_traits *nodes;
};

MUST_CHECK struct error *attribution_build(struct profile *profile,
					   struct attribution *attribution);
void attribution_free(struct attribution *attribution);

static inline bool attribution_is_users(const struct attribution *attribution, uint32_t frame)
{
	return frame && attribution->frames[frame].owner == OWNER_USER;
}

/* The function that a scope is written in: its own, unless that is a loop. */
static inline const struct profile_function *scope_function(const struct profile *profile,
							    const struct profile_scope *scope)
{
	while (profile->functions.items[scope->function].is_loop)
		scope--;
	return &profile->functions.items[scope->function];
}

/* The symbol that holds a frame's code. */
static inline const struct profile_function *frame_function(const struct profile *profile,
							    uint32_t frame)
{
	return scope_function(profile, profile_scopes_of(profile, &profile->frames.items[frame]));
}
