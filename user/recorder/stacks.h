/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns addresses into the recording's frames and stacks. */
#pragma once

#include "recorder/space.h"

#define CACHED_FRAME_BITS 15

struct cached_frame {
	uint64_t address, space_version;
	uint32_t frame;
	uint32_t stack; /* of this frame alone, or 0 if that has not been needed */
};

struct stacks {
	struct images *images;
	struct cached_frame *cache;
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

MUST_CHECK struct error *stacks_add_single(struct stacks *stacks, const struct space *space,
					   uint64_t address, uint32_t *stack);

/* The stack that has only this frame. */
MUST_CHECK static inline struct error *
stacks_single(struct stacks *stacks, const struct space *space, uint64_t address, uint32_t *stack)
{
	uint64_t version = space_version(space);
	const struct cached_frame *slot = stacks_slot(stacks->cache, address, version);

	*stack = slot->stack;
	if (likely(slot->address == address && slot->space_version == version && slot->stack))
		return NULL;
	return stacks_add_single(stacks, space, address, stack);
}

/* Extends `*stack` by the path. A path that is used again is always given the same `*stack`. */
MUST_CHECK struct error *stacks_follow(struct stacks *stacks, const struct space *space,
				       struct call_path *path, uint32_t *stack);

/* Whether the stacks of a path's outermost `kept` addresses are known, with room for `count`. */
static inline bool stacks_can_branch(const struct stacks *stacks, const struct space *space,
				     const struct call_path *path, size_t kept, size_t count)
{
	return path->space_version == space_version(space) &&
	       path->segment == stacks->images->segment && kept - 1 < path->steps.count &&
	       count <= MIN(path->addresses.capacity, path->steps.capacity);
}

MUST_CHECK struct error *stacks_fill_slot(struct stacks *stacks, const struct space *space,
					  uint64_t marked, struct cached_frame *slot);

/* What most samples need: call_path_cut(), call_path_descend() and stacks_follow() in one pass. */
MUST_CHECK static inline struct error *
stacks_branch(struct stacks *stacks, const struct space *space, struct call_path *path, size_t kept,
	      const __u64 *leaf_first, size_t count, uint32_t *stack)
{
	struct cached_frame *cache = stacks->cache;
	const uint64_t version = path->space_version;
	uint64_t *addresses = path->addresses.items + kept;
	uint32_t *steps = path->steps.items + kept, *frames = steps;

	for (const __u64 *from = leaf_first + count; from != leaf_first;) {
		uint64_t address = *addresses++ = *--from;
		struct cached_frame *slot = stacks_slot(cache, address, version);

		if (unlikely(slot->address != address || slot->space_version != version))
			TRY(stacks_fill_slot(stacks, space, address, slot));
		*frames++ = slot->frame;
	}
	path->addresses.count = path->steps.count = kept + count;
	*stack = writer_intern_stack(stacks->images->writer, steps[-1], steps, count, steps);
	return NULL;
}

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
