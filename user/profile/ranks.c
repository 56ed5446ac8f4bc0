// SPDX-License-Identifier: GPL-2.0-only
/* A launcher gives a whole run its rank, and MPI or another tool gives one to a process. */
#include "profile/ranks.h"

#include "base/cpu_list.h"

struct error *profile_add_rank(struct profile *profile, uint32_t run,
			       const struct recording_rank *rank)
{
	TRY_ALLOC(map_put(&profile->ranks, run, rank->pid, rank->rank + 1));
	profile->job_size = MAX(profile->job_size, rank->size);
	return NULL;
}

struct error *profile_assign_ranks(struct profile *profile)
{
	SCOPED(map_free) struct map distinct = { 0 };

	map_for_each(entry, &profile->ranks)
		TRY_ALLOC(map_put(&distinct, entry->value, 0, true));
	profile->rank_count = distinct.count;
	interned_for_each(process, &profile->processes)
		process->rank_plus_one = map_get(&profile->ranks, process->run, process->pid)
						 ?: map_get(&profile->ranks, process->run, 0);
	return NULL;
}

struct error *profile_count_ranks(const struct profile *profile, const struct selection *selection,
				  uint32_t *count)
{
	SCOPED(map_free) struct map chosen = { 0 };

	*count = profile->rank_count;
	if (!selection->threads || !*count)
		return NULL;
	for (uint32_t thread = 1; thread < profile->threads.count; thread++) {
		const uint32_t rank_plus_one = profile_process_of(profile, thread)->rank_plus_one;

		if (selection->threads[thread] && rank_plus_one)
			TRY_ALLOC(map_put(&chosen, rank_plus_one, 0, true));
	}
	*count = chosen.count;
	return NULL;
}

uint64_t profile_job_start_wall_ns(const struct profile *profile)
{
	uint64_t start_ns = profile->rank_count ? UINT64_MAX : 0;

	vector_for_each(run, &profile->runs)
		start_ns = MIN(start_ns, run->about.start_wall_ns);
	return start_ns;
}

struct error *rank_list_parse(const char *list, cpu_set_t **set)
{
	TRY_ALLOC(*set = CPU_ALLOC(RECORDING_MAX_RANKS));
	if (cpu_list_parse(list, *set, RANK_SET_BYTES))
		return NULL;
	return error_new("'%s' is no list of ranks, such as 0-3,8", list);
}

void rank_spread_add(struct rank_spread *spread, uint32_t rank, uint64_t weight)
{
	if (!weight)
		return;
	if (weight > spread->most || (weight == spread->most && rank < spread->most_at)) {
		spread->most = weight;
		spread->most_at = rank;
	}
	spread->least = spread->count++ ? MIN(spread->least, weight) : weight;
	spread->sum += weight;
}

struct rank_balance rank_balance_of(const struct rank_spread *spread, uint32_t ranks)
{
	const double mean = (double)spread->sum / MAX(ranks, 1);

	return (struct rank_balance){
		.least = spread->count < ranks ? 0 : spread->least,
		.most = spread->most,
		.mean = mean,
		.imbalance = spread->most ? 1 - mean / (double)spread->most : 0,
	};
}
