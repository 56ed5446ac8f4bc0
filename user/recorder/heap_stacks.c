// SPDX-License-Identifier: GPL-2.0-only
/* A tree of images and offsets. */
#include "recorder/heap_stacks.h"

static struct error *descend(struct heap_stacks *stacks, const struct space *space, uint64_t marked,
			     uint32_t *node)
{
	const uint64_t address = marked & ~HPROF_FRAME_GUESSED;
	const struct mapping *mapping = space_find(space, address);
	const struct heap_node child = {
		.image = mapping ? mapping->image : stacks->images->unknown,
		.offset = mapping ? mapping_offset(mapping, address) : address,
		.parent = *node,
		.guessed = marked != address,
	};

	/* An image may not have its number yet, but it has a place. */
	uint32_t image = map_get(&stacks->numbers, 0, (uintptr_t)child.image);

	if (!image)
		TRY_ALLOC(map_put(&stacks->numbers, 0, (uintptr_t)child.image,
				  image = stacks->numbers.count + 1));

	const uint64_t key = (uint64_t)image << 32 | child.parent;
	const uint64_t subkey = child.offset | (marked & HPROF_FRAME_GUESSED);

	if ((*node = map_get(&stacks->numbers, key, subkey)))
		return NULL;
	TRY_ALLOC(stacks->numbers.count < UINT32_MAX - 1 && vector_push(&stacks->nodes, child));
	images_hold(child.image);
	TRY_ALLOC(map_put(&stacks->numbers, key, subkey, *node = stacks->nodes.count));
	return NULL;
}

struct error *heap_stacks_add(struct heap_stacks *stacks, const struct space *space,
			      const __u64 *frames, size_t count, uint32_t *node)
{
	for (*node = 0; count;)
		TRY(descend(stacks, space, frames[--count], node));
	return NULL;
}

struct error *heap_stacks_number(struct heap_stacks *stacks, uint32_t node, uint32_t *stack)
{
	struct images *images = stacks->images;
	struct heap_node *unnumbered[HPROF_MAX_USER_FRAMES];
	size_t count = 0;

	for (; node && stacks->nodes.items[node - 1].numbered_in != images->segment;
	     node = unnumbered[count++]->parent)
		unnumbered[count] = &stacks->nodes.items[node - 1];
	*stack = node ? stacks->nodes.items[node - 1].stack : 0;
	while (count) {
		struct heap_node *next = unnumbered[--count];
		uint32_t frame;

		TRY(images_frame(images, next->image, next->offset, next->guessed, &frame));
		*stack = writer_intern_stack(images->writer, *stack, &frame, 1, &next->stack);
		next->numbered_in = images->segment;
	}
	return NULL;
}

void heap_stacks_free(struct heap_stacks *stacks)
{
	vector_for_each(node, &stacks->nodes)
		images_let_go(stacks->images, node->image);
	vector_free(&stacks->nodes);
	map_free(&stacks->numbers);
}
