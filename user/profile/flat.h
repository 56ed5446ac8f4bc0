/* SPDX-License-Identifier: GPL-2.0-only */
/* The flat view: self and total cost for each combination of some keys. */
#pragma once

#include "profile/ranks.h"

enum flat_key {
	FLAT_COMMAND = 1 << 0, /* all processes of one name */
	FLAT_PROCESS = 1 << 1,
	FLAT_THREAD = 1 << 2,
	FLAT_IMAGE = 1 << 3,
	FLAT_FUNCTION = 1 << 4,
	FLAT_LINE = 1 << 5,
	FLAT_INLINED = 1 << 6, /* inlined functions count as functions; lines always do that */
	FLAT_FILE = 1 << 7,
	FLAT_LOOP = 1 << 8, /* of frames that have their loops. Self goes to the innermost */
	FLAT_INSTRUCTION = 1 << 9,
	FLAT_CPU = 1 << 10, /* of a profile that was loaded `by_cpu` */
	FLAT_RUN = 1 << 11,
	FLAT_REGION = 1 << 12,
	FLAT_RANK = 1 << 13,
	FLAT_OVER_RANKS = 1 << 14, /* rows get their spreads; not with FLAT_RANK */
};

#define FLAT_MAX_KEYS 13 /* all but FLAT_INLINED and FLAT_OVER_RANKS */
#define FLAT_FUNCTION_KEYS (FLAT_FUNCTION | FLAT_LINE | FLAT_LOOP | FLAT_INSTRUCTION)
#define FLAT_CODE_KEYS (FLAT_IMAGE | FLAT_FILE | FLAT_FUNCTION_KEYS)

/* What is not among the keys, or implied by one, is zero. */
struct flat_row {
	const char *command, *file;
	uint64_t offset; /* in the image; 0 in one whose frames are only names */
	uint32_t run_plus_one, rank_plus_one, cpu_plus_one;
	uint32_t process, thread, region, image;
	uint32_t loop;	   /* a function that `is_loop`, or 0 for the code outside of any */
	uint32_t function; /* also without its key where there is no line, to say where that is */
	uint32_t line;	   /* the last of the keys */

	uint32_t only_function; /* 0 if the row's code is in several */
	struct amount self;
	uint64_t total_weight; /* with callees, and with recursion counted once */
	struct rank_spread self_by_rank, total_by_rank;
};

struct flat_view {
	VECTOR(struct flat_row) rows; /* heaviest first */
};

enum flat_order {
	FLAT_BY_SELF,
	FLAT_BY_TOTAL,
};

MUST_CHECK struct error *flat_view_build(const struct profile *profile,
					 const struct selection *selection, unsigned int keys,
					 enum flat_order order, struct flat_view *view);

/* An order for rows of equal weight. */
int flat_compare_keys(const struct flat_row *a, const struct flat_row *b);

/* Also serves as SCOPED(flat_view_free). */
void flat_view_free(struct flat_view *view);
