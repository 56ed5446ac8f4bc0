/* SPDX-License-Identifier: GPL-2.0-only */
/* Every metric by call path and by place, where a place is a rank or a thread. */
#pragma once

#include "formats/shared_tree.h"

struct place {
	uint32_t thread; /* its first, under its last name */
	uint32_t rank_plus_one;
};

/* Zeroed, it is empty. */
struct place_tree {
	/* A cost's `thread` is the index of its place, and costs are in that order. */
	struct shared_tree shared;
	uint64_t *ids;		     /* by node: a hash of the names on its path. 0 for the root */
	VECTOR(struct place) places; /* by rank, process and thread */
};

/* The selection's event is ignored. Those of `waits` follow the profile's. */
MUST_CHECK struct error *place_tree_build(struct place_tree *tree, const struct profile *profile,
					  const struct selection *selection,
					  const struct rank_metrics *waits, bool by_rank);

/* Also serves as SCOPED(place_tree_free). */
void place_tree_free(struct place_tree *tree);
