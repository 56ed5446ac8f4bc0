/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A vector that keeps one item for each key, and numbers its items from 1. Item 0 is all zeros and
 * stands for none. The key is an item's first bytes, and has no padding. The index costs a few
 * bytes an item, a fifth of a struct map, which counts with tens of millions of contexts.
 */
#pragma once

#include <stdint.h>

#include "base/vector.h"

struct intern_index {
	uint32_t *slots;
	size_t size; /* 0 or a power of two */
};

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

#define interned_count(table) (MAX((table)->count, 1) - 1)

#define interned_for_each(item, table)                                                       \
	/* NOLINTNEXTLINE(bugprone-macro-parentheses) */                                     \
	for (__typeof__(&*(table)->items) item = (table)->count ? (table)->items + 1 : NULL; \
	     (item) && (item) < (table)->items + (table)->count; (item)++)

/* Gives back the index's memory. The next intern() builds it again. */
#define interned_drop_index(table) \
	(free((table)->index.slots), (table)->index = (struct intern_index){ 0 })

#define interned_free(table) (interned_drop_index(table), vector_free(table))
