/* SPDX-License-Identifier: GPL-2.0-only */
/* A hash table from a pair of integers to a non-zero integer or pointer. Zeroed, it is empty. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"

struct map_entry {
	uint64_t key, subkey;
	uint64_t value; /* 0 in an empty slot */
};

struct map {
	struct map_entry *entries;
	size_t count, capacity; /* capacity is 0 or a power of two */
};

static inline size_t map_home(const struct map *map, uint64_t key, uint64_t subkey)
{
	uint64_t mixed = key * 0x9e3779b97f4a7c15 + subkey;

	return ((mixed ^ (mixed >> 32)) * 0xd6e8feb86659fd93 >> 32) & (map->capacity - 1);
}

/* The entry with this key, or the empty slot where it would go. The table is never full. */
static inline struct map_entry *map_probe(const struct map *map, uint64_t key, uint64_t subkey)
{
	for (size_t at = map_home(map, key, subkey);; at = (at + 1) & (map->capacity - 1)) {
		struct map_entry *entry = &map->entries[at];

		if (!entry->value || (entry->key == key && entry->subkey == subkey))
			return entry;
	}
}

/* 0 if absent. */
static inline uint64_t map_get(const struct map *map, uint64_t key, uint64_t subkey)
{
	return map->capacity ? map_probe(map, key, subkey)->value : 0;
}

/* Adds or replaces. False if memory ran out. */
MUST_CHECK bool map_put(struct map *map, uint64_t key, uint64_t subkey, uint64_t value);

static inline void *map_entry_pointer(const struct map_entry *entry)
{
	return (void *)(uintptr_t)entry->value;
}

static inline void *map_get_pointer(const struct map *map, uint64_t key, uint64_t subkey)
{
	return (void *)(uintptr_t)map_get(map, key, subkey);
}

MUST_CHECK static inline bool map_put_pointer(struct map *map, uint64_t key, uint64_t subkey,
					      const void *value)
{
	return map_put(map, key, subkey, (uintptr_t)value);
}

void map_remove(struct map *map, uint64_t key, uint64_t subkey);

/* Empties it and keeps its memory. */
void map_clear(struct map *map);

/* Leaves it empty and usable. Also serves as SCOPED(map_free). */
void map_free(struct map *map);

/* The entry after `entry`, or the first one after NULL; NULL at the end. */
struct map_entry *map_next(const struct map *map, struct map_entry *entry);

/* In no particular order. The body neither adds nor removes. */
#define map_for_each(entry, map)                         \
	/* NOLINTNEXTLINE(bugprone-macro-parentheses) */ \
	for (struct map_entry *entry = map_next(map, NULL); (entry); (entry) = map_next(map, entry))
