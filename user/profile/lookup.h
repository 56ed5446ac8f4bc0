/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds functions by the names that people type. */
#pragma once

#include "profile/flat.h"

/* From worst to best. */
enum name_match {
	MATCH_NONE,
	MATCH_SIMILAR, /* a part of the name, or a slip away from it */
	MATCH_INLINED, /* the name is that of a function inlined into this one */
	MATCH_LOOSE,   /* but for letter case, spaces, scopes or template arguments */
	MATCH_NAME,
	MATCH_EXACT, /* the symbol or the label */
};

struct function_matches {
	enum name_match quality;
	VECTOR(const struct flat_row *) rows; /* all of that quality, in the view's order */
};

/*
 * Keeps the best matches among the rows of a view by function. It sees inlined functions only where
 * the frames have their sources. `images` is as for profile_image_is_listed().
 */
MUST_CHECK struct error *profile_match_functions(const struct profile *profile,
						 const struct flat_view *view, const char *images,
						 const char *typed,
						 struct function_matches *matches);

/* Also serves as SCOPED(function_matches_free). */
void function_matches_free(struct function_matches *matches);
