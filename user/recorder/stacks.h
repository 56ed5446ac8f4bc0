/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns addresses into the recording's frames and stacks. */
#pragma once

#include "recorder/space.h"
#include "recording/format.h"

#define CACHED_FRAME_BITS 15
#define CACHED_STEP_BITS 15

struct cached_frame {
	uint64_t address, space_version;
	uint32_t frame;
	uint32_t stack; /* of this frame alone, or 0 if that has not been needed */
};

/* From a stack, by an address, to a longer one. */
struct cached_step {
	uint64_t address, start; /* see stacks_start() */
	uint32_t stack;
};

struct stacks {
	struct images *images;
	struct cached_frame *cache;
	struct cached_step *steps;
};

/* Addresses of one space, outermost first, and the stacks that lead to them as far as known. */
struct call_path {
	VECTOR(uint64_t) addresses;
	VECTOR(uint32_t) steps;
	uint64_t space_version; /* `steps` hold for this, and for this segment */
	uint32_t segment;
};

MUST_CHECK struct error *stacks_init(struct stacks *stacks, struct images *images);
void stacks_free(struct stacks *stacks);

/* A new segment has begun. */
void stacks_forget(struct stacks *stacks);

static inline struct cached_frame *stacks_slot(struct cached_frame *cache, uint64_t address,
					       uint64_t version)
{
	return &cache[(address + version) * 0x9e3779b97f4a7c15 >> (64 - CACHED_FRAME_BITS)];
}

/* A stack and a space as one number, which is never 0. Versions count up from 1. */
static inline uint64_t stacks_start(uint64_t stack, uint64_t version)
{
	return version * MAX_SEGMENT_STACKS + stack;
}

static inline struct cached_step *stacks_step_slot(struct cached_step *steps, uint64_t start,
						   uint64_t address)
{
	return &steps[(address + (start << 32)) * 0x9e3779b97f4a7c15 >> (64 - CACHED_STEP_BITS)];
}

MUST_CHECK struct error *stacks_fill_slot(struct stacks *stacks, const struct space *space,
					  uint64_t marked, struct cached_frame *slot);

static inline bool stacks_slot_holds(const struct cached_frame *slot, uint64_t address,
				     uint64_t version)
{
	return likely((slot->address == address) & (slot->space_version == version));
}

/* The stack that has only this frame. */
MUST_CHECK struct error *stacks_single(struct stacks *stacks, const struct space *space,
				       uint64_t address, uint32_t *stack);

/* The same, or 0 if it is not at hand. */
static inline uint32_t stacks_known_single(struct cached_frame *cache, uint64_t version,
					   uint64_t address)
{
	const struct cached_frame *slot = stacks_slot(cache, address, version);

	return stacks_slot_holds(slot, address, version) ? slot->stack : 0;
}

/* Extends `*stack` by the path. A path that is used again is always given the same `*stack`. */
MUST_CHECK struct error *stacks_follow(struct stacks *stacks, const struct space *space,
				       struct call_path *path, uint32_t *stack);

/* Keeps the outermost `kept` addresses, of which there are at least so many. */
static inline void call_path_cut(struct call_path *path, size_t kept)
{
	path->addresses.count = kept;
	path->steps.count = MIN(path->steps.count, kept);
}

/* Appends frames that are given leaf first. */
MUST_CHECK static inline struct error *call_path_descend(struct call_path *path,
							 const __u64 *frames, size_t count)
{
	size_t at = path->addresses.count;

	TRY_ALLOC(vector_reserve(&path->addresses, at + count));
	path->addresses.count = at + count;
	for (uint64_t *addresses = path->addresses.items; count;)
		addresses[at++] = frames[--count];
	return NULL;
}

MUST_CHECK struct error *call_path_copy(struct call_path *to, const struct call_path *from);
void call_path_free(struct call_path *path);
