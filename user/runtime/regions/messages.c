// SPDX-License-Identifier: GPL-2.0-only
/* All that is emitted but visits, and what a program asks of its recorder. */
#include <string.h>

#include <hprof/emit.h>
#include <hprof/region.h>

#include "recording/message_fields.h"
#include "runtime/regions/lane.h"

#define MAX_RANGE_BYTES 15

/* NULL, or a lane with that much room after an event's head, and then finish() follows. */
static struct lane *start(size_t size)
{
	struct lane *lane = lane_begin();

	if (!lane)
		return NULL;
	if (lane_is_recorded() && lane_has_room(lane, EVENT_HEAD_BYTES + size))
		return lane;
	thread_end();
	return NULL;
}

static void finish(struct lane *lane, const uint8_t *end)
{
	lane_close_event(lane, end);
	thread_end();
}

void hprof_emit_message(enum hprof_trace_kind kind, const struct hprof_message *message)
{
	struct lane *lane = kind >= HPROF_TRACE_SEND && kind < HPROF_TRACE_KINDS
				    ? start(MAX_MESSAGE_BYTES)
				    : NULL;

	if (lane)
		finish(lane, encode_message(lane_open_event(lane, kind, monotonic_ns()),
					    &lane->last_request, message));
}

/* Returns where the body goes. */
static uint8_t *open_record(struct lane *lane, enum ring_kind kind)
{
	return lane_open_event(lane, kind, monotonic_ns()) + sizeof(uint32_t);
}

static void finish_record(struct lane *lane, uint8_t *body, const uint8_t *end)
{
	const uint32_t size = htole32(end - body);

	memcpy(body - sizeof(size), &size, sizeof(size));
	finish(lane, end);
}

static void put_figures(enum ring_kind kind, uint64_t first, uint64_t second, uint64_t third)
{
	struct lane *lane = start(sizeof(uint32_t) + 4 * VARINT_MAX_BYTES);

	if (!lane)
		return;

	uint8_t *body = open_record(lane, kind), *to = varint_encode(body, board->pid);

	finish_record(lane, body,
		      varint_encode(varint_encode(varint_encode(to, first), second), third));
}

void hprof_emit_rank(uint32_t rank, uint32_t size, uint64_t job)
{
	put_figures(RING_RANK, rank, size, job);
}

void hprof_emit_clock_offset(uint64_t time_ns, int64_t offset_ns, uint64_t error_ns)
{
	put_figures(RING_CLOCK_OFFSET, time_ns, zigzag_encode(offset_ns), error_ns);
}

static uint8_t *put_text(uint8_t *to, const char *text)
{
	to = mempcpy(to, text, strnlen(text, BOARD_MAX_NAME));
	*to++ = 0;
	return to;
}

void hprof_emit_note(const char *text)
{
	struct lane *lane = start(sizeof(uint32_t) + BOARD_MAX_NAME + 1);

	if (!lane)
		return;

	uint8_t *body = open_record(lane, RING_NOTE);

	finish_record(lane, body, put_text(body, text));
}

static struct hprof_ranks first_range(const int *ranks, size_t count)
{
	struct hprof_ranks range = { ranks[0], count > 1 ? ranks[1] - ranks[0] : 0, 1 };

	while (range.count < count && ranks[range.count] - ranks[range.count - 1] == range.stride)
		range.count++;
	return range;
}

void hprof_emit_communicator(uint64_t identity, const char *name, const int *ranks, size_t count)
{
	size_t range_count = 0;

	if (!hprof_is_recorded())
		return;
	for (size_t at = 0; at < count; range_count++)
		at += first_range(ranks + at, count - at).count;

	const size_t size = sizeof(uint32_t) + 2 * VARINT_MAX_BYTES + BOARD_MAX_NAME + 1 +
			    range_count * MAX_RANGE_BYTES;

	if (size > (board->settings.ring_bytes ?: BOARD_DEFAULT_RING_BYTES) / 2) {
		hprof_emit_note(
			"a communicator's members do not fit a ring; record with a larger --trace-buffer");
		return;
	}

	struct lane *lane = start(size);

	if (!lane)
		return;

	uint8_t *body = open_record(lane, RING_COMMUNICATOR);
	uint8_t *to =
		varint_encode(put_text(varint_encode(body, identity), name ?: ""), range_count);

	for (size_t at = 0; at < count;) {
		const struct hprof_ranks range = first_range(ranks + at, count - at);

		to = varint_encode(to, (uint32_t)range.first);
		to = varint_encode(to, zigzag_encode(range.stride));
		to = varint_encode(to, range.count);
		at += range.count;
	}
	finish_record(lane, body, to);
}

bool hprof_is_recorded(void)
{
	if (likely(load_acquire(&process->incarnation)))
		return lane_is_recorded();
	if (!thread_begin())
		return false;

	const bool is_attached = process_attach();

	thread_end();
	return is_attached && lane_is_recorded();
}

bool hprof_is_traced(void)
{
	return hprof_is_recorded() && board->settings.keeps_events;
}

int hprof_is_recording(void)
{
	return hprof_is_recorded() && !load_relaxed(&board->settings.is_paused);
}

void hprof_pause(void)
{
	if (hprof_is_recorded())
		process_ask_recorder(BOARD_PAUSE);
}

void hprof_resume(void)
{
	if (hprof_is_recorded())
		process_ask_recorder(BOARD_RESUME);
}
