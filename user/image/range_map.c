// SPDX-License-Identifier: GPL-2.0-only
/* Sealing sweeps over the sorted ranges. Those that have begun wait in a heap, the winner on top.
 */
#include "image/range_map.h"

#include "base/scoped.h"

struct heap {
	VECTOR(struct address_range) open;
	enum range_winner winner;
};

bool range_map_add(struct range_map *map, uint64_t start, uint64_t end, size_t value)
{
	struct address_range *last =
		map->ranges.count ? &map->ranges.items[map->ranges.count - 1] : NULL;

	if (end <= start)
		return true;
	if (last && last->end == start && last->value == value) {
		last->end = end;
		return true;
	}
	return vector_push(&map->ranges, (struct address_range){ start, end, value });
}

static bool beats(const struct heap *heap, const struct address_range *a,
		  const struct address_range *b)
{
	return heap->winner == HIGHEST_WINS ? a->value > b->value : a->value < b->value;
}

static bool heap_push(struct heap *heap, const struct address_range *range)
{
	size_t at = heap->open.count;

	if (!vector_push(&heap->open, *range))
		return false;
	for (; at && beats(heap, range, &heap->open.items[(at - 1) / 2]); at = (at - 1) / 2)
		heap->open.items[at] = heap->open.items[(at - 1) / 2];
	heap->open.items[at] = *range;
	return true;
}

static void heap_pop(struct heap *heap)
{
	struct address_range *open = heap->open.items;
	size_t last = --heap->open.count, at = 0;

	for (size_t child; (child = 2 * at + 1) < last; at = child) {
		child += child + 1 < last && beats(heap, &open[child + 1], &open[child]);
		if (!beats(heap, &open[child], &open[last]))
			break;
		open[at] = open[child];
	}
	open[at] = open[last];
}

static int compare_starts(const void *a, const void *b)
{
	return COMPARE(((const struct address_range *)a)->start,
		       ((const struct address_range *)b)->start);
}

bool range_map_seal(struct range_map *map, enum range_winner winner)
{
	SCOPED(drop_vector) struct range_map added = *map;
	SCOPED(drop_vector) struct range_map sealed = { 0 };
	SCOPED(drop_vector) struct heap heap = { .winner = winner };

	*map = (struct range_map){ 0 };
	vector_sort(&added.ranges, compare_starts);
	for (size_t i = 0; i < added.ranges.count; i++) {
		const struct address_range *range = &added.ranges.items[i];
		uint64_t next = i + 1 < added.ranges.count ? range[1].start : UINT64_MAX;

		if (!heap_push(&heap, range))
			return false;
		for (uint64_t at = range->start; at < next && heap.open.count;) {
			const struct address_range *top = heap.open.items;

			if (!range_map_add(&sealed, at, MIN(top->end, next), top->value))
				return false;
			at = MAX(at, top->end);
			if (top->end <= next)
				heap_pop(&heap);
		}
	}
	*map = sealed;
	sealed.ranges.items = NULL;
	return true;
}

const struct address_range *range_map_find(const struct range_map *map, uint64_t address)
{
	size_t low = 0, high = map->ranges.count;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;
		const struct address_range *range = &map->ranges.items[middle];

		if (address < range->start)
			high = middle;
		else if (address >= range->end)
			low = middle + 1;
		else
			return range;
	}
	return NULL;
}
