// SPDX-License-Identifier: GPL-2.0-only
/*
 * A call waits until the last of those that it depends on has come, so one that completes many
 * requests has one wait and not their sum. Only what is left after that is a late receiver's.
 */
#include "analysis/wait_states.h"

#define MARGIN_DIVISOR 8

/* Indexes of transfers, plus one. */
struct call_needs {
	uint32_t latest, latest_receiver;
	uint32_t holding; /* a collective operation that holds all its members */

	/* MPI_Probe names no message: the last that was sent during it, or the next call's. */
	uint32_t sent_during, next_calls;
};

/* A call that blocks until a message has come, and leaves it for a later one to receive. */
struct probe {
	int64_t enter_ns;
	uint32_t call;
	uint16_t lane;
};

struct rank_search {
	struct wait_search *search;
	const struct rank *rank;
	struct map in_step; /* by communicator: the last call that held its members, plus one */
	int64_t begin_ns;
	VECTOR(struct probe) probes; /* by lane and time */
};

static enum wait_pattern pattern_of(const struct transfer *transfer)
{
	static const enum wait_pattern by_shape[] = {
		[SHAPE_BARRIER] = WAIT_BARRIER,
		[SHAPE_N_TO_N] = WAIT_N_TO_N,
		[SHAPE_ONE_TO_N] = WAIT_LATE_BROADCAST,
		[SHAPE_N_TO_ONE] = WAIT_EARLY_REDUCE,
	};

	if (transfer->kind == TRANSFER_COLLECTIVE)
		return by_shape[transfer_shape(transfer)];
	return transfer->kind == TRANSFER_SEND ? WAIT_LATE_RECEIVER : WAIT_LATE_SENDER;
}

static void keep_later(const struct rank *rank, uint32_t *kept, const struct transfer *transfer)
{
	if (!*kept || transfer->awaited.ns > rank->transfers.items[*kept - 1].awaited.ns)
		*kept = transfer - rank->transfers.items + 1;
}

/*
 * A send that ended before its receive began was buffered. But one that waits ends just after, so
 * where clocks were moved, their least error would hide all of its wait.
 */
static bool outlasts(const struct clock_report *clocks, const struct call *call, int64_t posted_ns)
{
	bool is_exact = !clocks->measured_ns && !clocks->estimated_ns && !clocks->early;

	return posted_ns - call->leave_ns <
	       (is_exact ? 0 : (call->leave_ns - call->enter_ns) / MARGIN_DIVISOR);
}

static int compare_probes(const void *left, const void *right)
{
	const struct probe *a = left, *b = right;

	return COMPARE(a->lane, b->lane) ?: COMPARE(a->enter_ns, b->enter_ns) ?:
					    COMPARE(a->call, b->call);
}

static struct error *list_probes(struct rank_search *own)
{
	const struct rank *rank = own->rank;

	vector_for_each(call, &rank->calls)
		if (call->role == CALL_PROBE)
			TRY_ALLOC(
				vector_push(&own->probes, (struct probe){ call->enter_ns,
									  call - rank->calls.items,
									  call->lane }));
	vector_sort(&own->probes, compare_probes);
	return NULL;
}

/* The call of the probe that the lane was in at that time, or NO_CALL. */
static uint32_t probe_at(const struct rank_search *own, uint16_t lane, int64_t ns)
{
	const struct probe wanted = { ns, 0, lane }, *all = own->probes.items;
	size_t low = 0, high = own->probes.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (compare_probes(&all[middle], &wanted) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low || all[low - 1].lane != lane ||
	    own->rank->calls.items[all[low - 1].call].leave_ns < ns)
		return NO_CALL;
	return all[low - 1].call;
}

static void note_probes(const struct rank_search *own, const struct transfer *receive,
			struct call_needs *needs)
{
	const struct call *start = &own->rank->calls.items[receive->started];
	uint32_t during = probe_at(own, start->lane, receive->awaited.ns);

	if (start->role == CALL_PROBE) {
		keep_later(own->rank, &needs[receive->started].latest, receive);
		return;
	}
	if (during < receive->started)
		keep_later(own->rank, &needs[during].sent_during, receive);
	if (start->probe != NO_CALL)
		keep_later(own->rank, &needs[start->probe].next_calls, receive);
}

static void note_needs(const struct rank_search *own, const struct transfer *transfer,
		       struct call_needs *needs)
{
	const struct rank *rank = own->rank;
	const struct call *call = &rank->calls.items[transfer->finished];

	if (transfer_holds_all(transfer) && transfer->started == transfer->finished)
		needs[transfer->finished].holding = transfer - rank->transfers.items + 1;
	if (transfer->awaited.rank == HPROF_NO_RANK || call->role == CALL_INIT ||
	    (transfer->awaited.rank == (int32_t)rank->number &&
	     transfer->awaited.lane == call->lane))
		return;
	if (transfer->kind == TRANSFER_SEND) {
		if (outlasts(&own->search->trace->clocks, call, transfer->awaited.ns))
			keep_later(rank, &needs[transfer->finished].latest_receiver, transfer);
		return;
	}
	keep_later(rank, &needs[transfer->finished].latest, transfer);
	if (transfer->kind == TRANSFER_RECEIVE)
		note_probes(own, transfer, needs);
}

static int64_t last_in_step(const struct rank_search *own, uint64_t communicator)
{
	uint64_t call = map_get(&own->in_step, communicator, 0);

	return call ? own->rank->calls.items[call - 1].leave_ns : own->begin_ns;
}

/* Moves `*from_ns` to the end of the wait, if there is one. */
static struct error *add_wait(struct rank_search *own, const struct call *call, uint32_t need,
			      int64_t *from_ns)
{
	if (!need)
		return NULL;

	const struct transfer *transfer = &own->rank->transfers.items[need - 1];
	struct wait wait = {
		.period = { *from_ns, MIN(transfer->awaited.ns, call->leave_ns) },
		.late = transfer->awaited,
		.in_step_ns = MAX(last_in_step(own, HPROF_WORLD),
				  last_in_step(own, transfer->communicator)),
		.rank = own->rank->number,
		.path = call->path,
		.lane = call->lane,
		.pattern = pattern_of(transfer),
		.is_in_finalize = call->role == CALL_FINALIZE,
	};
	int64_t ns = wait.period.to_ns - wait.period.from_ns;

	if (ns <= 0)
		return NULL;
	if (wait.pattern == WAIT_LATE_RECEIVER)
		wait.late.ns = wait.period.to_ns;
	*from_ns = wait.period.to_ns;
	TRY_ALLOC(vector_push(&own->search->waits, wait));
	return wait_search_add(
		own->search,
		&(struct result){ step_at(&own->search->trace->steps, call->path)->id, 0, wait.rank,
				  RESULT_WAIT, wait.pattern, 1, ns, ns });
}

static void rank_search_free(struct rank_search *own)
{
	map_free(&own->in_step);
	vector_free(&own->probes);
}

static struct error *search_rank(struct wait_search *search, struct rank *rank)
{
	SCOPED(drop_memory) struct call_needs *needs = calloc(rank->calls.count, sizeof(*needs));
	SCOPED(rank_search_free)
	struct rank_search own = { search, rank, .begin_ns = rank_period(rank).from_ns };

	TRY_ALLOC(needs);
	TRY(list_probes(&own));
	vector_for_each(transfer, &rank->transfers)
		if (transfer->finished != NO_CALL)
			note_needs(&own, transfer, needs);
	for (size_t i = 0; i < rank->calls.count; i++) {
		const struct call *call = &rank->calls.items[i];
		int64_t from_ns = call->enter_ns;
		uint32_t latest = needs[i].latest ?: needs[i].sent_during ?: needs[i].next_calls;

		TRY(add_wait(&own, call, latest, &from_ns));
		TRY(add_wait(&own, call, needs[i].latest_receiver, &from_ns));
		if (needs[i].holding)
			TRY_ALLOC(map_put(&own.in_step,
					  rank->transfers.items[needs[i].holding - 1].communicator,
					  0, i + 1));
	}
	vector_free(&rank->transfers);
	return NULL;
}

struct error *find_wait_states(struct wait_search *search)
{
	vector_for_each(rank, &search->trace->ranks)
		if (rank->calls.count)
			TRY(search_rank(search, rank));
	return NULL;
}
