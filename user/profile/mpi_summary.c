// SPDX-License-Identifier: GPL-2.0-only
/* Adds the tallies of processes up by rank. Its cost follows the files, not the job's stated size.
 */
#include "profile/mpi_summary.h"

#include "profile/mpi_tallies.h"

#define MAX_NAMED_RANKS 8

static int by_rank(const void *left, const void *right)
{
	return COMPARE(((const struct mpi_rank *)left)->rank,
		       ((const struct mpi_rank *)right)->rank);
}

static struct mpi_rank *find_rank(const struct mpi_summary *summary, uint32_t rank)
{
	return bsearch(&(struct mpi_rank){ .rank = rank }, summary->ranks.items,
		       summary->ranks.count, sizeof(struct mpi_rank), by_rank);
}

/* A rotation gives a rank a process in each of its files. */
static struct error *list_ranks(struct mpi_summary *summary, const struct mpi_tallies *tallies)
{
	SCOPED(map_free) struct map numbers = { 0 }; /* by rank, and by rank and run */
	const struct recording_rank *first = NULL;
	bool is_mixed = false, has_strays = false;

	interned_for_each(process, &tallies->processes) {
		const struct recording_rank *rank = &process->rank;
		size_t number = map_get(&numbers, rank->rank, 0);

		has_strays |= !process->has_rank;
		if (!process->has_rank)
			continue;
		first = first ?: rank;
		is_mixed |= rank->size != first->size || rank->job != first->job;
		summary->size = MAX(summary->size, rank->size);
		if (!number) {
			TRY_ALLOC(vector_push(
				&summary->ranks,
				(struct mpi_rank){ .rank = rank->rank, .host = process->host }));
			TRY_ALLOC(map_put(&numbers, rank->rank, 0, number = summary->ranks.count));
		}
		if (!map_get(&numbers, rank->rank, process->run))
			summary->ranks.items[number - 1].duration_ns += process->duration_ns;
		TRY_ALLOC(map_put(&numbers, rank->rank, process->run, number));
	}
	vector_sort(&summary->ranks, by_rank);
	if (is_mixed)
		TRY(mpi_summary_warn(
			summary,
			"these are several jobs, whose ranks of the same number are added up; name the files of one"));
	return has_strays && first
		       ? mpi_summary_warn(
				 summary,
				 "left out: the MPI calls of processes that ended before they had a rank")
		       : NULL;
}

static void range_add(struct rank_range *range, bool is_first, uint32_t rank, uint64_t value)
{
	range->total += value;
	if (is_first || value < range->min) {
		range->min = value;
		range->min_rank = rank;
	}
	if (is_first || value > range->max) {
		range->max = value;
		range->max_rank = rank;
	}
}

/* A tally, with the index of its rank in place of its process. */
typedef VECTOR(struct call_tally) share_list;

static int by_name_and_rank(const void *left, const void *right)
{
	const struct call_tally *a = left, *b = right;

	return a->name != b->name ? strcmp(a->name, b->name) : COMPARE(a->process, b->process);
}

static void add_measures(uint64_t *to, const uint64_t *more)
{
	for (int i = 0; i < MPI_MEASURES; i++)
		to[i] += more[i];
}

static void call_add(struct mpi_call *call, bool is_first, uint32_t rank, const uint64_t *measures)
{
	for (int i = 0; i < MPI_MEASURES; i++)
		range_add(&call->measures[i], is_first, rank, measures[i]);
}

/* Of the shares that have the first one's name. Returns the next. */
static const struct call_tally *sum_call(const struct mpi_summary *summary,
					 const struct call_tally *share,
					 const struct call_tally *end, struct mpi_call *call)
{
	size_t first_absent = 0;

	*call = (struct mpi_call){ .name = share->name };
	while (share < end && share->name == call->name) {
		const size_t index = share->process;
		uint64_t measures[MPI_MEASURES] = { 0 };

		for (; share < end && share->name == call->name && share->process == index; share++)
			add_measures(measures, share->measures);
		call_add(call, !call->callers++, summary->ranks.items[index].rank, measures);
		first_absent += index == first_absent;
	}
	if (first_absent < summary->ranks.count)
		call_add(call, false, summary->ranks.items[first_absent].rank,
			 (uint64_t[MPI_MEASURES]){ 0 });
	return share;
}

static int by_time(const void *left, const void *right)
{
	const struct mpi_call *a = left, *b = right;

	return COMPARE(b->measures[MEASURE_TIME].total, a->measures[MEASURE_TIME].total)
		       ?: strcmp(a->name, b->name);
}

static struct error *list_calls(struct mpi_summary *summary, const struct mpi_tallies *tallies)
{
	SCOPED(drop_vector) share_list shares = { 0 };

	interned_for_each(tally, &tallies->calls) {
		const struct mpi_process *process = &tallies->processes.items[tally->process];
		const bool ends = !strcmp(tally->name, "MPI_Finalize");

		if (!process->has_rank)
			continue;

		struct mpi_rank *rank = find_rank(summary, process->rank.rank);

		add_measures(rank->measures, tally->measures);
		rank->has_finalized |= ends;
		if (ends || !strcmp(tally->name, "MPI_Init") ||
		    !strcmp(tally->name, "MPI_Init_thread"))
			rank->start_and_end_ns += tally->measures[MEASURE_TIME];
		TRY_ALLOC(vector_push(&shares, *tally));
		shares.items[shares.count - 1].process = rank - summary->ranks.items;
	}
	if (!shares.count)
		return NULL;
	vector_sort(&shares, by_name_and_rank);
	for (const struct call_tally *share = shares.items, *end = share + shares.count;
	     share < end;) {
		struct mpi_call call;

		share = sum_call(summary, share, end, &call);
		TRY_ALLOC(vector_push(&summary->calls, call));
	}
	vector_sort(&summary->calls, by_time);
	vector_for_each(rank, &summary->ranks)
		call_add(&summary->all, !summary->all.callers++, rank->rank, rank->measures);
	return NULL;
}

static int by_ends(const void *left, const void *right)
{
	const struct mpi_pair *a = left, *b = right;

	return COMPARE(a->from, b->from) ?: COMPARE(a->to, b->to);
}

static struct error *list_pairs(struct mpi_summary *summary, const struct mpi_tallies *tallies)
{
	size_t kept = 0;

	interned_for_each(tally, &tallies->peers) {
		const struct mpi_process *process = &tallies->processes.items[tally->process];
		const uint32_t own = process->rank.rank;

		if (!process->has_rank || tally->peer >= summary->size)
			continue;
		if (tally->sends)
			TRY_ALLOC(vector_push(
				&summary->pairs,
				(struct mpi_pair){ own, tally->peer, tally->sends, tally->sent }));
		if (tally->receives && !find_rank(summary, tally->peer))
			TRY_ALLOC(vector_push(&summary->pairs,
					      (struct mpi_pair){ tally->peer, own, tally->receives,
								 tally->received }));
	}
	vector_sort(&summary->pairs, by_ends);
	vector_for_each(pair, &summary->pairs) {
		struct mpi_pair *last = &summary->pairs.items[kept - !!kept];

		if (kept && !by_ends(last, pair)) {
			last->messages += pair->messages;
			last->bytes += pair->bytes;
		} else {
			summary->pairs.items[kept++] = *pair;
		}
	}
	summary->pairs.count = kept;
	return NULL;
}

static struct error *warn_of_unfinished(struct mpi_summary *summary)
{
	SCOPED(buffer_free) struct buffer list = { 0 };
	SCOPED(buffer_free) struct buffer text = { 0 };
	size_t count = 0;

	vector_for_each(rank, &summary->ranks)
		if (!rank->has_finalized && count++ < MAX_NAMED_RANKS)
			buffer_printf(&list, "%s%u", count > 1 ? ", " : "", rank->rank);
	if (count > MAX_NAMED_RANKS)
		buffer_printf(&list, " and %zu more", count - MAX_NAMED_RANKS);
	buffer_printf(
		&text,
		"rank%s %s did not reach MPI_Finalize while recorded, as when a job is killed or aborts; the figures go up to that moment",
		count > 1 ? "s" : "", buffer_text(&list));
	TRY_ALLOC(!list.failed && !text.failed);
	return count ? mpi_summary_warn(summary, buffer_text(&text)) : NULL;
}

struct error *mpi_summary_read(struct mpi_summary *summary, const char *const *paths, size_t count,
			       const struct input_formats *formats)
{
	SCOPED(mpi_tallies_free) struct mpi_tallies tallies = { 0 };

	TRY(mpi_tallies_read(&tallies, summary, paths, count, formats));
	TRY(list_ranks(summary, &tallies));
	TRY(list_calls(summary, &tallies));
	if (!summary->calls.count)
		return error_new(
			"%s has no MPI calls; record with mpirun hprof record -- PROGRAM, and link the program with a shared MPI library",
			*paths);
	TRY(list_pairs(summary, &tallies));
	return warn_of_unfinished(summary);
}

void mpi_summary_free(struct mpi_summary *summary)
{
	vector_free(&summary->ranks);
	vector_free(&summary->calls);
	vector_free(&summary->pairs);
	vector_free(&summary->notes);
	vector_free(&summary->warnings);
	strings_free(&summary->strings);
}
