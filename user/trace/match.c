// SPDX-License-Identifier: GPL-2.0-only
/*
 * MPI keeps the order of messages with one communicator, sender, receiver and tag, and of the
 * collective operations on a communicator. So the nth of one rank goes with the nth of the other.
 */
#include "base/text.h"
#include "trace/collectives.h"

struct channel {
	uint64_t communicator;
	uint32_t from, to;
	int32_t tag;

	uint32_t first, last; /* receives that have no send yet, linked by their `partner` */
};

struct offer {
	uint64_t communicator;
	uint32_t from, to;
	int32_t tag;
	uint32_t transfer;
};

struct acceptance {
	uint32_t rank, transfer, partner;
};

struct news {
	struct moment awaited;
	uint32_t rank, transfer;
};

struct channels {
	INTERNED(struct channel) all;
};

static void channels_free(struct channels *channels)
{
	interned_free(&channels->all);
}

/* NULL if memory ran out. */
static struct channel *channel_of(struct channels *channels, uint64_t communicator, uint32_t from,
				  uint32_t to, int32_t tag)
{
	struct channel fresh = { communicator, from, to, tag, NO_PARTNER, NO_PARTNER };
	uint32_t number = intern(&channels->all, &fresh, tag);

	return number ? &channels->all.items[number] : NULL;
}

static struct error *queue_receive(struct channels *channels, struct rank *rank, uint32_t index)
{
	const struct transfer *receive = &rank->transfers.items[index];
	struct channel *channel = channel_of(channels, receive->communicator, receive->peer,
					     rank->number, receive->tag);

	TRY_ALLOC(channel);
	if (channel->first == NO_PARTNER)
		channel->first = index;
	else
		rank->transfers.items[channel->last].partner = index;
	channel->last = index;
	return NULL;
}

static struct error *announce(struct trace *trace, struct rank *rank, struct channels *channels,
			      struct post *post)
{
	SCOPED(map_free) struct map counts = { 0 };

	vector_for_each(transfer, &rank->transfers) {
		uint32_t index = transfer - rank->transfers.items;
		const struct seat *seat = trace_seat(trace, transfer->peer);

		if (transfer->kind == TRANSFER_COLLECTIVE) {
			transfer->partner = map_get(&counts, transfer->communicator, 0);
			TRY_ALLOC(
				map_put(&counts, transfer->communicator, 0, transfer->partner + 1));
		} else if (transfer->kind == TRANSFER_RECEIVE) {
			TRY(queue_receive(channels, rank, index));
		} else if (seat) {
			post_send(post, seat->process,
				  (struct offer){ transfer->communicator, rank->number,
						  transfer->peer, transfer->tag, index });
		}
	}
	return NULL;
}

static struct error *accept_offers(struct trace *trace, struct channels *channels,
				   struct post *post)
{
	post_for_each(struct offer, offer, sender, post) {
		struct channel *channel = channel_of(channels, offer->communicator, offer->from,
						     offer->to, offer->tag);

		TRY_ALLOC(channel);
		if (channel->first == NO_PARTNER)
			continue;

		struct transfer *receive =
			&trace_rank(trace, offer->to)->transfers.items[channel->first];

		post_send(post, sender,
			  (struct acceptance){ offer->from, offer->transfer, channel->first });
		channel->first = receive->partner;
		receive->partner = offer->transfer;
	}
	interned_for_each(channel, &channels->all)
		while (channel->first != NO_PARTNER) {
			struct transfer *receive =
				&trace_rank(trace, channel->to)->transfers.items[channel->first];

			channel->first = receive->partner;
			receive->partner = NO_PARTNER;
		}
	return NULL;
}

static struct error *count_messages(struct trace *trace, struct post *post)
{
	SCOPED(buffer_free) struct buffer sends = { 0 }, receives = { 0 };

	vector_for_each(rank, &trace->ranks)
		vector_for_each(transfer, &rank->transfers) {
			bool is_alone = transfer->partner == NO_PARTNER;

			trace->messages += transfer->kind == TRANSFER_SEND && !is_alone;
			trace->unmatched_sends += transfer->kind == TRANSFER_SEND && is_alone;
			trace->unmatched_receives += transfer->kind == TRANSFER_RECEIVE && is_alone;
		}
	TRY(post_sum(post, &trace->messages));
	TRY(post_sum(post, &trace->unmatched_sends));
	TRY(post_sum(post, &trace->unmatched_receives));
	if (!trace->unmatched_sends && !trace->unmatched_receives)
		return NULL;
	return profile_warn(&trace->profile,
			    "unmatched messages: %s sent with no receive, and %s received with no "
			    "send; waiting for those is not counted",
			    text_put_count(&sends, trace->unmatched_sends),
			    text_put_count(&receives, trace->unmatched_receives));
}

struct error *trace_match(struct trace *trace, struct post *post)
{
	SCOPED(channels_free) struct channels channels = { 0 };

	vector_for_each(rank, &trace->ranks)
		TRY(announce(trace, rank, &channels, post));
	TRY(post_deliver(post));
	TRY(accept_offers(trace, &channels, post));
	TRY(post_deliver(post));
	post_for_each(struct acceptance, acceptance, sender, post)
		trace_rank(trace, acceptance->rank)->transfers.items[acceptance->transfer].partner =
			acceptance->partner;
	return count_messages(trace, post);
}

static const struct attendance *awaited_by(const struct gathering *gathering,
					   const struct attendance *attendance)
{
	const struct attendance *last_other =
		gathering->latest == attendance ? gathering->runner_up : gathering->latest;

	switch (attendance->shape) {
	case SHAPE_BARRIER:
	case SHAPE_N_TO_N:
		return last_other;
	case SHAPE_ONE_TO_N:
		return attendance->is_root ? NULL : gathering->root;
	case SHAPE_N_TO_ONE:
		return attendance->is_root ? last_other : NULL;
	default:
		return NULL;
	}
}

static void answer_member(void *post, const struct gathering *gathering,
			  const struct attendance *attendance, uint32_t sender)
{
	const struct attendance *awaited = awaited_by(gathering, attendance);

	if (awaited)
		post_send((struct post *)post, sender,
			  (struct news){ awaited->entered, attendance->entered.rank,
					 attendance->transfer });
}

static struct error *count_collectives(struct trace *trace, struct gathering_visitor *visitor,
				       struct post *post)
{
	SCOPED(buffer_free) struct buffer count = { 0 };

	TRY(post_sum(post, &visitor->count));
	TRY(post_sum(post, &visitor->disagreements));
	trace->collectives = visitor->count - visitor->disagreements;
	if (!visitor->disagreements)
		return NULL;
	return profile_warn(&trace->profile,
			    "unmatched collective operations: in %s the ranks called different "
			    "functions; waiting in those is not counted",
			    text_put_count(&count, visitor->disagreements));
}

struct error *trace_share_times(struct trace *trace, struct post *post)
{
	struct gathering_visitor visitor = { answer_member, .context = post };

	TRY(collectives_gather(trace, post, &visitor));
	vector_for_each(rank, &trace->ranks)
		vector_for_each(transfer, &rank->transfers)
			if (transfer->kind != TRANSFER_COLLECTIVE &&
			    transfer->partner != NO_PARTNER)
				post_send(post, trace->seats.items[transfer->peer].process,
					  (struct news){ rank_entry(rank, transfer->started),
							 transfer->peer, transfer->partner });
	TRY(post_deliver(post));
	post_for_each(struct news, news, sender, post)
		trace_rank(trace, news->rank)->transfers.items[news->transfer].awaited =
			news->awaited;
	return count_collectives(trace, &visitor, post);
}
