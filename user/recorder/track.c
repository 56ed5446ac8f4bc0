// SPDX-License-Identifier: GPL-2.0-only
/* Decodes a ring's events. Whatever makes no sense fails the cursor before it has any effect. */
#include "recorder/track.h"

#include "recording/message_fields.h"
#include "recording/trace_records.h"

/* An empty queue that a burst has grown past this gives its memory back. */
#define MAX_IDLE_CAPACITY (256 * KIB)

void track_compact(struct track *track)
{
	const size_t left = track_queued(track);

	if (!track->taken || track->taken < left)
		return;
	memmove(track->queue.bytes, track->queue.bytes + track->taken, left);
	track->queue.size = left;
	track->taken = 0;
}

/* The book's number for the board's. */
static inline struct error *find_region(struct track *track, struct cursor *from, uint64_t number,
					uint32_t *region)
{
	struct board_view *view = track->view;

	if (unlikely(number > view->regions.count))
		TRY(board_view_read_regions(view, track->visits.book));
	*region = number - 1 < view->regions.count ? view->regions.items[number - 1] : 0;
	if (unlikely(!*region))
		cursor_fail(from);
	return NULL;
}

/* A thread that cannot open its counters has none, and sums without them say so. */
static void take_counters(struct visits *visits, struct cursor *from)
{
	struct thread_sums *sums = &visits->sums;
	const size_t count = decode_at_most(from, HPROF_MAX_REGION_COUNTERS);

	for (size_t i = 0; i < count; i++)
		sums->counts[i] = cursor_varint(from);
	if (count == sums->counter_count || count != visits->book->request->counter_count ||
	    !vector_reserve(&sums->start_counts, sums->open.count * count))
		return;
	sums->counter_count = count;
	for (size_t i = 0; i < sums->open.count * count; i++)
		sums->start_counts.items[sums->start_counts.count++] = sums->counts[i % count];
}

static inline struct error *take_enter(struct track *track, uint8_t code, struct cursor *from)
{
	const bool goes_on = (code & RING_KIND_MASK) == RING_REENTER;
	struct open_region open = { .has_iteration = code & RING_ITERATION, .is_counted = goes_on };
	const uint64_t number = cursor_varint(from);
	const uint64_t return_address = code & RING_CALL_SITE ? cursor_varint(from) : 0;

	if (code & RING_ITERATION)
		open.iteration = cursor_varint(from);
	if (unlikely(code & RING_COUNTERS))
		take_counters(&track->visits, from);
	if (unlikely(!track->has_begun))
		return NULL;
	TRY(find_region(track, from, number, &open.region));
	if (unlikely(track->visits.open.count == HPROF_MAX_REGION_DEPTH))
		cursor_fail(from);
	return from->failed ? NULL : visits_enter(&track->visits, open, return_address, goes_on);
}

static inline struct error *take_leave(struct track *track, uint8_t code, struct cursor *from)
{
	if (unlikely(code & RING_COUNTERS))
		take_counters(&track->visits, from);
	return from->failed ? NULL : visits_leave(&track->visits, code & RING_GOES_ON);
}

static struct error *take_message(struct track *track, uint8_t kind, struct cursor *from)
{
	struct recording_trace_event event = { .kind = kind };

	decode_message(from, &track->last_request, &event.message);
	return from->failed || !track->has_begun ? NULL : visits_put(&track->visits, &event);
}

struct sync {
	bool is_ours;
	uint64_t lost;
	size_t kept, depth;
};

static struct sync decode_sync(const struct track *track, struct cursor *from)
{
	struct sync sync = { .is_ours = cursor_varint(from) == track->view->session };

	sync.lost = cursor_varint(from);
	sync.kept = decode_at_most(from, HPROF_MAX_REGION_DEPTH);
	sync.depth = decode_at_most(from, HPROF_MAX_REGION_DEPTH);
	sync.is_ours &= !from->failed;
	return sync;
}

/* What was lost came straight after the last event, and samples since then may be anywhere. */
static struct error *foresee_sync(struct track *track, struct cursor from)
{
	const struct sync sync = decode_sync(track, &from);

	return sync.is_ours && sync.lost ? visits_cut_to(&track->visits, sync.kept) : NULL;
}

static struct error *begin(struct track *track, bool is_fork)
{
	const struct thread *thread = visits_thread(&track->visits);

	TRY_ALLOC(thread);
	track->visits.sums.base_path =
		is_fork ? thread->process->region_base : thread->process->region_path;
	track->has_begun = true;
	track->has_ended = false;
	return NULL;
}

static struct error *take_sync(struct track *track, struct cursor *from)
{
	struct visits *visits = &track->visits;
	const struct sync sync = decode_sync(track, from);
	const bool inherits = !track->has_begun && track->view->board->is_fork && !track->lane;

	track->last_request = 0;
	if (sync.is_ours && !track->has_begun)
		TRY(begin(track, inherits));
	if (sync.is_ours && sync.lost)
		TRY(visits_put(visits, &(struct recording_trace_event){ .kind = HPROF_TRACE_GAP,
									.lost = sync.lost }));
	for (size_t depth = 0; depth < sync.depth && !from->failed; depth++) {
		struct open_region open = { .is_counted = inherits, .is_inherited = inherits };
		const uint64_t number = cursor_varint(from);

		if (!sync.is_ours)
			continue;
		TRY(find_region(track, from, number, &open.region));
		if (from->failed ||
		    (depth < visits->open.count && visits->open.items[depth].region == open.region))
			continue;
		TRY(visits_cut_to(visits, depth));
		TRY(visits_enter(visits, open, 0, true));
	}
	return sync.is_ours ? visits_cut_to(visits, sync.depth) : NULL;
}

static struct error *take_mismatch(struct track *track, struct cursor *from)
{
	const uint64_t left = cursor_varint(from), still_open = cursor_varint(from);
	uint32_t region, inner = 0;

	TRY(find_region(track, from, left, &region));
	if (still_open)
		TRY(find_region(track, from, still_open, &inner));
	if (!from->failed)
		visits_note_mismatch(&track->visits, region, inner);
	return NULL;
}

/* A script's marks do not know what is open, so their ends are matched here. */
static struct error *end_mark(struct visits *visits, uint32_t region)
{
	size_t depth = visits->open.count;

	while (depth && visits->open.items[depth - 1].region != region)
		depth--;
	if (!depth) {
		visits_note_mismatch(visits, region, 0);
		return NULL;
	}
	if (depth < visits->open.count)
		visits_note_mismatch(visits, region, visits->open.items[depth].region);
	TRY(visits_cut_to(visits, depth));
	return visits_leave(visits, false);
}

/* As track_mark() wrote it. */
static struct error *take_mark(struct track *track, uint8_t code, struct cursor *from)
{
	struct open_region open = { .region = cursor_varint(from) };
	const uint64_t flags = cursor_varint(from);

	open.iteration = cursor_varint(from);
	open.has_iteration = flags & BOARD_HAS_ITERATION;
	open.is_until_exit = flags & BOARD_UNTIL_EXIT;
	if (!track->has_begun || track->has_ended)
		TRY(begin(track, false));
	if (code == HPROF_TRACE_LEAVE)
		return end_mark(&track->visits, open.region);
	if (track->visits.open.count < HPROF_MAX_REGION_DEPTH)
		return visits_enter(&track->visits, open, 0, false);
	region_book_note(
		track->visits.book,
		"marks are nested deeper than %d, so the deeper ones are left out; end each one",
		HPROF_MAX_REGION_DEPTH);
	return NULL;
}

static struct error *take_communicator(struct track *track, struct cursor *body)
{
	SCOPED(drop_memory)
	struct hprof_ranks *ranges =
		malloc(MIN(cursor_left(body) + 1, RECORDING_MAX_RANK_RANGES) * sizeof(*ranges));
	struct recording_communicator communicator;

	TRY_ALLOC(ranges);
	decode_communicator(body, &communicator, ranges);
	if (!body->failed)
		writer_put_communicator(region_book_writer(track->visits.book), &communicator);
	return NULL;
}

static struct error *take_record(struct track *track, uint8_t kind, struct cursor *body)
{
	struct region_book *book = track->visits.book;
	struct recording_clock_offset offset;
	struct recording_rank rank;
	const char *text;

	switch (kind) {
	case RING_COMMUNICATOR:
		return take_communicator(track, body);
	case RING_RANK:
		decode_rank(body, &rank);
		rank.pid = track->visits.pid;
		return body->failed ? NULL : region_book_add_rank(book, &rank);
	case RING_CLOCK_OFFSET:
		decode_clock_offset(body, &offset);
		offset.pid = track->visits.pid;
		if (!body->failed)
			writer_put_clock_offset(region_book_writer(book), &offset);
		return NULL;
	default:
		text = cursor_string(body);
		if (!body->failed)
			region_book_note(book, "%s", text);
		return NULL;
	}
}

static struct error *take_rare(struct track *track, uint8_t kind, struct cursor *from)
{
	if (kind == RING_SYNC)
		return take_sync(track, from);
	if (kind == RING_MISMATCH)
		return take_mismatch(track, from);
	if (kind == RING_END) {
		track->has_ended = true;
		return visits_end(&track->visits, true);
	}
	if (kind < RING_COMMUNICATOR || kind >= RING_KINDS) {
		cursor_fail(from);
		return NULL;
	}

	struct cursor body = cursor_part(from, cursor_u32(from));

	TRY(from->failed ? NULL : take_record(track, kind, &body));
	if (body.failed)
		region_book_note(
			track->visits.book,
			"a rank or a communicator is left out, as it has a rank outside 0 to %d; processes that MPI spawns or connects cannot be told apart",
			RECORDING_MAX_RANKS - 1);
	return NULL;
}

static inline struct error *take_event(struct track *track, uint8_t code, struct cursor *from)
{
	const uint8_t kind = code & RING_KIND_MASK;

	if (kind == HPROF_TRACE_ENTER || unlikely(kind == RING_REENTER))
		return take_enter(track, code, from);
	if (kind == HPROF_TRACE_LEAVE)
		return take_leave(track, code, from);
	if (kind >= HPROF_TRACE_SEND && kind < HPROF_TRACE_KINDS)
		return take_message(track, kind, from);
	return take_rare(track, kind, from);
}

static struct error *replay_due(struct track *track, uint64_t until_ns, struct cursor *from)
{
	struct visits *visits = &track->visits;

	while (cursor_left(from) && cursor_offset(from) < TRACK_SLICE_BYTES) {
		const uint8_t *start = from->at;
		const uint8_t code = cursor_u8(from);
		const bool is_sync = (code & RING_KIND_MASK) == RING_SYNC;
		const uint64_t clock_ns = (is_sync ? 0 : track->clock_ns) + cursor_varint(from);
		const uint64_t time_ns = MIN(clock_ns, track->queued_ns);

		if (unlikely(is_sync))
			TRY(foresee_sync(track, *from));
		if (time_ns > until_ns) {
			from->at = start;
			break;
		}
		track->clock_ns = clock_ns;
		visits->time_ns = MAX(visits->time_ns, time_ns);
		TRY(likely(track->view) ? take_event(track, code, from)
					: take_mark(track, code, from));
	}
	return NULL;
}

struct error *track_replay(struct track *track, uint64_t until_ns)
{
	if (!track_queued(track))
		return NULL;

	struct cursor from = cursor_over(track->queue.bytes + track->taken, track_queued(track));

	TRY(track->is_broken ? NULL : replay_due(track, until_ns, &from));
	track->is_broken |= from.failed;
	track->taken += track->is_broken ? track_queued(track) : cursor_offset(&from);
	if (!track_queued(track) && track->queue.capacity > MAX_IDLE_CAPACITY) {
		buffer_free(&track->queue);
		track->taken = 0;
	}
	return from.failed ? visits_cut_to(&track->visits, 0) : NULL;
}

struct error *track_mark(struct track *track, const struct board_message *mark, uint32_t region,
			 uint64_t time_ns)
{
	struct buffer *queue = &track->queue;

	track_compact(track);
	buffer_put_u8(queue, mark->request == BOARD_BEGIN ? HPROF_TRACE_ENTER : HPROF_TRACE_LEAVE);
	buffer_put_varint(queue, time_ns - track->queued_ns);
	buffer_put_varint(queue, region);
	buffer_put_varint(queue, mark->flags);
	buffer_put_varint(queue, mark->iteration);
	track->queued_ns = time_ns;
	TRY_ALLOC(!queue->failed);
	return NULL;
}

void track_free(struct track *track)
{
	visits_free(&track->visits);
	buffer_free(&track->queue);
	free(track);
}
