/* SPDX-License-Identifier: GPL-2.0-only */
/* Which rank of a job each process is, and how evenly a cost is spread over the ranks. */
#pragma once

#include <sched.h>

#include "profile/profile.h"

#define RANK_SET_BYTES CPU_ALLOC_SIZE(RECORDING_MAX_RANKS)

/* Of the ranks that have any of the cost. Zeroed, there is none. */
struct rank_spread {
	uint64_t least, most, sum;
	uint32_t count, most_at;
};

/* Over all ranks, of which some may have none of it. */
struct rank_balance {
	uint64_t least, most;
	double mean;
	double imbalance; /* the share of the most that an even spread would save, from 0 to 1 */
};

/* PID 0 stands for every process of the run that is no other rank. */
MUST_CHECK struct error *profile_add_rank(struct profile *profile, uint32_t run,
					  const struct recording_rank *rank);

/* Once all is read: gives each process its rank. */
MUST_CHECK struct error *profile_assign_ranks(struct profile *profile);

/* Those that a selection's filters leave, whether or not they have samples. */
MUST_CHECK struct error *profile_count_ranks(const struct profile *profile,
					     const struct selection *selection, uint32_t *count);

/* When its first rank began, on the wall clock. 0 if there are no ranks, or one does not say. */
uint64_t profile_job_start_wall_ns(const struct profile *profile);

/* A list such as 0-3,8. The caller frees the set, which has RANK_SET_BYTES. */
MUST_CHECK struct error *rank_list_parse(const char *list, cpu_set_t **set);

void rank_spread_add(struct rank_spread *spread, uint32_t rank, uint64_t weight);
struct rank_balance rank_balance_of(const struct rank_spread *spread, uint32_t ranks);
