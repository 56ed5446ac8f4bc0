// SPDX-License-Identifier: GPL-2.0-only
/* The hash index of an interned vector: open addressing over item numbers. */
#include "profile/interned.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#define FIRST_INDEX_SIZE 64

static uint32_t *probe(const struct intern_index *index, const uint8_t *items, size_t item_size,
		       const void *key, size_t key_size)
{
	for (size_t at = XXH3_64bits(key, key_size);; at++) {
		uint32_t *slot = &index->slots[at & (index->size - 1)];

		if (!*slot || !memcmp(items + *slot * item_size, key, key_size))
			return slot;
	}
}

static bool rebuild(struct intern_index *index, const uint8_t *items, size_t count,
		    size_t item_size, size_t key_size)
{
	size_t size = FIRST_INDEX_SIZE;

	while (size <= 2 * count)
		size *= 2;
	free(index->slots);
	index->slots = calloc(size, sizeof(*index->slots));
	index->size = index->slots ? size : 0;
	if (!index->slots)
		return false;
	for (size_t number = 1; number < count; number++) {
		size_t at = XXH3_64bits(items + number * item_size, key_size);

		while (index->slots[at & (size - 1)])
			at++;
		index->slots[at & (size - 1)] = number;
	}
	return true;
}

uint32_t intern_item(void *items_slot, size_t *count, size_t *capacity, struct intern_index *index,
		     const void *item, size_t item_size, size_t key_size)
{
	size_t number = MAX(*count, 1);
	uint8_t *items;

	memcpy(&items, items_slot, sizeof(items));
	if (unlikely(2 * number >= index->size) &&
	    !rebuild(index, items, number, item_size, key_size))
		return 0;

	uint32_t *slot = probe(index, items, item_size, item, key_size);

	if (*slot)
		return *slot;
	if (number >= INT32_MAX)
		return 0;
	if (number >= *capacity && !vector_grow(items_slot, capacity, number + 1, item_size))
		return 0;
	memcpy(&items, items_slot, sizeof(items));
	if (!*count)
		memset(items, 0, item_size);
	memcpy(items + number * item_size, item, item_size);
	*count = number + 1;
	return *slot = number;
}
