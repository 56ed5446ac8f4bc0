// SPDX-License-Identifier: GPL-2.0-only
/* Address spaces as sorted arrays, copied on write. */
#include "recorder/space.h"

static uint64_t last_version = EMPTY_SPACE_VERSION;

struct space *space_share(struct space *space)
{
	if (space)
		space->users++;
	return space;
}

void space_leave(struct space **slot, struct images *images)
{
	struct space *space = take(*slot);

	if (!space || --space->users)
		return;
	vector_for_each(mapping, &space->mappings)
		images_let_go(images, mapping->image);
	vector_free(&space->mappings);
	free(space);
}

/* Makes the space the caller's alone, with room for a mapping that splits another in two. */
static struct space *prepare_change(struct space **slot, struct images *images)
{
	struct space *old = *slot;
	size_t count = old ? old->mappings.count : 0;

	if (old && old->users == 1) {
		old->version = ++last_version;
		return vector_reserve(&old->mappings, count + 2) ? old : NULL;
	}

	struct space *copy = malloc(sizeof(*copy));
	struct mapping *items = calloc(count + 2, sizeof(*items));

	if (!copy || !items) {
		free(copy);
		free(items);
		return NULL;
	}
	for (size_t i = 0; i < count; i++) {
		items[i] = old->mappings.items[i];
		images_hold(items[i].image);
	}
	*copy = (struct space){ { items, count, count + 2 },
				.version = ++last_version,
				.users = 1 };
	space_leave(slot, images);
	return *slot = copy;
}

/* The index of the first mapping that ends after the address. */
static size_t first_after(const struct space *space, uint64_t address)
{
	size_t low = 0, high = space->mappings.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (space->mappings.items[middle].end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct mapping *space_find(const struct space *space, uint64_t address)
{
	if (!space)
		return NULL;

	size_t index = first_after(space, address);

	if (index == space->mappings.count || space->mappings.items[index].start > address)
		return NULL;
	return &space->mappings.items[index];
}

/* A JIT compiler toggles the protection of the same pages many times a second. */
static bool changes_nothing(const struct space *space, const struct mapping *mapping)
{
	const struct mapping *old = space_find(space, mapping->start);

	return old && old->image == mapping->image && old->end >= mapping->end &&
	       mapping_offset(old, mapping->start) == mapping->offset;
}

struct error *space_map(struct space **slot, struct images *images, const struct mapping *mapping)
{
	if (mapping->start >= mapping->end || changes_nothing(*slot, mapping))
		return NULL;

	struct space *space = prepare_change(slot, images);

	TRY_ALLOC(space);

	struct mapping *items = space->mappings.items, pieces[3];
	size_t first = first_after(space, mapping->start), end = first, count = 0;

	while (end < space->mappings.count && items[end].start < mapping->end)
		end++;
	if (first < end && items[first].start < mapping->start) {
		pieces[count] = items[first];
		pieces[count++].end = mapping->start;
	}
	pieces[count++] = *mapping;
	if (first < end && items[end - 1].end > mapping->end) {
		pieces[count] = items[end - 1];
		pieces[count].offset = mapping_offset(&items[end - 1], mapping->end);
		pieces[count++].start = mapping->end;
	}

	for (size_t i = 0; i < count; i++)
		images_hold(pieces[i].image);
	for (size_t i = first; i < end; i++)
		images_let_go(images, items[i].image);
	memmove(items + first + count, items + end, (space->mappings.count - end) * sizeof(*items));
	memcpy(items + first, pieces, count * sizeof(*items));
	space->mappings.count += count - (end - first);
	return NULL;
}

struct error *space_replace_image(struct space **slot, struct images *images,
				  const struct recorded_image *from, struct recorded_image *to)
{
	struct space *space = prepare_change(slot, images);

	TRY_ALLOC(space);
	vector_for_each(mapping, &space->mappings) {
		if (mapping->image != from)
			continue;
		images_hold(to);
		images_let_go(images, mapping->image);
		mapping->image = to;
	}
	return NULL;
}
