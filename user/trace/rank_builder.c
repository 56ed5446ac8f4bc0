// SPDX-License-Identifier: GPL-2.0-only
/* One thread may complete what another started, so requests are followed only at the end. */
#include "trace/rank_builder.h"

#define MAX_LANES UINT16_MAX

struct message_event {
	int64_t ns;
	uint64_t communicator, request;
	uint32_t serial, call;
	int32_t peer, tag;
	uint8_t kind, operation;
	bool has_data;
};

struct thread_builder *rank_builder_add_thread(struct rank_builder *builder)
{
	SCOPED(drop_memory) struct thread_builder *thread = calloc(1, sizeof(*thread));

	return thread && vector_push(&builder->threads, thread) ? take(thread) : NULL;
}

static struct error *too_many(const struct rank_builder *builder)
{
	return error_new("%s has a rank with over %d MPI calls or messages, or over %d threads "
			 "that make them; trace a shorter run",
			 builder->rank.file, TRACE_MAX_CALLS, MAX_LANES);
}

static uint32_t open_path(const struct thread_builder *thread)
{
	return thread->open.count ? thread->open.items[thread->open.count - 1].path : 0;
}

static struct error *mark(struct thread_builder *thread)
{
	TRY_ALLOC(vector_push(&thread->lane.marks,
			      (struct mark){ thread->last_ns, open_path(thread),
					     thread->call_depth ? thread->call : NO_CALL }));
	return NULL;
}

static uint32_t path_into(struct rank_builder *builder, uint32_t parent, uint32_t number,
			  const struct region_traits *region)
{
	static const enum step_kind kinds[] = { [HPROF_REGION_USER] = STEP_REGION,
						[HPROF_REGION_FUNCTION] = STEP_INSTRUMENTED,
						[HPROF_REGION_MPI] = STEP_MPI };
	uint32_t path = map_get(builder->paths, parent, number);

	if (path)
		return path;
	path = steps_add(builder->steps, parent, kinds[region->kind], region->name, "", 0);
	return path && map_put(builder->paths, parent, number, path) ? path : 0;
}

static struct error *begin_call(struct rank_builder *builder, struct thread_builder *thread,
				enum call_role role, uint32_t site)
{
	struct rank *rank = &builder->rank;
	bool follows_probe =
		thread->lane_count && rank->calls.items[thread->call].role == CALL_PROBE;

	if (!thread->lane_count)
		thread->lane_count = ++builder->lane_count;
	if (rank->calls.count == TRACE_MAX_CALLS || builder->lane_count > MAX_LANES)
		return too_many(builder);
	TRY_ALLOC(vector_push(&rank->calls,
			      (struct call){ thread->last_ns, thread->last_ns, open_path(thread),
					     site, follows_probe ? thread->call : NO_CALL,
					     thread->lane_count - 1, role }));
	thread->call = rank->calls.count - 1;
	thread->call_depth = thread->open.count;
	return NULL;
}

static struct error *enter(struct rank_builder *builder, struct thread_builder *thread,
			   uint32_t number, const struct region_traits *region, uint32_t site)
{
	struct open_region entered = { number, open_path(thread) };

	if (thread->open.count == HPROF_MAX_REGION_DEPTH)
		return error_new("%s has regions that nest over %d deep; close each that is opened",
				 builder->rank.file, HPROF_MAX_REGION_DEPTH);
	if (!thread->call_depth)
		TRY_ALLOC(entered.path = path_into(builder, entered.path, number, region));
	TRY_ALLOC(vector_push(&thread->open, entered));
	if (thread->call_depth)
		return NULL;
	if (region->kind == HPROF_REGION_MPI)
		TRY(begin_call(builder, thread, region->role, site));
	return mark(thread);
}

static struct error *leave_to(struct rank_builder *builder, struct thread_builder *thread,
			      size_t depth)
{
	thread->open.count = depth;
	if (thread->call_depth && depth >= thread->call_depth)
		return NULL;
	if (thread->call_depth)
		builder->rank.calls.items[thread->call].leave_ns = thread->last_ns;
	thread->call_depth = 0;
	return mark(thread);
}

/* In a damaged file it may close several regions, or none. */
static struct error *leave(struct rank_builder *builder, struct thread_builder *thread,
			   uint32_t number)
{
	for (size_t depth = thread->open.count; depth--;)
		if (thread->open.items[depth].region == number)
			return leave_to(builder, thread, depth);
	return NULL;
}

static void note_gap(struct rank_builder *builder, int64_t ns)
{
	builder->gap_ns = builder->rank.has_gap ? MIN(builder->gap_ns, ns) : ns;
	builder->rank.has_gap = true;
}

static struct error *keep_message(struct rank_builder *builder, const struct thread_builder *thread,
				  const struct recording_trace_event *event)
{
	const struct hprof_message *message = &event->message;

	if (!thread->call_depth) {
		note_gap(builder, thread->last_ns);
		return NULL;
	}
	if (builder->messages.count == TRACE_MAX_CALLS)
		return too_many(builder);
	TRY_ALLOC(vector_push(&builder->messages,
			      (struct message_event){ thread->last_ns, message->communicator,
						      message->request, builder->messages.count,
						      thread->call, message->peer, message->tag,
						      event->kind, message->operation,
						      message->received }));
	return NULL;
}

struct error *rank_builder_take(struct rank_builder *builder, struct thread_builder *thread,
				const struct recording_trace_event *event,
				const struct region_traits *region, uint32_t site)
{
	thread->last_ns = MAX(thread->last_ns, trace_time(event->time_ns));
	switch (event->kind) {
	case HPROF_TRACE_ENTER:
		return enter(builder, thread, event->region, region, site);
	case HPROF_TRACE_LEAVE:
		return leave(builder, thread, event->region);
	case HPROF_TRACE_GAP:
		if (thread->lane_count)
			note_gap(builder, thread->last_ns);
		return NULL;
	default:
		return keep_message(builder, thread, event);
	}
}

static int compare_messages(const void *left, const void *right)
{
	const struct message_event *a = left, *b = right;

	return COMPARE(a->ns, b->ns) ?: COMPARE(a->serial, b->serial);
}

static enum transfer_kind kind_of(const struct message_event *event)
{
	switch (event->kind) {
	case HPROF_TRACE_SEND:
	case HPROF_TRACE_SEND_DONE:
		return TRANSFER_SEND;
	case HPROF_TRACE_RECEIVE_POSTED:
	case HPROF_TRACE_RECEIVE:
		return TRANSFER_RECEIVE;
	default:
		return TRANSFER_COLLECTIVE;
	}
}

static void describe(struct transfer *transfer, const struct message_event *event)
{
	transfer->communicator = event->communicator;
	transfer->peer = event->peer;
	transfer->tag = event->tag;
	transfer->operation = event->operation;
	transfer->has_data = event->has_data;
}

/* A transfer that never took place is left with no communicator. */
static struct error *follow(struct rank *rank, struct map *pending,
			    const struct message_event *event)
{
	bool starts = event->kind == HPROF_TRACE_SEND ||
		      event->kind == HPROF_TRACE_RECEIVE_POSTED ||
		      event->kind == HPROF_TRACE_COLLECTIVE_POSTED;
	uint64_t known = starts || !event->request ? 0 : map_get(pending, event->request, 0);
	struct transfer *transfer = known ? &rank->transfers.items[known - 1] : NULL;

	if (transfer)
		map_remove(pending, event->request, 0);
	if (transfer && event->kind == HPROF_TRACE_CANCELLED)
		transfer->communicator = 0;
	if (event->kind == HPROF_TRACE_CANCELLED)
		return NULL;
	if (transfer && transfer->kind == kind_of(event)) {
		transfer->finished = event->call;
		if (event->kind != HPROF_TRACE_SEND_DONE)
			describe(transfer, event);
		return NULL;
	}
	if (event->kind == HPROF_TRACE_SEND_DONE)
		return NULL;

	struct transfer fresh = { .awaited.rank = HPROF_NO_RANK,
				  .started = event->call,
				  .finished = starts && event->request ? NO_CALL : event->call,
				  .partner = NO_PARTNER,
				  .kind = kind_of(event) };

	if (event->kind != HPROF_TRACE_RECEIVE_POSTED)
		describe(&fresh, event);
	TRY_ALLOC(vector_push(&rank->transfers, fresh));
	TRY_ALLOC(fresh.finished != NO_CALL ||
		  map_put(pending, event->request, 0, rank->transfers.count));
	return NULL;
}

/* Messages are matched by their order, so one that is lost spoils all after it. */
static struct error *make_transfers(struct rank_builder *builder)
{
	SCOPED(map_free) struct map pending = { 0 };
	struct rank *rank = &builder->rank;
	size_t kept = 0;

	if (builder->lane_count > 1)
		vector_sort(&builder->messages, compare_messages);
	vector_for_each(event, &builder->messages)
		if (!rank->has_gap || event->ns <= builder->gap_ns)
			TRY(follow(rank, &pending, event));
	vector_for_each(transfer, &rank->transfers)
		if (transfer->communicator)
			rank->transfers.items[kept++] = *transfer;
	rank->transfers.count = kept;
	return NULL;
}

static int compare_samples(const void *left, const void *right)
{
	const struct lane_sample *a = left, *b = right;

	return COMPARE(a->ns, b->ns) ?: COMPARE(+a->reach_ns, +b->reach_ns);
}

/* Threads' events come interleaved anyhow, so the first to be read need not have been first. */
static void put_earliest_lane_first(struct rank *rank)
{
	const struct call *earliest = rank->calls.items;

	vector_for_each(call, &rank->calls)
		if (call->enter_ns < earliest->enter_ns)
			earliest = call;
	if (!earliest || !earliest->lane)
		return;

	uint16_t first = earliest->lane;
	struct lane other = rank->lanes.items[0];

	rank->lanes.items[0] = rank->lanes.items[first];
	rank->lanes.items[first] = other;
	vector_for_each(call, &rank->calls)
		if (!call->lane || call->lane == first)
			call->lane ^= first;
}

struct error *rank_builder_finish(struct rank_builder *builder)
{
	struct rank *rank = &builder->rank;

	TRY_ALLOC(vector_reserve(&rank->lanes, builder->lane_count));
	vector_for_each(slot, &builder->threads)
		if ((*slot)->open.count)
			TRY(leave_to(builder, *slot, 0));
	vector_for_each(slot, &builder->threads) {
		struct thread_builder *thread = *slot;

		if (!thread->lane_count)
			continue;
		vector_sort(&thread->lane.samples, compare_samples);
		rank->lanes.items[thread->lane_count - 1] = thread->lane;
		thread->lane = (struct lane){ 0 };
	}
	rank->lanes.count = builder->lane_count;
	put_earliest_lane_first(rank);
	return make_transfers(builder);
}

void rank_builder_free(struct rank_builder *builder)
{
	vector_for_each(thread, &builder->threads) {
		lane_free(&(*thread)->lane);
		vector_free(&(*thread)->open);
		free(*thread);
	}
	vector_free(&builder->threads);
	vector_free(&builder->messages);
	rank_free(&builder->rank);
}
