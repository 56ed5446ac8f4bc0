/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A segment's frames and stacks as columns. A new stack usually extends the one defined just
 * before it, by a frame that has followed its parent's frame before, and then takes a few bits.
 */
#pragma once

#include "base/vector.h"
#include "recording/chunk.h"
#include "recording/model.h"

#define RECENT_CALLEES 4
#define FRAME_OFFSET_SLOTS 64

struct recent_callees {
	uint32_t frames[RECENT_CALLEES]; /* the latest first */
};

/* What the encoder and the decoder both keep through a segment, to predict from. */
struct stack_history {
	VECTOR(struct recent_callees) callees; /* by frame, with 0 for the root */
	uint64_t last_offsets[FRAME_OFFSET_SLOTS];
	uint32_t top_frame;
};

struct stack_node {
	uint32_t parent, frame;
	uint32_t next; /* in its bucket */
};

struct frame_node {
	uint64_t offset;
	uint32_t image;
	uint32_t guessed : 1, next : 31; /* in its bucket */
};

/* A failure is sticky, and then numbers may be 0. */
struct stack_encoder {
	VECTOR(struct stack_node) nodes; /* by number, with 0 for the root */
	uint32_t *buckets;
	unsigned int bucket_bits;
	VECTOR(struct frame_node) frames; /* by number - 1 */
	uint32_t *frame_buckets;
	unsigned int frame_bucket_bits;
	struct stack_history history;
	uint32_t written_frames, written_stacks;
	struct buffer frame_images, frame_offsets, scratch;
	bool out_of_memory, over_limit;
};

/* Also sets up one that is zeroed. */
void stack_encoder_reset(struct stack_encoder *encoder);
void stack_encoder_free(struct stack_encoder *encoder);

uint32_t stack_encoder_frame(struct stack_encoder *encoder, const struct recording_frame *frame,
			     bool *is_new);
uint32_t stack_encoder_stack(struct stack_encoder *encoder, uint32_t parent, const uint32_t *frames,
			     size_t count, uint32_t *stacks);

static inline uint64_t stack_key(uint32_t parent, uint32_t frame)
{
	return (uint64_t)frame << 32 | parent;
}

/* The encoder's table, in a form that a loop can keep in registers. */
struct stack_index {
	struct stack_encoder *encoder;
	struct stack_node *nodes;
	uint32_t *buckets;
	unsigned int shift;
};

/* It holds for as long as stacks are added through it alone. */
static inline struct stack_index stack_encoder_index(struct stack_encoder *encoder)
{
	return (struct stack_index){ encoder, encoder->nodes.items, encoder->buckets,
				     64 - encoder->bucket_bits };
}

static inline uint32_t *stack_index_bucket(const struct stack_index *index, uint64_t key)
{
	return &index->buckets[key * 0x9e3779b97f4a7c15 >> index->shift];
}

MUST_CHECK bool stack_encoder_grow(struct stack_encoder *encoder);

/* The stack that is `parent` and one frame more. */
static inline uint32_t stack_index_intern(struct stack_index *index, uint32_t parent,
					  uint32_t frame)
{
	const uint64_t key = stack_key(parent, frame);
	struct stack_encoder *encoder = index->encoder;
	uint32_t *bucket = stack_index_bucket(index, key), stack = *bucket;

	/* Every chain ends at the root, so a stack that comes first takes one test. */
	for (;; stack = index->nodes[stack].next) {
		if (likely(stack_key(index->nodes[stack].parent, index->nodes[stack].frame) == key))
			return stack;
		if (!stack)
			break;
	}
	if (unlikely(encoder->nodes.count >> encoder->bucket_bits)) {
		if (!stack_encoder_grow(encoder))
			return 0;
		*index = stack_encoder_index(encoder);
		bucket = stack_index_bucket(index, key);
	}
	stack = encoder->nodes.count++;
	index->nodes[stack] = (struct stack_node){ parent, frame, *bucket };
	return *bucket = stack;
}

static inline uint32_t stack_encoder_count(const struct stack_encoder *encoder)
{
	return encoder->nodes.count ? encoder->nodes.count - 1 : 0;
}

/* Each adds the columns of what is new since its last call, and returns how many that is. */
uint32_t stack_encoder_finish_frames(struct stack_encoder *encoder, struct chunk_builder *chunk);
uint32_t stack_encoder_finish_stacks(struct stack_encoder *encoder, struct chunk_builder *chunk);

struct stack_decoder {
	struct stack_history history;
	VECTOR(uint32_t) frame_of; /* by stack, with 0 for the root */
};

/* Also sets up one that is zeroed. */
MUST_CHECK struct error *stack_decoder_reset(struct stack_decoder *decoder);
void stack_decoder_free(struct stack_decoder *decoder);

static inline uint32_t stack_decoder_count(const struct stack_decoder *decoder)
{
	return decoder->frame_of.count - 1;
}

MUST_CHECK struct error *stack_decoder_frame(struct stack_decoder *decoder, struct columns *columns,
					     struct recording_frame *frame);
MUST_CHECK struct error *stack_decoder_stack(struct stack_decoder *decoder, struct columns *columns,
					     struct recording_stack *stack);
