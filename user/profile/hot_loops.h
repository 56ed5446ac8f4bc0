/* SPDX-License-Identifier: GPL-2.0-only */
/* One function's loops as its source has them, with their costs. Strings are the profile's. */
#pragma once

#include "image/image.h"
#include "profile/hot_code.h"

struct source_place {
	const char *file; /* NULL if unknown */
	uint32_t line;
};

/* Numbers of instructions, or the weight that falls to them. */
struct instruction_mix {
	double all;
	double vector;			   /* of any type of data, with loads and stores */
	double vector_float, scalar_float; /* arithmetic alone */
	double divisions;		   /* and square roots; also those of integers */
	double calls;
};

/* All machine loops that were made of it count: vector body, remainder, and other versions. */
struct hot_loop {
	uint32_t function;	   /* that holds the code */
	const char *inlined;	   /* the function that it is written in, if that is another one */
	struct source_place place; /* its `for` or `do` line */
	uint64_t address;	   /* of its first machine loop's head */
	uint32_t parent;	   /* the loop around it, counted from 1; or 0 */
	uint32_t depth;		   /* 1 for an outermost loop */
	uint32_t copies;	   /* machine loops */
	bool is_innermost;

	struct amount self;    /* with the loops in it, but not with what it calls */
	uint64_t own_weight;   /* without those loops */
	uint64_t total_weight; /* with both, and with recursion counted once */

	/*
	 * With the loops in it. `sampled` spreads each basic block's weight evenly over its
	 * instructions, as a sample falls a little after its cause. So sampled.all is self.weight.
	 */
	struct instruction_mix code, sampled;
	uint32_t vector_bits; /* of its widest vector instruction, or 0; SVE counts as 128 */
};

struct hot_loops {
	VECTOR(struct hot_loop) loops; /* depth first, so each is followed by those in it */
};

/* Fills the empty `loops`, also with those that have no samples. Without code there are none. */
MUST_CHECK struct error *hot_loops_find(struct profile *profile, const struct image_search *search,
					const struct hot_code *code, uint32_t function,
					struct hot_loops *loops);

/* Also serves as SCOPED(hot_loops_free). */
static inline void hot_loops_free(struct hot_loops *loops)
{
	vector_free(&loops->loops);
}
