// SPDX-License-Identifier: GPL-2.0-only
/* Interns, encodes and decodes frames and stacks. */
#include "recording/stacks.h"

#include <errno.h>

#include "base/memory.h"
#include "recording/records.h"

/* A stack's code: a rank among the recent callees, or one of these two. */
#define CODE_FRESH_FRAME RECENT_CALLEES /* the one above the highest that a stack has used */
#define CODE_GIVEN_FRAME (RECENT_CALLEES + 1)
#define CODE_GIVEN_PARENT 0x8 /* else the parent is the stack before */

#define FIRST_BUCKET_BITS 10
#define MAX_HIGH_BYTES 2 /* of a varint that holds a frame's or stack's number over 256 */

_Static_assert(MAX(MAX_SEGMENT_STACKS, MAX_SEGMENT_FRAMES) / 256 < 1 << (7 * MAX_HIGH_BYTES),
	       "the high parts fit their columns");

_Static_assert(__builtin_ctz(MAX_SEGMENT_FRAMES >> FIRST_BUCKET_BITS) % 2 == 0,
	       "the table of frames grows fourfold, and reaches their limit");

static bool history_add_frame(struct stack_history *history)
{
	return vector_push(&history->callees, (struct recent_callees){ 0 });
}

static uint32_t history_frame_count(const struct stack_history *history)
{
	return history->callees.count - 1;
}

static bool history_reset(struct stack_history *history)
{
	memset(history->last_offsets, 0, sizeof(history->last_offsets));
	history->top_frame = 0;
	history->callees.count = 0;
	return history_add_frame(history);
}

/* Moves the frame, which has this rank or is not there, to the front. */
static inline void callees_promote(struct recent_callees *callees, unsigned int rank,
				   uint32_t frame)
{
	if (rank >= 3)
		callees->frames[3] = callees->frames[2];
	if (rank >= 2)
		callees->frames[2] = callees->frames[1];
	if (rank >= 1)
		callees->frames[1] = callees->frames[0];
	callees->frames[0] = frame;
}

/* There is room for as many nodes as there are buckets, so that adding one needs one test. */
static bool resize_table(struct stack_encoder *encoder, unsigned int bits)
{
	size_t size = (size_t)1 << bits;
	uint32_t *buckets = NULL;

	if (size > MAX_SEGMENT_STACKS) {
		encoder->over_limit = true;
		return false;
	}
	if (vector_reserve(&encoder->nodes, size))
		buckets = memory_for_table(size, sizeof(*buckets));
	if (!buckets) {
		encoder->out_of_memory = true;
		return false;
	}
	free(encoder->buckets);
	encoder->buckets = buckets;
	encoder->bucket_bits = bits;

	const struct stack_index index = stack_encoder_index(encoder);

	/* The oldest come first in their chains, since they are mostly the busiest. */
	for (size_t stack = stack_encoder_count(encoder); stack; stack--) {
		struct stack_node *node = &index.nodes[stack];
		uint32_t *bucket = stack_index_bucket(&index, stack_key(node->parent, node->frame));

		node->next = *bucket;
		*bucket = stack;
	}
	return true;
}

bool stack_encoder_grow(struct stack_encoder *encoder)
{
	const unsigned int bits = encoder->bucket_bits;

	return resize_table(encoder, bits + ((size_t)4 << bits > MAX_SEGMENT_STACKS ? 1 : 2));
}

static uint32_t *frame_bucket(const struct stack_encoder *encoder, uint32_t image, uint64_t offset)
{
	return &encoder->frame_buckets[(offset + ((uint64_t)image << 32)) * 0x9e3779b97f4a7c15 >>
				       (64 - encoder->frame_bucket_bits)];
}

/* Likewise for frames. A struct map would take eight times the memory, and a fault for each page.
 */
static bool resize_frames(struct stack_encoder *encoder, unsigned int bits)
{
	size_t size = (size_t)1 << bits;
	uint32_t *buckets = NULL, number = 0;

	if (size > MAX_SEGMENT_FRAMES) {
		encoder->over_limit = true;
		return false;
	}
	if (vector_reserve(&encoder->frames, size) &&
	    vector_reserve(&encoder->history.callees, size + 1))
		buckets = memory_for_table(size, sizeof(*buckets));
	if (!buckets) {
		encoder->out_of_memory = true;
		return false;
	}
	free(encoder->frame_buckets);
	encoder->frame_buckets = buckets;
	encoder->frame_bucket_bits = bits;
	vector_for_each(node, &encoder->frames) {
		uint32_t *bucket = frame_bucket(encoder, node->image, node->offset);

		node->next = *bucket;
		*bucket = ++number;
	}
	return true;
}

void stack_encoder_reset(struct stack_encoder *encoder)
{
	encoder->nodes.count = 0;
	encoder->written_frames = encoder->written_stacks = 0;
	encoder->frames.count = 0;
	encoder->out_of_memory |= !history_reset(&encoder->history);
	if (encoder->frame_buckets)
		memset(encoder->frame_buckets, 0, sizeof(uint32_t) << encoder->frame_bucket_bits);
	else if (!resize_frames(encoder, FIRST_BUCKET_BITS))
		return;
	if (encoder->buckets)
		memset(encoder->buckets, 0, sizeof(*encoder->buckets) << encoder->bucket_bits);
	else if (!resize_table(encoder, FIRST_BUCKET_BITS))
		return;
	encoder->nodes.items[encoder->nodes.count++] = (struct stack_node){ 0 };
}

void stack_encoder_free(struct stack_encoder *encoder)
{
	vector_free(&encoder->nodes);
	vector_free(&encoder->history.callees);
	free(take(encoder->buckets));
	vector_free(&encoder->frames);
	free(take(encoder->frame_buckets));
	buffer_free(&encoder->frame_images);
	buffer_free(&encoder->frame_offsets);
	buffer_free(&encoder->scratch);
}

static uint64_t image_code(const struct recording_frame *frame)
{
	return (uint64_t)frame->image << 1 | frame->guessed;
}

static uint32_t add_frame(struct stack_encoder *encoder, const struct recording_frame *frame)
{
	if (unlikely(encoder->frames.count >> encoder->frame_bucket_bits) &&
	    !resize_frames(encoder, encoder->frame_bucket_bits + 2))
		return 0;

	uint64_t *last_offset = &encoder->history.last_offsets[frame->image % FRAME_OFFSET_SLOTS];
	uint32_t *bucket = frame_bucket(encoder, frame->image, frame->offset);

	encoder->history.callees.items[encoder->history.callees.count++] =
		(struct recent_callees){ 0 };
	encoder->frames.items[encoder->frames.count++] =
		(struct frame_node){ frame->offset, frame->image, frame->guessed, *bucket };
	buffer_put_varint(&encoder->frame_images, image_code(frame));
	buffer_put_varint(&encoder->frame_offsets, zigzag_encode(frame->offset - *last_offset));
	*last_offset = frame->offset;
	return *bucket = encoder->frames.count;
}

uint32_t stack_encoder_frame(struct stack_encoder *encoder, const struct recording_frame *frame,
			     bool *is_new)
{
	uint32_t number = *frame_bucket(encoder, frame->image, frame->offset);

	while (number) {
		const struct frame_node *node = &encoder->frames.items[number - 1];

		if (node->offset == frame->offset && node->image == frame->image &&
		    node->guessed == frame->guessed)
			break;
		number = node->next;
	}
	*is_new = !number;
	return number ?: add_frame(encoder, frame);
}

uint32_t stack_encoder_stack(struct stack_encoder *encoder, uint32_t parent, const uint32_t *frames,
			     size_t count, uint32_t *stacks)
{
	struct stack_index index = stack_encoder_index(encoder);

	for (size_t i = 0; i < count; i++)
		stacks[i] = parent = stack_index_intern(&index, parent, frames[i]);
	return parent;
}

uint32_t stack_encoder_finish_frames(struct stack_encoder *encoder, struct chunk_builder *chunk)
{
	struct buffer *images = &encoder->frame_images, *offsets = &encoder->frame_offsets;
	uint32_t count = encoder->frames.count - encoder->written_frames;

	chunk_add_column(chunk, COLUMN_FRAME_IMAGE, images->bytes, images->size);
	chunk_add_column(chunk, COLUMN_FRAME_OFFSET, offsets->bytes, offsets->size);
	encoder->out_of_memory |= images->failed || offsets->failed;
	images->size = offsets->size = 0;
	encoder->written_frames += count;
	return count;
}

/* Numbers as two columns, since a Huffman code serves the low bytes and the rest best apart. */
struct split_column {
	uint8_t *low, *low_end, *high, *high_end;
};

static struct split_column split_column_at(uint8_t *room, size_t count)
{
	return (struct split_column){ room, room, room + count, room + count };
}

static inline void split_column_put(struct split_column *column, uint32_t value)
{
	*column->low_end++ = value;
	column->high_end = varint_encode(column->high_end, value >> 8);
}

static void split_column_add(struct split_column column, struct chunk_builder *chunk,
			     enum column low, enum column high)
{
	chunk_add_column(chunk, low, column.low, column.low_end - column.low);
	chunk_add_column(chunk, high, column.high, column.high_end - column.high);
}

static uint32_t split_column_next(struct columns *columns, enum column low, enum column high)
{
	return decode_at_most(&columns->of[high], UINT32_MAX >> 8) << 8 |
	       cursor_u8(&columns->of[low]);
}

static inline unsigned int callees_rank(const struct recent_callees *callees, uint32_t frame)
{
#pragma GCC unroll 4
	for (unsigned int rank = 0; rank < RECENT_CALLEES; rank++)
		if (callees->frames[rank] == frame)
			return rank;
	return RECENT_CALLEES;
}

uint32_t stack_encoder_finish_stacks(struct stack_encoder *encoder, struct chunk_builder *chunk)
{
	size_t first = encoder->written_stacks + 1;
	size_t count = stack_encoder_count(encoder) - encoder->written_stacks;
	size_t split_size = count * (1 + MAX_HIGH_BYTES);
	uint8_t *codes = buffer_room(&encoder->scratch, count + 2 * split_size);

	if (!codes) {
		encoder->out_of_memory = true;
		return 0;
	}

	struct split_column parents = split_column_at(codes + count, count);
	struct split_column frames = split_column_at(codes + count + split_size, count);
	const struct stack_node *nodes = encoder->nodes.items;
	struct recent_callees *all_callees = encoder->history.callees.items;
	uint32_t top_frame = encoder->history.top_frame;

	for (size_t i = 0; i < count; i++) {
		uint32_t parent = nodes[first + i].parent, frame = nodes[first + i].frame;
		struct recent_callees *callees = &all_callees[nodes[parent].frame];
		unsigned int code = callees_rank(callees, frame);

		callees_promote(callees, code, frame);
		if (code == CODE_FRESH_FRAME) {
			if (frame != top_frame + 1) {
				code = CODE_GIVEN_FRAME;
				split_column_put(&frames, frame);
			}
			top_frame = MAX(top_frame, frame);
		}
		if (parent != first + i - 1) {
			code |= CODE_GIVEN_PARENT;
			split_column_put(&parents, first + i - parent);
		}
		codes[i] = code;
	}
	chunk_add_column(chunk, COLUMN_STACK_CODE, codes, count);
	split_column_add(parents, chunk, COLUMN_STACK_PARENT_LOW, COLUMN_STACK_PARENT_HIGH);
	split_column_add(frames, chunk, COLUMN_STACK_FRAME_LOW, COLUMN_STACK_FRAME_HIGH);
	encoder->history.top_frame = top_frame;
	encoder->written_stacks += count;
	return count;
}

struct error *stack_decoder_reset(struct stack_decoder *decoder)
{
	decoder->frame_of.count = 0;
	TRY_ALLOC(history_reset(&decoder->history) && vector_push(&decoder->frame_of, 0));
	return NULL;
}

void stack_decoder_free(struct stack_decoder *decoder)
{
	vector_free(&decoder->history.callees);
	vector_free(&decoder->frame_of);
}

struct error *stack_decoder_frame(struct stack_decoder *decoder, struct columns *columns,
				  struct recording_frame *frame)
{
	struct stack_history *history = &decoder->history;
	struct cursor *images = &columns->of[COLUMN_FRAME_IMAGE];
	struct cursor *offsets = &columns->of[COLUMN_FRAME_OFFSET];
	uint64_t code = decode_at_most(images, (uint64_t)UINT32_MAX << 1 | 1);
	uint64_t *last_offset = &history->last_offsets[(code >> 1) % FRAME_OFFSET_SLOTS];

	*last_offset += zigzag_decode(cursor_varint(offsets));
	*frame = (struct recording_frame){ code >> 1, *last_offset, code & 1 };
	if (images->failed || offsets->failed)
		return error_coded(EBADMSG, "a frame is malformed");
	if (history_frame_count(history) == MAX_SEGMENT_FRAMES)
		return error_coded(EBADMSG, "its segment has more than the limit of %d frames",
				   MAX_SEGMENT_FRAMES);
	TRY_ALLOC(history_add_frame(history));
	return NULL;
}

struct error *stack_decoder_stack(struct stack_decoder *decoder, struct columns *columns,
				  struct recording_stack *stack)
{
	struct stack_history *history = &decoder->history;
	uint32_t number = decoder->frame_of.count, distance = 1;
	unsigned int code = cursor_u8(&columns->of[COLUMN_STACK_CODE]);

	if (number > MAX_SEGMENT_STACKS)
		return error_coded(EBADMSG, "its segment has more than the limit of %d stacks",
				   MAX_SEGMENT_STACKS);
	if (code & CODE_GIVEN_PARENT)
		distance = split_column_next(columns, COLUMN_STACK_PARENT_LOW,
					     COLUMN_STACK_PARENT_HIGH);
	code &= ~CODE_GIVEN_PARENT;
	if (!distance || distance > number || code > CODE_GIVEN_FRAME)
		return error_coded(EBADMSG, "stack %u has no parent or a bad code", number);
	stack->parent = number - distance;

	struct recent_callees *callees =
		&history->callees.items[decoder->frame_of.items[stack->parent]];

	if (code == CODE_GIVEN_FRAME)
		stack->frame =
			split_column_next(columns, COLUMN_STACK_FRAME_LOW, COLUMN_STACK_FRAME_HIGH);
	else
		stack->frame =
			code == CODE_FRESH_FRAME ? history->top_frame + 1 : callees->frames[code];
	for (int column = COLUMN_STACK_CODE; column <= COLUMN_STACK_FRAME_HIGH; column++)
		if (columns->of[column].failed)
			return error_coded(EBADMSG, "stack %u is malformed", number);
	if (!stack->frame || stack->frame > history_frame_count(history))
		return error_coded(EBADMSG, "stack %u has a frame that is not defined", number);
	callees_promote(callees, code, stack->frame);
	history->top_frame = MAX(history->top_frame, stack->frame);
	TRY_ALLOC(vector_push(&decoder->frame_of, stack->frame));
	return NULL;
}
