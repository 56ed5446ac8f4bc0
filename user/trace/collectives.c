// SPDX-License-Identifier: GPL-2.0-only
#include "trace/collectives.h"

static void attend(const struct rank *rank, const struct transfer *transfer, struct post *post)
{
	struct attendance attendance = {
		.communicator = transfer->communicator,
		.entered = rank_entry(rank, transfer->started),
		.sequence = transfer->partner,
		.transfer = transfer - rank->transfers.items,
		.operation = transfer->operation,
		.shape = transfer_shape(transfer),
		.is_root = transfer->peer == (int32_t)rank->number,
		.blocks = transfer->finished == transfer->started,
		.holds_all = transfer_holds_all(transfer),
		.has_data = transfer->has_data,
	};

	if (transfer->finished != NO_CALL) {
		const struct call *call = &rank->calls.items[transfer->finished];

		attendance.left_ns = call->leave_ns;
		attendance.stay_ns = call->leave_ns - call->enter_ns;
	}
	post_send(post, (attendance.communicator + attendance.sequence) % post->count, attendance);
}

static bool is_later(const struct attendance *one, const struct attendance *other)
{
	return !other || (COMPARE(one->entered.ns, other->entered.ns)
				  ?: COMPARE(other->entered.rank, one->entered.rank)) > 0;
}

static bool is_lower(const struct attendance *one, const struct attendance *other)
{
	return !other || one->entered.rank < other->entered.rank;
}

static void admit(struct gathering *gathering, const struct attendance *attendance)
{
	gathering->disagrees |=
		gathering->lowest && gathering->lowest->operation != attendance->operation;
	if (is_lower(attendance, gathering->lowest))
		gathering->lowest = attendance;
	if (attendance->is_root && is_lower(attendance, gathering->root))
		gathering->root = attendance;
	if (is_later(attendance, gathering->latest)) {
		gathering->runner_up = gathering->latest;
		gathering->latest = attendance;
	} else if (is_later(attendance, gathering->runner_up)) {
		gathering->runner_up = attendance;
	}
}

struct error *collectives_gather(const struct trace *trace, struct post *post,
				 struct gathering_visitor *visitor)
{
	SCOPED(drop_vector) VECTOR(struct gathering) gatherings = { 0 };
	SCOPED(map_free) struct map numbers = { 0 };

	vector_for_each(rank, &trace->ranks)
		vector_for_each(transfer, &rank->transfers)
			if (transfer->kind == TRANSFER_COLLECTIVE)
				attend(rank, transfer, post);
	TRY(post_deliver(post));
	post_for_each(struct attendance, part, sender, post) {
		uint64_t number = map_get(&numbers, part->communicator, part->sequence);

		if (!number) {
			TRY_ALLOC(vector_push(&gatherings, (struct gathering){ 0 }));
			number = gatherings.count;
			TRY_ALLOC(map_put(&numbers, part->communicator, part->sequence, number));
		}
		admit(&gatherings.items[number - 1], part);
	}
	post_for_each(struct attendance, part, sender, post) {
		const struct gathering *gathering =
			&gatherings
				 .items[map_get(&numbers, part->communicator, part->sequence) - 1];

		if (!gathering->disagrees)
			visitor->visit(visitor->context, gathering, part, sender);
	}
	visitor->count = gatherings.count;
	vector_for_each(gathering, &gatherings)
		visitor->disagreements += gathering->disagrees;
	return NULL;
}
