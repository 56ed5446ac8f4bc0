// SPDX-License-Identifier: GPL-2.0-only
/* Every process sees every claim to a rank, so all of them come to the same seating. */
#include <errno.h>

#include "trace/trace.h"

struct claim {
	uint64_t order, job;
	uint32_t rank, size;
	uint32_t process, index;
	bool is_traced, has_gap, lacks_start, lacks_end;
};

enum flaw {
	FLAW_MISSING,
	FLAW_UNTRACED,
	FLAW_GAP,
	FLAW_NO_START,
	FLAW_NO_END,
	FLAWS
};

static const char *const flaw_texts[FLAWS] = {
	[FLAW_MISSING] = "no recording, so the others' waits may be too short; analyse every "
			 "rank's file together",
	[FLAW_UNTRACED] = "no timed events, so the others' waits may be too short; give every rank "
			  "hprof record --trace",
	[FLAW_GAP] = "lost events, and messages are matched only up to that gap; record with a "
		     "larger --trace-buffer",
	[FLAW_NO_START] = "no MPI_Init, so messages that were under way as recording began may be "
			  "matched wrongly; record the job from its start",
	[FLAW_NO_END] = "no MPI_Finalize, as when a rank is killed or aborts; what was recorded "
			"until then is analysed",
};

struct seating {
	VECTOR(struct claim) claims;
	VECTOR(uint32_t) flawed[FLAWS];
};

static void seating_free(struct seating *seating)
{
	vector_free(&seating->claims);
	for (int flaw = 0; flaw < FLAWS; flaw++)
		vector_free(&seating->flawed[flaw]);
}

static int compare_orders(const void *a, const void *b)
{
	return COMPARE(((const struct claim *)a)->order, ((const struct claim *)b)->order);
}

static int compare_numbers(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static struct error *collect_claims(struct trace *trace, struct seating *seating, struct post *post)
{
	vector_for_each(rank, &trace->ranks)
		for (uint32_t process = 0; process < post->count; process++)
			post_send(post, process,
				  (struct claim){ rank->order, rank->job, rank->number, rank->size,
						  post->index, rank - trace->ranks.items,
						  rank->calls.count, rank->has_gap, !rank->has_init,
						  rank->has_init && !rank->has_finalize });
	TRY(post_deliver(post));
	post_for_each(struct claim, claim, sender, post)
		TRY_ALLOC(vector_push(&seating->claims, *claim));
	vector_sort(&seating->claims, compare_orders);
	return NULL;
}

static struct error *leave_out(struct trace *trace, struct rank *rank, bool is_of_job)
{
	rank_free(rank);
	rank->size = 0;
	return profile_warn(
		&trace->profile,
		"left out: rank %u in %s, %s; name the files of one job, one for each rank",
		rank->number, rank->file,
		is_of_job ? "which an earlier file or run has too"
			  : "which is of another job than the first");
}

static struct error *seat(struct trace *trace, struct seating *seating, const struct claim *claim,
			  const struct post *post)
{
	const struct claim *first = seating->claims.items;
	bool is_of_job = claim->size == first->size && claim->job == first->job;
	const bool flaws[FLAWS] = { [FLAW_UNTRACED] = !claim->is_traced,
				    [FLAW_GAP] = claim->has_gap,
				    [FLAW_NO_START] = claim->is_traced && claim->lacks_start,
				    [FLAW_NO_END] = claim->lacks_end };

	if (!is_of_job || trace->seats.items[claim->rank].is_taken)
		return claim->process == post->index
			       ? leave_out(trace, &trace->ranks.items[claim->index], is_of_job)
			       : NULL;
	trace->seats.items[claim->rank] =
		(struct seat){ claim->process, 0, true, claim->is_traced };
	trace->read_count++;
	trace->traced_count += claim->is_traced;
	for (int flaw = 0; flaw < FLAWS; flaw++)
		TRY_ALLOC(!flaws[flaw] || vector_push(&seating->flawed[flaw], claim->rank));
	return NULL;
}

static void keep_seated(struct trace *trace)
{
	size_t kept = 0;

	vector_for_each(rank, &trace->ranks) {
		if (!rank->size)
			continue;
		trace->seats.items[rank->number].index = kept;
		trace->ranks.items[kept++] = *rank;
	}
	trace->ranks.count = kept;
}

static struct error *warn_of_flaws(struct trace *trace, struct seating *seating)
{
	for (uint32_t rank = 0; rank < trace->seats.count; rank++)
		TRY_ALLOC(trace->seats.items[rank].is_taken ||
			  vector_push(&seating->flawed[FLAW_MISSING], rank));
	for (int flaw = 0; flaw < FLAWS; flaw++) {
		SCOPED(buffer_free) struct buffer list = { 0 };
		size_t count = seating->flawed[flaw].count;

		if (!count || (flaw == FLAW_UNTRACED && !trace->traced_count))
			continue;
		vector_sort(&seating->flawed[flaw], compare_numbers);
		TRY(profile_warn(&trace->profile, "%s of %zu %s %s",
				 ranks_put(&list, seating->flawed[flaw].items, count),
				 trace->seats.count, count == 1 ? "has" : "have",
				 flaw_texts[flaw]));
	}
	return NULL;
}

struct error *trace_seat_ranks(struct trace *trace, const char *name, struct post *post)
{
	SCOPED(seating_free) struct seating seating = { 0 };

	TRY(collect_claims(trace, &seating, post));
	if (!seating.claims.count)
		return error_coded(ENODATA,
				   "%s has no MPI ranks; record them with mpirun hprof record "
				   "--trace -- PROGRAM",
				   name);

	size_t size = seating.claims.items->size;

	TRY_ALLOC(trace->seats.items = calloc(size, sizeof(struct seat)));
	trace->seats.count = trace->seats.capacity = size;
	vector_for_each(claim, &seating.claims)
		TRY(seat(trace, &seating, claim, post));
	keep_seated(trace);
	trace->profile.rank_count = trace->read_count;
	return warn_of_flaws(trace, &seating);
}
