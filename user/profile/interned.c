// SPDX-License-Identifier: GPL-2.0-only
/* The hash index of an interned vector: open addressing over item numbers. */
#include "profile/interned.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#define FIRST_INDEX_SIZE 64
#define REBUILD_BATCH 16

bool intern_index_reset(struct intern_index *index, size_t entries, size_t greatest_number)
{
	size_t size = FIRST_INDEX_SIZE;

	while (4 * entries >= 3 * size)
		size *= 2;
	free(index->slots);
	index->slots = calloc(size, sizeof(*index->slots));
	index->size = index->slots ? size : 0;
	for (index->number_mask = FIRST_INDEX_SIZE - 1;
	     index->number_mask < MIN(MAX(greatest_number, size - 1), (size_t)INT32_MAX);)
		index->number_mask = 2 * index->number_mask + 1;
	return index->slots;
}

void intern_index_insert(struct intern_index *index, uint64_t hash, uint32_t number)
{
	size_t at = hash;

	while (index->slots[at & (index->size - 1)])
		at++;
	index->slots[at & (index->size - 1)] = intern_slot(index, hash, number);
}

uint64_t intern_prefetch_slot(const struct intern_index *index, const void *item, size_t key_size)
{
	uint64_t hash = XXH3_64bits(item, key_size);

	if (index->size)
		__builtin_prefetch(&index->slots[hash & (index->size - 1)]);
	return hash;
}

void intern_prefetch_item(const struct intern_index *index, const void *items, size_t item_size,
			  uint64_t hash)
{
	for (size_t at = hash; index->size && index->slots[at & (index->size - 1)]; at++) {
		uint32_t number =
			intern_slot_number(index, index->slots[at & (index->size - 1)], hash);

		if (number) {
			const char *item = (const char *)items + number * item_size;

			__builtin_prefetch(item);
			__builtin_prefetch(item + item_size - 1);
			return;
		}
	}
}

static uint32_t *probe(const struct intern_index *index, const uint8_t *items, size_t item_size,
		       const void *key, size_t key_size, uint64_t hash)
{
	for (size_t at = hash;; at++) {
		uint32_t *slot = &index->slots[at & (index->size - 1)];
		uint32_t number = intern_slot_number(index, *slot, hash);

		if (!*slot || (number && !memcmp(items + number * item_size, key, key_size)))
			return slot;
	}
}

static bool rebuild(struct intern_index *index, const uint8_t *items, size_t count,
		    size_t item_size, size_t key_size)
{
	uint64_t hashes[REBUILD_BATCH];

	if (!intern_index_reset(index, count, count))
		return false;
	for (size_t first = 1; first < count; first += REBUILD_BATCH) {
		size_t batch = MIN(count - first, (size_t)REBUILD_BATCH);

		for (size_t i = 0; i < batch; i++) {
			hashes[i] = XXH3_64bits(items + (first + i) * item_size, key_size);
			__builtin_prefetch(&index->slots[hashes[i] & (index->size - 1)]);
		}
		for (size_t i = 0; i < batch; i++)
			intern_index_insert(index, hashes[i], first + i);
	}
	return true;
}

uint32_t intern_item(void *items_slot, size_t *count, size_t *capacity, struct intern_index *index,
		     const void *item, size_t item_size, size_t key_size)
{
	size_t number = MAX(*count, 1);
	uint8_t *items;

	memcpy(&items, items_slot, sizeof(items));
	if (unlikely(intern_index_is_full(index, number, number)) &&
	    !rebuild(index, items, number, item_size, key_size))
		return 0;

	uint64_t hash = XXH3_64bits(item, key_size);
	uint32_t *slot = probe(index, items, item_size, item, key_size, hash);

	if (*slot)
		return *slot & index->number_mask;
	if (number >= INT32_MAX)
		return 0;
	if (number >= *capacity && !vector_grow(items_slot, capacity, number + 1, item_size))
		return 0;
	memcpy(&items, items_slot, sizeof(items));
	if (!*count)
		memset(items, 0, item_size);
	memcpy(items + number * item_size, item, item_size);
	*count = number + 1;
	*slot = intern_slot(index, hash, number);
	return number;
}
