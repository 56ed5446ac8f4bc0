/* SPDX-License-Identifier: GPL-2.0-only */
/* From the addresses that one image passes to its hooks, to regions. */
#pragma once

#include <sys/stat.h>

#include "image/function_table.h"
#include "runtime/functions/hooks.h"
#include "runtime/regions/filter.h"
#include "runtime/regions/process.h"

struct function_slot {
	uintptr_t address; /* 0 in an empty slot */
	uint32_t entry;
	uint32_t region; /* 0 until its first visit, or FILTERED_REGION */
};

/* An open hash table, which is never more than half full. Only `region` ever changes. */
struct function_index {
	size_t mask;
	struct function_slot *slots;
	const struct function_table *table;
	size_t table_size;
	struct stat file;
	struct function_index *next;
};

static inline struct function_slot *index_probe(const struct function_index *index,
						uintptr_t address)
{
	for (size_t at = address * UINT64_C(0x9e3779b97f4a7c15) >> 32;; at++) {
		struct function_slot *slot = &index->slots[at & index->mask];

		if (likely(slot->address == address) || !slot->address)
			return slot;
	}
}

/* What is not in the table comes from a system header. */
static inline uint32_t index_known_region(const struct hooked_image *image, uintptr_t function)
{
	const struct function_index *index = load_acquire(&image->index);
	const struct function_slot *slot = likely(index) ? index_probe(index, function) : NULL;

	return !slot ? 0 : likely(slot->address) ? load_relaxed(&slot->region) : FILTERED_REGION;
}

/* For a function whose region is not known. It may still be 0. Keeps errno. */
uint32_t index_define_region(struct hooked_image *image, uintptr_t function);
