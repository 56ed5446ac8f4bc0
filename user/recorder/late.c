// SPDX-License-Identifier: GPL-2.0-only
/* The shared walker, reading a stack copy and the recorder's own address spaces. */
#include "recorder/late.h"

#include <hprof/unwind.h>

#define CACHED_RULES 16384

struct copy_walk {
	struct hprof_unwind walk;
	const struct hprof_stack_copy *copy;
	const uint8_t *bytes;
	const struct space *space;
	struct recorded_image *awaited;
};

static __always_inline bool hprof_unwind_read(struct hprof_unwind *walk, __u64 address,
					      unsigned int size, __u64 *word)
{
	const struct copy_walk *state = container_of(walk, struct copy_walk, walk);

	return hprof_unwind_read_copy(state->copy, state->bytes, address, size, word);
}

static inline enum hprof_unwind_found hprof_unwind_find(struct hprof_unwind *walk, __u64 address,
							const struct hprof_unwind_table **table,
							__u64 *offset)
{
	struct copy_walk *state = container_of(walk, struct copy_walk, walk);
	const struct mapping *mapping = space_find(state->space, address);

	if (!mapping)
		return HPROF_UNWIND_UNMAPPED;
	if (mapping->image->kind == IMAGE_JIT)
		return HPROF_UNWIND_ANONYMOUS;
	if (mapping->image->state != IMAGE_READ) {
		state->awaited = mapping->image;
		return HPROF_UNWIND_PENDING;
	}
	*table = mapping->image->unwind_table.bytes;
	*offset = mapping_offset(mapping, address);
	return *table ? HPROF_UNWIND_TABLE : HPROF_UNWIND_FAILED;
}

struct error *late_walk_over(struct late_walker *walker, enum hprof_unwind_arch machine,
			     const struct space *space, const struct hprof_stack_copy *copy,
			     const uint8_t *bytes, size_t depth)
{
	if (!walker->cache)
		TRY_ALLOC(walker->cache = calloc(CACHED_RULES, sizeof(*walker->cache)));

	struct copy_walk state = {
		.walk = {
			.cache = walker->cache,
			.cache_mask = CACHED_RULES - 1,
			.generation = space_version(space),
			.frames = walker->frames,
			.max_frames = HPROF_MAX_USER_FRAMES - depth,
		},
		.copy = copy,
		.bytes = bytes,
		.space = space,
	};

	hprof_unwind_from_copy(&state.walk, machine, copy);
	walker->stop = hprof_unwind_run(&state.walk);
	walker->count = state.walk.count;
	walker->awaited = state.awaited;

	/* An empty copy shows that the source could not read the stack either. */
	if (walker->stop == HPROF_STOP_UNREADABLE && copy->size)
		walker->stop = HPROF_STOP_COPY_ENDED;
	return NULL;
}

void late_walker_free(struct late_walker *walker)
{
	free(walker->cache);
}
