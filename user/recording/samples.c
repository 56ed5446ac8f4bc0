// SPDX-License-Identifier: GPL-2.0-only
/* Encodes and decodes the sample columns. The encoder is the recorder's hot path. */
#include "recording/samples.h"

#include <errno.h>

#include "recording/records.h"

#define CHANGED_THREAD 0x1
#define CHANGED_STOP 0x2
#define HAS_COALESCED 0x4
#define HAS_RUNNABLE 0x8
#define HAS_ADDRESS 0x10

/* Where an address is split, whatever the machine's pages are. */
#define PAGE_BITS 12
#define IN_PAGE_MASK ((1 << PAGE_BITS) - 1)

static uint32_t bits_to_number(uint64_t count)
{
	return count > 1 ? 64 - __builtin_clzll(count - 1) : 0;
}

struct lane_layout lane_layout_of(const struct recording_run *run)
{
	struct lane_layout layout = { .event_count = run->event_count,
				      .event_bits = bits_to_number(run->event_count) };

	for (size_t event = 0; event < run->event_count; event++) {
		layout.is_off_cpu[event] = run->events[event].off_cpu;
		layout.has_addresses[event] = run->events[event].data_addresses;
		layout.has_any_addresses |= run->events[event].data_addresses;
	}
	layout.lane_bits = MIN(layout.event_bits + bits_to_number(run->cpu_count), MAX_LANE_BITS);
	return layout;
}

static inline void lane_advance(struct lane *lane, const struct lane_layout *layout, uint8_t event,
				uint64_t tick, uint64_t weight)
{
	lane->interval = likely(lane->weight) ? tick - lane->tick : 0;
	lane->tick = tick;
	lane->weight = layout->is_off_cpu[event] ? 0 : weight;
}

void sample_encoder_reset(struct sample_encoder *encoder, uint32_t stack_count)
{
	encoder->count = 0;
	encoder->lane_end = encoder->lane;
	encoder->changes_end = encoder->changes;
	encoder->stack_high_end = encoder->stack_high;
	encoder->weight_high_end = encoder->weight_high;
	encoder->time_end = encoder->time;
	encoder->page_end = encoder->page;
	encoder->in_page_end = encoder->in_page;
	encoder->last_tick = 0;
	encoder->earliest_ns = UINT64_MAX;
	encoder->top_stack = encoder->first_top_stack = stack_count;
	encoder->lane_mask = (1 << encoder->layout.lane_bits) - 1;
	memset(encoder->lanes, 0, sizeof(struct lane) << encoder->layout.lane_bits);
	if (encoder->layout.has_any_addresses)
		memset(encoder->last_pages, 0, sizeof(uint64_t) << encoder->layout.lane_bits);
}

static inline uint32_t lane_number(const struct sample_encoder *encoder,
				   const struct recording_sample *sample)
{
	return (uint32_t)sample->cpu << encoder->layout.event_bits | sample->event;
}

static inline void put_address(struct sample_encoder *encoder,
			       const struct recording_sample *sample)
{
	uint64_t *last = &encoder->last_pages[lane_number(encoder, sample) & encoder->lane_mask];
	uint64_t address = sample->data_address, page = address >> PAGE_BITS;

	encoder->page_end = varint_encode(encoder->page_end, zigzag_encode(page - *last));
	encoder->in_page_end = varint_encode(encoder->in_page_end, address & IN_PAGE_MASK);
	*last = page;
}

static inline void put_changes(struct sample_encoder *encoder, struct lane *lane,
			       const struct recording_sample *sample)
{
	uint8_t *to = encoder->changes_end + 1, changes = 0;

	if (sample->thread != lane->thread) {
		changes |= CHANGED_THREAD;
		to = varint_encode(to, lane->thread = sample->thread);
	}
	if (sample->stop != lane->stop) {
		changes |= CHANGED_STOP;
		to = varint_encode(to, lane->stop = sample->stop);
	}
	if (sample->coalesced) {
		changes |= HAS_COALESCED;
		to = varint_encode(to, sample->coalesced);
	}
	if (sample->data_address && encoder->layout.has_addresses[sample->event]) {
		changes |= HAS_ADDRESS;
		put_address(encoder, sample);
	} else if (sample->runnable_ns) {
		changes |= HAS_RUNNABLE;
		to = varint_encode(to, sample->runnable_ns);
	}
	*encoder->changes_end = changes;
	encoder->changes_end = to;
}

/* As varint_encode(), for what is nearly always one byte. */
static inline uint8_t *put_small(uint8_t *to, uint64_t value)
{
	*to++ = value;
	return likely(value < 0x80) ? to : varint_encode(to - 1, value);
}

/* Any byte that is stored might be the encoder's, so these loops hold their state apart. */
static void put_stacks(struct sample_encoder *encoder, const struct recording_sample *sample,
		       const struct recording_sample *end)
{
	uint8_t *low = encoder->stack_low + encoder->count, *high = encoder->stack_high_end;
	uint64_t fresh = encoder->top_stack + UINT64_C(1);

	for (; sample != end; sample++) {
		const uint64_t stack = sample->stack;
		uint64_t code = stack + 256;

		/* A stack that is new is a short way above the highest so far. */
		if (stack >= fresh) {
			if (stack - fresh <= UINT8_MAX)
				code = stack - fresh;
			fresh = stack + 1;
		}
		*low++ = code;
		high = put_small(high, code >> 8);
	}
	encoder->stack_high_end = high;
	encoder->top_stack = fresh - 1;
}

/* In memory these are one word, which the compiler sees. */
static inline uint64_t origin_of(const struct recording_sample *sample)
{
	return sample->coalesced | (uint64_t)sample->cpu << 32 | (uint64_t)sample->event << 48 |
	       (uint64_t)sample->stop << 56;
}

/* Whether they differ only in time, weight and stack. `model` has no changes. */
static inline bool is_alike(const struct recording_sample *sample,
			    const struct recording_sample *model)
{
	return sample->thread == model->thread && !sample->runnable_ns &&
	       origin_of(sample) == origin_of(model);
}

/* Only a guess, so that samples of CPUs or events that take turns pay little for it. */
static inline bool begins_run(const struct recording_sample *sample,
			      const struct recording_sample *end)
{
	return end - sample > 2 && sample[1].thread == sample->thread &&
	       sample[1].event == sample->event && sample[2].thread == sample->thread;
}

static inline uint64_t weight_error_of(const struct lane *lane, uint64_t weight)
{
	return zigzag_encode((weight >> 16) - (lane->weight >> 16));
}

/*
 * Puts the samples that are like the one before them, for as long as each takes one byte in every
 * column, with their lane in registers. Returns how many they were.
 */
__attribute__((noinline)) static size_t put_alike(struct lane *lane,
						  const struct recording_sample *samples,
						  size_t most, uint8_t *low, uint8_t *middle,
						  uint8_t *high, uint8_t *times)
{
	const struct recording_sample model = samples[-1];
	struct lane now = *lane;
	size_t i;

	for (i = 0; i < most && is_alike(&samples[i], &model) && now.weight; i++) {
		const uint64_t weight = samples[i].weight;
		const uint64_t tick = samples[i].time_ns / SAMPLE_TICK_NS;
		const uint64_t weight_error = weight_error_of(&now, weight);
		const uint64_t tick_error =
			zigzag_encode(tick - lane_predict_tick(&now, weight, 0));

		/* So none of them is the chunk's earliest. */
		if (unlikely(tick <= now.tick || (weight_error | tick_error) >= 0x80))
			break;
		now.interval = tick - now.tick;
		now.tick = tick;
		now.weight = weight;
		low[i] = weight;
		middle[i] = weight >> 8;
		high[i] = weight_error;
		times[i] = tick_error;
	}
	*lane = now;
	return i;
}

static void put_lanes(struct sample_encoder *encoder, const struct recording_sample *sample,
		      const struct recording_sample *end)
{
	const uint32_t event_bits = encoder->layout.event_bits, lane_mask = encoder->lane_mask;
	uint8_t *lanes = encoder->lane_end, *times = encoder->time_end;
	uint8_t *low = encoder->weight_low + encoder->count, *high = encoder->weight_high_end;
	uint8_t *middle = encoder->weight_middle + encoder->count;
	uint64_t last_tick = encoder->last_tick, earliest_ns = encoder->earliest_ns;

	for (; sample != end; sample++) {
		uint32_t number = (uint32_t)sample->cpu << event_bits | sample->event;
		struct lane *lane = &encoder->lanes[number & lane_mask];

		number <<= 1;
		if (unlikely(sample->thread != lane->thread || sample->stop != lane->stop ||
			     sample->coalesced || sample->runnable_ns)) {
			number |= LANE_HAS_CHANGES;
			put_changes(encoder, lane, sample);
		}

		const uint64_t weight = sample->weight, tick = sample->time_ns / SAMPLE_TICK_NS;
		const uint64_t weight_error = weight_error_of(lane, weight);
		const uint64_t tick_error =
			zigzag_encode(tick - lane_predict_tick(lane, weight, last_tick));

		earliest_ns = MIN(earliest_ns, sample->time_ns);
		lane_advance(lane, &encoder->layout, sample->event, tick, weight);
		*low++ = weight;
		*middle++ = weight >> 8;
		lanes = put_small(lanes, number);
		high = put_small(high, weight_error);
		times = put_small(times, tick_error);

		if (begins_run(sample, end) && number < 0x80 && !(number & LANE_HAS_CHANGES)) {
			const size_t alike = put_alike(lane, sample + 1, end - sample - 1, low,
						       middle, high, times);

			memset(lanes, (int)number, alike);
			sample += alike;
			lanes += alike;
			low += alike;
			middle += alike;
			high += alike;
			times += alike;
		}
		last_tick = lane->tick;
	}
	encoder->lane_end = lanes;
	encoder->time_end = times;
	encoder->weight_high_end = high;
	encoder->last_tick = last_tick;
	encoder->earliest_ns = earliest_ns;
}

void sample_encoder_put(struct sample_encoder *encoder, const struct recording_sample *samples,
			size_t count)
{
	put_stacks(encoder, samples, samples + count);
	put_lanes(encoder, samples, samples + count);
	encoder->count += count;
}

void sample_encoder_finish(const struct sample_encoder *encoder, struct chunk_builder *chunk,
			   struct buffer *body)
{
	chunk_add_column(chunk, COLUMN_SAMPLE_LANE, encoder->lane,
			 encoder->lane_end - encoder->lane);
	chunk_add_column(chunk, COLUMN_SAMPLE_CHANGES, encoder->changes,
			 encoder->changes_end - encoder->changes);
	chunk_add_column(chunk, COLUMN_SAMPLE_STACK_LOW, encoder->stack_low, encoder->count);
	chunk_add_column(chunk, COLUMN_SAMPLE_STACK_HIGH, encoder->stack_high,
			 encoder->stack_high_end - encoder->stack_high);
	chunk_add_column(chunk, COLUMN_SAMPLE_WEIGHT_LOW, encoder->weight_low, encoder->count);
	chunk_add_column(chunk, COLUMN_SAMPLE_WEIGHT_MIDDLE, encoder->weight_middle,
			 encoder->count);
	chunk_add_column(chunk, COLUMN_SAMPLE_WEIGHT_HIGH, encoder->weight_high,
			 encoder->weight_high_end - encoder->weight_high);
	chunk_add_column(chunk, COLUMN_SAMPLE_TIME, encoder->time,
			 encoder->time_end - encoder->time);
	chunk_add_column(chunk, COLUMN_SAMPLE_PAGE, encoder->page,
			 encoder->page_end - encoder->page);
	chunk_add_column(chunk, COLUMN_SAMPLE_IN_PAGE, encoder->in_page,
			 encoder->in_page_end - encoder->in_page);

	buffer_put_varint(body, encoder->count);
	buffer_put_varint(body, SAMPLE_TICK_NS);
	buffer_put_varint(body, encoder->layout.lane_bits);
	buffer_put_varint(body, encoder->first_top_stack);
}

struct error *sample_decoder_begin(struct sample_decoder *decoder, struct cursor *body)
{
	uint64_t count = cursor_varint(body);

	if (count > MAX_CHUNK_SAMPLES)
		return error_coded(EBADMSG, "it has more than the limit of %d samples",
				   MAX_CHUNK_SAMPLES);
	decoder->left = count;
	decoder->tick_ns = cursor_varint(body);
	decoder->layout.lane_bits = decode_at_most(body, MAX_LANE_BITS);
	decoder->top_stack = decode_at_most(body, MAX_SEGMENT_STACKS);
	decoder->last_tick = 0;
	memset(decoder->lanes, 0, sizeof(struct lane) << decoder->layout.lane_bits);
	memset(decoder->last_pages, 0, sizeof(uint64_t) << decoder->layout.lane_bits);
	return NULL;
}

static uint64_t decode_address(struct columns *columns, uint64_t *last_page)
{
	*last_page += zigzag_decode(cursor_varint(&columns->of[COLUMN_SAMPLE_PAGE]));
	return *last_page << PAGE_BITS |
	       decode_at_most(&columns->of[COLUMN_SAMPLE_IN_PAGE], IN_PAGE_MASK);
}

static void decode_changes(struct sample_decoder *decoder, struct columns *columns,
			   struct lane *lane, struct recording_sample *sample)
{
	struct cursor *from = &columns->of[COLUMN_SAMPLE_CHANGES];
	uint64_t changes = decode_at_most(from, HAS_ADDRESS * 2 - 1);

	if (changes & (decoder->layout.has_addresses[sample->event] ? HAS_RUNNABLE : HAS_ADDRESS))
		cursor_fail(from);
	if (changes & CHANGED_THREAD)
		lane->thread = decode_at_most(from, MAX_SEGMENT_THREADS);
	if (changes & CHANGED_STOP) {
		uint64_t stop = cursor_varint(from);

		lane->stop = stop < HPROF_STOPS ? stop : HPROF_STOP_NOT_WALKED;
	}
	if (changes & HAS_COALESCED)
		sample->coalesced = decode_at_most(from, UINT32_MAX);
	if (changes & HAS_RUNNABLE)
		sample->runnable_ns = cursor_varint(from);
	if (changes & HAS_ADDRESS)
		sample->data_address =
			decode_address(columns, &decoder->last_pages[lane - decoder->lanes]);
}

void sample_decoder_next(struct sample_decoder *decoder, struct columns *columns,
			 struct recording_sample *sample)
{
	const struct lane_layout *layout = &decoder->layout;
	struct cursor *of = columns->of;
	uint32_t lane_count = MAX_CPUS << layout->event_bits;
	uint32_t code = decode_at_most(&of[COLUMN_SAMPLE_LANE], lane_count * 2 - 1);
	uint32_t number = code >> 1;
	struct lane *lane = &decoder->lanes[number & ((1 << layout->lane_bits) - 1)];

	*sample = (struct recording_sample){ .cpu = number >> layout->event_bits,
					     .event = number & ((1 << layout->event_bits) - 1) };
	if (sample->event >= layout->event_count)
		cursor_fail(&of[COLUMN_SAMPLE_LANE]);
	if (code & LANE_HAS_CHANGES)
		decode_changes(decoder, columns, lane, sample);
	sample->thread = lane->thread;
	sample->stop = lane->stop;

	uint32_t low = cursor_u8(&of[COLUMN_SAMPLE_STACK_LOW]);
	uint32_t high = decode_at_most(&of[COLUMN_SAMPLE_STACK_HIGH], MAX_SEGMENT_STACKS / 256 + 1);

	sample->stack = high ? (high - 1) << 8 | low : decoder->top_stack + 1 + low;
	decoder->top_stack = MAX(decoder->top_stack, sample->stack);

	uint64_t weight = zigzag_decode(cursor_varint(&of[COLUMN_SAMPLE_WEIGHT_HIGH]));

	weight = (weight + (lane->weight >> 16)) << 8 | cursor_u8(&of[COLUMN_SAMPLE_WEIGHT_MIDDLE]);
	weight = weight << 8 | cursor_u8(&of[COLUMN_SAMPLE_WEIGHT_LOW]);

	uint64_t tick = lane_predict_tick(lane, weight, decoder->last_tick) +
			zigzag_decode(cursor_varint(&of[COLUMN_SAMPLE_TIME]));

	sample->weight = weight;
	sample->time_ns = tick * decoder->tick_ns;
	decoder->last_tick = tick;
	decoder->left--;
	lane_advance(lane, layout, sample->event, tick, weight);
}
