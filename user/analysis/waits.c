// SPDX-License-Identifier: GPL-2.0-only
/* The course of the analysis. */
#include "analysis/wait_states.h"
#include "base/progress.h"

const struct wait_pattern_text wait_patterns[WAIT_PATTERNS] = {
	[WAIT_LATE_SENDER] = { "late_sender", "late sender",
			       "a receive waits for its send to begin",
			       "Send earlier, or compute between MPI_Irecv and MPI_Wait." },
	[WAIT_LATE_RECEIVER] = { "late_receiver", "late receiver",
				 "a send waits for its receive to begin",
				 "Post the receive earlier with MPI_Irecv, or compute between "
				 "MPI_Isend and MPI_Wait." },
	[WAIT_BARRIER] = { "barrier", "wait at barrier", "ranks wait for the last to come",
			   "Even out the work before it, or do without the barrier." },
	[WAIT_N_TO_N] = { "n_to_n", "wait at N-to-N",
			  "ranks that all need each other's data wait for the last",
			  "Even out the work before it, or call it less often." },
	[WAIT_LATE_BROADCAST] = { "late_broadcast", "late broadcast", "ranks wait for the root",
				  "Share the root's work among the ranks, or compute during an "
				  "MPI_Ibcast." },
	[WAIT_EARLY_REDUCE] = { "early_reduce", "early reduce", "the root waits for the last rank",
				"Give the root more of the work, or compute during an MPI_Ireduce." },
};

static struct rank_totals totals_by_sums(const struct rank *rank)
{
	uint64_t runtime_ns = rank->run_ns - MIN(rank->setup_ns, rank->run_ns);

	return (struct rank_totals){ rank->number, runtime_ns,
				     .mpi_ns = MIN(rank->mpi_ns, runtime_ns) };
}

static struct rank_totals totals_by_events(const struct rank *rank)
{
	struct period period = rank_period(rank);
	struct rank_totals totals = { rank->number, .runtime_ns = period.to_ns - period.from_ns };

	vector_for_each(call, &rank->calls) {
		int64_t ns =
			MIN(call->leave_ns, period.to_ns) - MAX(call->enter_ns, period.from_ns);

		if (!call->lane && ns > 0)
			totals.mpi_ns += ns;
	}
	totals.mpi_ns = MIN(totals.mpi_ns, totals.runtime_ns);
	return totals;
}

static int compare_ranks(const void *a, const void *b)
{
	return COMPARE(((const struct rank_totals *)a)->rank,
		       ((const struct rank_totals *)b)->rank);
}

static bool is_all_traced(const struct trace *trace)
{
	return trace->traced_count == trace->read_count;
}

static struct error *gather_totals(struct waits *waits, struct post *post)
{
	vector_for_each(rank, &waits->trace.ranks)
		post_send(post, 0,
			  is_all_traced(&waits->trace) ? totals_by_events(rank)
						       : totals_by_sums(rank));
	TRY(post_deliver(post));
	post_for_each(struct rank_totals, totals, sender, post)
		TRY_ALLOC(vector_push(&waits->ranks, *totals));
	vector_sort(&waits->ranks, compare_ranks);
	return NULL;
}

static void wait_search_free(struct wait_search *search)
{
	vector_free(&search->waits);
	interned_free(&search->results);
}

static struct error *search_trace(struct waits *waits, const struct waits_options *options,
				  struct post *post)
{
	SCOPED(wait_search_free) struct wait_search search = { &waits->trace, .post = post };

	progress_begin(0, "finding call paths");
	TRY(timelines_build(&waits->trace, options->input.search));
	progress_begin(0, "matching messages");
	TRY(trace_match(&waits->trace, post));
	TRY(trace_align_clocks(&waits->trace, options->corrects_time, post));
	progress_begin(0, "finding waits");
	TRY(gather_totals(waits, post));
	TRY(find_wait_states(&search));
	TRY(find_wait_causes(&search));
	TRY(find_critical_path(&search));
	TRY(gather_wait_results(&search, waits));
	return find_wait_origins(waits);
}

static void judge_efficiency(struct waits *waits)
{
	uint64_t useful_ns = 0;

	vector_for_each(part, &waits->critical)
		if (step_at(&waits->trace.steps, part->place)->kind != STEP_MPI)
			useful_ns += part->ns;
	waits->efficiency = efficiency_of(waits->ranks.items, waits->ranks.count,
					  is_all_traced(&waits->trace) ? useful_ns : HPROF_UNKNOWN);
	waits->efficiency.is_from_sums = !is_all_traced(&waits->trace);
}

struct error *waits_analyse(struct waits *waits, const struct waits_options *options,
			    const struct post *post)
{
	SCOPED(post_close) struct post open = *post;

	TRY(post_open(&open));
	TRY(trace_read(&waits->trace, &options->input, &open));
	TRY(trace_seat_ranks(&waits->trace, options->input.paths[0], &open));
	if (waits->trace.traced_count)
		TRY(search_trace(waits, options, &open));
	else
		TRY(gather_totals(waits, &open));
	if (!open.index)
		judge_efficiency(waits);
	return trace_gather_warnings(&waits->trace, &open);
}

void waits_free(struct waits *waits)
{
	trace_free(&waits->trace);
	vector_free(&waits->ranks);
	vector_free(&waits->sites);
	vector_free(&waits->rank_waits);
	vector_free(&waits->causes);
	vector_free(&waits->critical);
	vector_free(&waits->critical_shares);
}
