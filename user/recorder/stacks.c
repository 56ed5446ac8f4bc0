// SPDX-License-Identifier: GPL-2.0-only
/* Direct-mapped caches spare most frames the search of their space and of the writer's tables. */
#include "recorder/stacks.h"

#include "base/memory.h"

#define CACHED_FRAMES ((size_t)1 << CACHED_FRAME_BITS)
#define CACHED_STEPS ((size_t)1 << CACHED_STEP_BITS)

struct error *stacks_init(struct stacks *stacks, struct images *images)
{
	stacks->images = images;
	TRY_ALLOC(stacks->cache = memory_for_table(CACHED_FRAMES, sizeof(*stacks->cache)));
	TRY_ALLOC(stacks->steps = memory_for_table(CACHED_STEPS, sizeof(*stacks->steps)));
	return NULL;
}

void stacks_free(struct stacks *stacks)
{
	free(stacks->cache);
	free(stacks->steps);
}

void stacks_forget(struct stacks *stacks)
{
	memset(stacks->cache, 0, CACHED_FRAMES * sizeof(*stacks->cache));
	memset(stacks->steps, 0, CACHED_STEPS * sizeof(*stacks->steps));
}

/* Only user addresses are ever guessed, and the kernel's have that bit set anyway. */
static bool is_guessed(uint64_t address)
{
	return address >> 62 == HPROF_FRAME_GUESSED >> 62;
}

struct error *stacks_fill_slot(struct stacks *stacks, const struct space *space, uint64_t marked,
			       struct cached_frame *slot)
{
	bool guessed = is_guessed(marked);
	uint64_t address = guessed ? marked & ~HPROF_FRAME_GUESSED : marked;
	const struct mapping *mapping = space_find(space, address);

	*slot = (struct cached_frame){ .address = marked, .space_version = space_version(space) };
	return images_frame(stacks->images, mapping ? mapping->image : stacks->images->unknown,
			    mapping ? mapping_offset(mapping, address) : address, guessed,
			    &slot->frame);
}

struct error *stacks_single(struct stacks *stacks, const struct space *space, uint64_t address,
			    uint32_t *stack)
{
	struct cached_frame *slot = stacks_slot(stacks->cache, address, space_version(space));

	if ((*stack = stacks_known_single(stacks->cache, space_version(space), address)))
		return NULL;
	TRY(stacks_fill_slot(stacks, space, address, slot));
	*stack = writer_intern_stack(stacks->images->writer, 0, &slot->frame, 1, &slot->stack);
	return NULL;
}

/* Of the path's addresses from `known` on, where `*stack` is the step before. */
static inline struct error *find_steps(struct stacks *stacks, const struct space *space,
				       struct call_path *path, size_t known, uint32_t *stack)
{
	const uint64_t version = path->space_version, *addresses = path->addresses.items + known;
	const size_t count = path->addresses.count - known;
	uint32_t *steps = path->steps.items + known;

	path->steps.count = known;
	for (size_t i = 0; i < count; i++) {
		struct cached_frame *slot = stacks_slot(stacks->cache, addresses[i], version);

		if (!stacks_slot_holds(slot, addresses[i], version))
			TRY(stacks_fill_slot(stacks, space, addresses[i], slot));
		steps[i] = slot->frame;
	}
	*stack = writer_intern_stack(stacks->images->writer, *stack, steps, count, steps);
	path->steps.count = known + count;
	return NULL;
}

struct error *stacks_follow(struct stacks *stacks, const struct space *space,
			    struct call_path *path, uint32_t *stack)
{
	const uint64_t version = space_version(space);
	const size_t count = path->addresses.count;

	if (path->space_version != version || path->segment != stacks->images->segment) {
		path->space_version = version;
		path->segment = stacks->images->segment;
		path->steps.count = 0;
	}

	const size_t known = path->steps.count;

	if (known)
		*stack = path->steps.items[known - 1];
	if (known == count)
		return NULL;
	TRY_ALLOC(vector_reserve(&path->steps, count));
	return find_steps(stacks, space, path, known, stack);
}

struct error *call_path_copy(struct call_path *to, const struct call_path *from)
{
	size_t count = from->addresses.count;

	call_path_cut(to, 0);
	TRY_ALLOC(vector_reserve(&to->addresses, count));
	if (count)
		memcpy(to->addresses.items, from->addresses.items, count * sizeof(uint64_t));
	to->addresses.count = count;
	return NULL;
}

void call_path_free(struct call_path *path)
{
	vector_free(&path->addresses);
	vector_free(&path->steps);
}
