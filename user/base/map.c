// SPDX-License-Identifier: GPL-2.0-only
/* Open addressing with linear probing, at most half full. */
#include "base/map.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

static bool map_grow(struct map *map)
{
	struct map grown = { .count = map->count, .capacity = MAX(map->capacity * 2, (size_t)16) };

	grown.entries = memory_for_table(grown.capacity, sizeof(*grown.entries));
	if (!grown.entries)
		return false;
	for (size_t at = 0; at < map->capacity; at++) {
		const struct map_entry *entry = &map->entries[at];

		if (entry->value)
			*map_probe(&grown, entry->key, entry->subkey) = *entry;
	}
	free(map->entries);
	*map = grown;
	return true;
}

bool map_put(struct map *map, uint64_t key, uint64_t subkey, uint64_t value)
{
	if (map->count >= map->capacity / 2 && !map_grow(map))
		return false;

	struct map_entry *entry = map_probe(map, key, subkey);

	map->count += !entry->value;
	*entry = (struct map_entry){ key, subkey, value };
	return true;
}

void map_remove(struct map *map, uint64_t key, uint64_t subkey)
{
	if (!map_get(map, key, subkey))
		return;

	size_t mask = map->capacity - 1;
	size_t hole = map_probe(map, key, subkey) - map->entries;

	/* Pull back each follower whose probe sequence passes through the hole. */
	for (size_t at = (hole + 1) & mask; map->entries[at].value; at = (at + 1) & mask) {
		size_t home = map_home(map, map->entries[at].key, map->entries[at].subkey);

		if (((at - home) & mask) >= ((at - hole) & mask)) {
			map->entries[hole] = map->entries[at];
			hole = at;
		}
	}
	map->entries[hole].value = 0;
	map->count--;
}

void map_clear(struct map *map)
{
	if (map->count)
		memset(map->entries, 0, map->capacity * sizeof(*map->entries));
	map->count = 0;
}

void map_free(struct map *map)
{
	free(map->entries);
	*map = (struct map){ 0 };
}

struct map_entry *map_next(const struct map *map, struct map_entry *entry)
{
	for (size_t at = entry ? entry - map->entries + 1 : 0; at < map->capacity; at++)
		if (map->entries[at].value)
			return &map->entries[at];
	return NULL;
}
