// SPDX-License-Identifier: GPL-2.0-only
/* Growable arrays. */
#include "base/vector.h"

bool vector_grow(void *items_slot, size_t *capacity, size_t wanted, size_t item_size)
{
	size_t grown = MAX(MAX(wanted, (size_t)8), *capacity + *capacity / 2);
	void *items;

	memcpy(&items, items_slot, sizeof(items));
	items = reallocarray(items, grown, item_size);
	if (!items)
		return false;
	memcpy(items_slot, &items, sizeof(items));
	*capacity = grown;
	return true;
}
