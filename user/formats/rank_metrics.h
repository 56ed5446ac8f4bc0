/* SPDX-License-Identifier: GPL-2.0-only */
/* Times by rank and call path that come from an analysis of a trace, and not from samples. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

struct rank_metric {
	const char *key, *name, *meaning;
};

/* Step N is item N - 1, and follows its parent. */
struct named_step {
	const char *name;
	uint32_t parent;
	bool is_region;
};

struct rank_value {
	uint32_t metric; /* an index */
	uint32_t rank, step;
	uint64_t ns;
};

struct rank_metrics {
	VECTOR(struct rank_metric) all;
	VECTOR(struct named_step) steps;
	VECTOR(struct rank_value) values;
};

struct shared_tree;

/* Adds them as costs of each rank's main thread. Their events follow the profile's. */
MUST_CHECK struct error *rank_metrics_graft(const struct rank_metrics *metrics,
					    const struct profile *profile,
					    const struct selection *selection,
					    struct shared_tree *tree);
