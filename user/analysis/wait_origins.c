// SPDX-License-Identifier: GPL-2.0-only
/* Waiting spreads: a rank is late because it waited for another. This follows the sums back. */
#include "analysis/wait_states.h"

#define MAX_LINKS 64

struct chains {
	struct map sites;  /* the one with most waiting, by path */
	struct map waited; /* by path and rank */
	struct map chiefs; /* by site */
};

static void chains_free(struct chains *chains)
{
	map_free(&chains->sites);
	map_free(&chains->waited);
	map_free(&chains->chiefs);
}

/* NULL unless most of that time was waiting, and not work or moving data. */
static const struct wait_site *site_behind(const struct chains *chains,
					   const struct wait_cause *cause)
{
	/* The last such call put the ranks in step, so this time in it was no waiting. */
	if (cause->place == cause->path &&
	    (cause->pattern == WAIT_BARRIER || cause->pattern == WAIT_N_TO_N))
		return NULL;
	if (map_get(&chains->waited, cause->place, cause->late_rank) <= cause->ns / 2)
		return NULL;
	return map_get_pointer(&chains->sites, cause->place, 0);
}

/* In a pipeline, most waiting at a call is for ranks in that same call, which leads nowhere. */
static const struct wait_cause *chief_cause(const struct wait_site *site)
{
	for (size_t i = 0; i < site->cause_count; i++)
		if (site->causes[i].place && site->causes[i].place != site->path)
			return &site->causes[i];
	return NULL;
}

static const struct wait_cause *origin_of(const struct chains *chains,
					  const struct wait_cause *cause)
{
	for (int links = 0; cause && links < MAX_LINKS; links++) {
		const struct wait_site *site = site_behind(chains, cause);

		if (!site)
			return links ? cause : NULL;
		cause = map_get_pointer(&chains->chiefs, (uintptr_t)site, 0);
	}
	return NULL;
}

struct error *find_wait_origins(struct waits *waits)
{
	SCOPED(chains_free) struct chains chains = { 0 };

	vector_for_each(wait, &waits->rank_waits)
		TRY_ALLOC(
			map_put(&chains.waited, wait->path, wait->rank,
				(map_get(&chains.waited, wait->path, wait->rank) + wait->ns) ?: 1));
	vector_for_each(site, &waits->sites) {
		const struct wait_cause *chief = chief_cause(site);

		if (!map_get(&chains.sites, site->path, 0))
			TRY_ALLOC(map_put_pointer(&chains.sites, site->path, 0, site));
		TRY_ALLOC(!chief || map_put_pointer(&chains.chiefs, (uintptr_t)site, 0, chief));
	}
	vector_for_each(cause, &waits->causes)
		cause->origin = origin_of(&chains, cause);
	return NULL;
}
