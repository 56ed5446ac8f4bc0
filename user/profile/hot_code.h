/* SPDX-License-Identifier: GPL-2.0-only */
/* Costs by function, and within a function by address. */
#pragma once

#include "profile/flat.h"

/* An offset at which samples fell, or through which their stacks pass. */
struct spot {
	uint32_t function, frame;
	uint64_t offset;
	struct amount self;
	uint64_t callee_weight; /* of the samples below a call here, with recursion counted once */
	bool recurs;		/* some stack has its function above it too */
};

struct hot_code {
	struct selection selection;
	struct amount total;
	struct flat_view functions; /* by self */
	VECTOR(struct spot) spots;  /* by function and offset */
};

MUST_CHECK struct error *hot_code_find(const struct profile *profile,
				       const struct selection *selection, struct hot_code *code);

/* The function's first spot. */
const struct spot *hot_code_spots(const struct hot_code *code, uint32_t function, size_t *count);

/* Also serves as SCOPED(hot_code_free). */
void hot_code_free(struct hot_code *code);
