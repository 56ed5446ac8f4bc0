// SPDX-License-Identifier: GPL-2.0-only
/* Encodes and decodes the columns of timed events. */
#include "recording/trace_events.h"

#include "recording/message_fields.h"
#include "recording/records.h"

#define CODE_KIND 0x0f
#define CODE_THREAD 0x10
#define CODE_ITERATION 0x20
#define CODE_CALL_SITE 0x40
#define CODE_CUT 0x80

#define MAX_CODE_BYTES (1 + VARINT_MAX_BYTES + MAX_MESSAGE_BYTES)

void decode_message(struct cursor *from, uint64_t *last_request, struct hprof_message *message)
{
	message->communicator = cursor_varint(from);
	message->peer = (int32_t)decode_at_most(from, RECORDING_MAX_RANKS) - 1;
	message->tag = (int32_t)zigzag_decode(decode_at_most(from, UINT32_MAX));
	message->sent = cursor_varint(from);
	message->received = cursor_varint(from);

	uint64_t code = cursor_varint(from);

	message->operation = code >> 1 < HPROF_COLLECTIVES ? code >> 1 : HPROF_COLLECTIVE_OTHER;
	message->request = code & 1 ? *last_request += zigzag_decode(cursor_varint(from)) : 0;
}

void trace_encoder_put(struct trace_encoder *encoder, const struct recording_trace_event *event)
{
	struct trace_history *last = &encoder->last;
	uint8_t *start = buffer_room(&encoder->codes, MAX_CODE_BYTES);
	uint8_t *time = buffer_room(&encoder->times, VARINT_MAX_BYTES);

	if (unlikely(!start || !time))
		return;

	uint8_t *to = start + 1, code = event->kind | (event->is_cut ? CODE_CUT : 0);

	if (unlikely(event->thread != last->thread)) {
		code |= CODE_THREAD;
		to = varint_encode(to, last->thread = event->thread);
	}
	if (event->kind <= HPROF_TRACE_LEAVE)
		to = varint_encode(to, event->region);
	else if (event->kind == HPROF_TRACE_GAP)
		to = varint_encode(to, event->lost);
	else
		to = encode_message(to, &last->request, &event->message);
	if (event->kind == HPROF_TRACE_ENTER && event->call_site) {
		code |= CODE_CALL_SITE;
		to = varint_encode(to, event->call_site);
	}
	if (event->kind == HPROF_TRACE_ENTER && event->has_iteration) {
		code |= CODE_ITERATION;
		to = varint_encode(to,
				   zigzag_encode((int64_t)(event->iteration - last->iteration)));
		last->iteration = event->iteration;
	}
	*start = code;
	encoder->codes.size += to - start;
	encoder->times.size +=
		varint_encode(time, zigzag_encode((int64_t)(event->time_ns - last->time_ns))) -
		time;
	last->time_ns = event->time_ns;
	if (!encoder->count++ || event->time_ns < encoder->earliest_ns)
		encoder->earliest_ns = event->time_ns;
	encoder->latest_ns = MAX(encoder->latest_ns, event->time_ns);
}

void trace_encoder_add_columns(const struct trace_encoder *encoder, struct chunk_builder *chunk)
{
	chunk_add_column(chunk, COLUMN_TRACE_CODE, encoder->codes.bytes, encoder->codes.size);
	chunk_add_column(chunk, COLUMN_TRACE_TIME, encoder->times.bytes, encoder->times.size);
}

void trace_encoder_reset(struct trace_encoder *encoder)
{
	encoder->count = encoder->codes.size = encoder->times.size = encoder->latest_ns = 0;
	encoder->last = (struct trace_history){ 0 };
}

void trace_encoder_free(struct trace_encoder *encoder)
{
	buffer_free(&encoder->codes);
	buffer_free(&encoder->times);
}

void trace_decode(struct trace_history *last, struct columns *columns,
		  struct recording_trace_event *event)
{
	struct cursor *from = &columns->of[COLUMN_TRACE_CODE];
	const uint8_t code = cursor_u8(from), kind = code & CODE_KIND;

	if (kind >= HPROF_TRACE_KINDS ||
	    (kind != HPROF_TRACE_ENTER && code & (CODE_ITERATION | CODE_CALL_SITE)))
		cursor_fail(from);
	if (code & CODE_THREAD)
		last->thread = decode_at_most(from, MAX_SEGMENT_THREADS);
	last->time_ns += zigzag_decode(cursor_varint(&columns->of[COLUMN_TRACE_TIME]));
	*event = (struct recording_trace_event){
		.time_ns = last->time_ns,
		.thread = last->thread,
		.kind = kind,
		.has_iteration = code & CODE_ITERATION,
		.is_cut = code & CODE_CUT,
	};
	if (kind <= HPROF_TRACE_LEAVE)
		event->region = decode_at_most(from, UINT32_MAX);
	else if (kind == HPROF_TRACE_GAP)
		event->lost = cursor_varint(from);
	else
		decode_message(from, &last->request, &event->message);
	if (code & CODE_CALL_SITE)
		event->call_site = decode_at_most(from, MAX_SEGMENT_FRAMES);
	if (code & CODE_ITERATION)
		event->iteration = last->iteration += zigzag_decode(cursor_varint(from));
}
