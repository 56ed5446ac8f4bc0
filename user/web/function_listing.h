/* SPDX-License-Identifier: GPL-2.0-only */
/* One function of the source, wherever it was compiled to: its lines, and its instructions. */
#pragma once

#include "web/viewer_routes.h"

struct listed_line {
	uint32_t file, line;
	uint64_t weight; /* without that of a loop's body, at the loop's line */
};

/* A source file, or a function of the binary that holds code of the listed one. */
struct listed_part {
	const void *key; /* the path, or the profile_function */
	uint64_t weight;
};

/* Fill in the first four, and zero the rest. */
struct function_listing {
	const struct served_choice *choice;
	const struct annotator *annotator;
	const struct profile_function *function;
	bool by_label; /* and not all of its name */

	uint64_t self_weight, total_weight;
	INTERNED(struct listed_part) files, holders;
	INTERNED(struct listed_line) lines; /* that samples pass through */
};

/* Finds its weights, files, holders and lines. */
MUST_CHECK struct error *function_listing_find(struct function_listing *listing);

/* The member `files`. `costs` is by FLAT_LINE. Without `all`, long cold stretches are left out. */
MUST_CHECK struct error *function_listing_put_files(struct json_stream *json,
						    const struct function_listing *listing,
						    const struct flat_view *costs, bool all);

/* The member `code`: that of the holder with this label, or else of the heaviest. */
MUST_CHECK struct error *function_listing_put_code(struct json_stream *json,
						   const struct function_listing *listing,
						   const char *holder, bool all);

/* Also serves as SCOPED(function_listing_free). */
void function_listing_free(struct function_listing *listing);
