/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A chunk's samples as columns. Each is predicted from the last one of its lane, which is its CPU
 * and event: the same thread, and time passing at the same rate for each unit of weight.
 */
#pragma once

#include "base/clock.h"
#include "recording/chunk.h"
#include "recording/model.h"

#define SAMPLE_TICK_NS NS_PER_US

/* A sample's further fields are in COLUMN_SAMPLE_CHANGES if its lane's number has this bit. */
#define LANE_HAS_CHANGES 0x1

/* The longest that the columns' values get, in bytes. */
#define MAX_LANE_BYTES 4
#define MAX_CHANGES_BYTES 23
#define MAX_STACK_HIGH_BYTES 4
#define MAX_PAGE_BYTES 8
#define MAX_IN_PAGE_BYTES 2

struct lane {
	uint64_t tick, interval;
	uint64_t weight; /* 0 if it predicts nothing */
	uint32_t thread;
	uint8_t stop;
};

/* How lanes are numbered, which follows from the run. */
struct lane_layout {
	uint32_t event_count, event_bits;
	uint32_t lane_bits;
	bool has_any_addresses;
	bool is_off_cpu[RECORDING_MAX_EVENTS], has_addresses[RECORDING_MAX_EVENTS];
};

struct lane_layout lane_layout_of(const struct recording_run *run);

static inline uint64_t lane_predict_tick(const struct lane *lane, uint64_t weight,
					 uint64_t last_tick)
{
	if (unlikely(!lane->weight))
		return last_tick;
	return lane->tick + lane->interval * weight / lane->weight;
}

/* Columns have room for the worst case, so that only the count needs a test. Few pages are used. */
struct sample_encoder {
	struct lane lanes[1 << MAX_LANE_BITS]; /* first, so that reaching one takes one addition */
	size_t count;
	uint8_t *lane_end, *changes_end, *stack_high_end, *weight_high_end, *time_end;
	uint8_t *page_end, *in_page_end;
	uint64_t last_tick, earliest_ns;
	uint32_t top_stack, first_top_stack;
	uint32_t lane_mask;
	struct lane_layout layout;
	uint64_t last_pages[1 << MAX_LANE_BITS]; /* apart, so that a lane stays half a cache line */

	uint8_t stack_low[MAX_CHUNK_SAMPLES];
	uint8_t weight_low[MAX_CHUNK_SAMPLES], weight_middle[MAX_CHUNK_SAMPLES];
	uint8_t lane[MAX_CHUNK_SAMPLES * MAX_LANE_BYTES];
	uint8_t changes[MAX_CHUNK_SAMPLES * MAX_CHANGES_BYTES];
	uint8_t stack_high[MAX_CHUNK_SAMPLES * MAX_STACK_HIGH_BYTES];
	uint8_t weight_high[MAX_CHUNK_SAMPLES * VARINT_MAX_BYTES];
	uint8_t time[MAX_CHUNK_SAMPLES * VARINT_MAX_BYTES];
	uint8_t page[MAX_CHUNK_SAMPLES * MAX_PAGE_BYTES];
	uint8_t in_page[MAX_CHUNK_SAMPLES * MAX_IN_PAGE_BYTES];
};

/* Begins a chunk, when its segment has `stack_count` stacks. `layout` is set already. */
void sample_encoder_reset(struct sample_encoder *encoder, uint32_t stack_count);

/* The chunk has room for them, within MAX_CHUNK_SAMPLES. */
void sample_encoder_put(struct sample_encoder *encoder, const struct recording_sample *samples,
			size_t count);

/* Adds the columns, and appends the fields of RECORD_SAMPLES to `body`. */
void sample_encoder_finish(const struct sample_encoder *encoder, struct chunk_builder *chunk,
			   struct buffer *body);

struct sample_decoder {
	size_t left;
	uint64_t tick_ns, last_tick;
	uint32_t top_stack;
	struct lane_layout layout;
	struct lane lanes[1 << MAX_LANE_BITS];
	uint64_t last_pages[1 << MAX_LANE_BITS];
};

MUST_CHECK struct error *sample_decoder_begin(struct sample_decoder *decoder, struct cursor *body);

/* The next sample, whose thread and stack are unchecked. A bad one fails a column's cursor. */
void sample_decoder_next(struct sample_decoder *decoder, struct columns *columns,
			 struct recording_sample *sample);
