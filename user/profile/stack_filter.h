/* SPDX-License-Identifier: GPL-2.0-only */
/* Chooses calling contexts by what is on their stacks. */
#pragma once

#include <regex.h>

#include "profile/profile.h"

/* Zeroed, it matches nothing and has no text. */
struct name_pattern {
	const char *text;
	regex_t compiled;
};

/* Zeroed, it passes every stack. */
struct stack_filter {
	struct name_pattern focus;  /* some function on the stack matches */
	struct name_pattern ignore; /* none does */
	const char *images;	    /* of the running code, as for profile_image_is_listed() */
};

/* `text` is a POSIX extended regular expression, and must outlive the pattern. */
MUST_CHECK struct error *name_pattern_set(struct name_pattern *pattern, const char *option,
					  const char *text);

/*
 * For a selection's `nodes`; the caller frees it. It is NULL if there is no filter. Patterns see
 * inlined functions where the frames have their sources.
 */
MUST_CHECK struct error *profile_filter_stacks(const struct profile *profile,
					       const struct stack_filter *filter, bool **nodes);

void stack_filter_free(struct stack_filter *filter);
