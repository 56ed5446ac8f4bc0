/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A vector that keeps one item for each key, and numbers its items from 1. Item 0 is all zeros and
 * stands for none. The key is an item's first bytes, and has no padding. The index costs a few
 * bytes an item, a fifth of a struct map, which counts with tens of millions of contexts.
 */
#pragma once

#include <stdint.h>

#include "base/vector.h"

/*
 * Open addressing. A slot has an item's number, and in the bits that numbers do not need, some of
 * its hash. So a look-up seldom touches an item that is not its own.
 */
struct intern_index {
	uint32_t *slots;
	size_t size; /* 0 or a power of two */
	uint32_t number_mask;
};

static inline uint32_t intern_slot(const struct intern_index *index, uint64_t hash, uint32_t number)
{
	return (hash >> 32 & ~index->number_mask) | number;
}

/* 0 if the slot is empty, or has another hash. */
static inline uint32_t intern_slot_number(const struct intern_index *index, uint32_t slot,
					  uint64_t hash)
{
	return (slot ^ hash >> 32) & ~index->number_mask ? 0 : slot & index->number_mask;
}

static inline bool intern_index_is_full(const struct intern_index *index, size_t entries,
					size_t next_number)
{
	return 4 * entries >= 3 * index->size || next_number > index->number_mask;
}

/* Empties it, with room for more than `entries`. False if memory ran out. */
MUST_CHECK bool intern_index_reset(struct intern_index *index, size_t entries,
				   size_t greatest_number);
void intern_index_insert(struct intern_index *index, uint64_t hash, uint32_t number);

/* Zeroed, it is empty. */
#define INTERNED(type)                                                \
	struct {                                                      \
		type *items; /* NOLINT(bugprone-macro-parentheses) */ \
		size_t count, capacity;                               \
		struct intern_index index;                            \
	}

uint32_t intern_item(void *items_slot, size_t *count, size_t *capacity, struct intern_index *index,
		     const void *item, size_t item_size, size_t key_size);

/*
 * The number of the item that equals `*item` up to and including the member `last_key`. If there
 * is none, a copy is added, which may move the items. 0 if memory ran out.
 */
#define intern(table, item, last_key)                                                      \
	intern_item(&(table)->items, &(table)->count, &(table)->capacity, &(table)->index, \
		    1 ? (item) : (table)->items, vector_item_size(table),                  \
		    offsetof(__typeof__(*(table)->items), last_key) +                      \
			    sizeof(__typeof__((table)->items->last_key)))

/*
 * For a stream of look-ups, so that their cache misses overlap: the first starts to fetch a key's
 * slot and gives its hash, and a little later the second starts to fetch its item.
 */
uint64_t intern_prefetch_slot(const struct intern_index *index, const void *item, size_t key_size);
void intern_prefetch_item(const struct intern_index *index, const void *items, size_t item_size,
			  uint64_t hash);

#define interned_count(table) (MAX((table)->count, 1) - 1)

#define interned_for_each(item, table)                                                       \
	/* NOLINTNEXTLINE(bugprone-macro-parentheses) */                                     \
	for (__typeof__(&*(table)->items) item = (table)->count ? (table)->items + 1 : NULL; \
	     (item) && (item) < (table)->items + (table)->count; (item)++)

/* Gives back the index's memory. The next intern() builds it again. */
#define interned_drop_index(table) \
	(free((table)->index.slots), (table)->index = (struct intern_index){ 0 })

#define interned_free(table) (interned_drop_index(table), vector_free(table))
