/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Metrics that are made of several sampled events: a derived preset, or one event on each core type
 * of a hybrid CPU. A sum is an event of its own, with copies of its parts' costs. A metric that
 * subtracts has only a total, as two events' samples never fall on quite the same stacks.
 */
#pragma once

#include "profile/profile.h"

/* Whether the event is a part of a metric that subtracts nothing. */
bool is_part_of_sum(const struct recording_run *run, const struct recording_event *event);

/* For profile_load(), once the weights are scaled. */
MUST_CHECK struct error *profile_fill_sums(struct profile *profile);

struct difference {
	const char *name;

	bool known, scaled;
	int64_t total;
};

struct differences {
	INTERNED(struct difference) all;
};

/* Over the selection's threads, whatever its event is. */
MUST_CHECK struct error *differences_measure(const struct profile *profile,
					     const struct selection *selection,
					     struct differences *differences);

/* Also serves as SCOPED(differences_free). */
void differences_free(struct differences *differences);
