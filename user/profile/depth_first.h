/* SPDX-License-Identifier: GPL-2.0-only */
/* The order in which an outline shows a forest. */
#pragma once

#include <stdint.h>
#include <stdlib.h>

/*
 * Items count from 1, and `parent` points into the first of an array of `count`. Each has an
 * earlier parent, or 0. Returns each item's place, also from 1, for the caller to free; or NULL.
 */
static inline uint32_t *depth_first_places(const uint32_t *parent, size_t item_size, size_t count)
{
	size_t stride = item_size / sizeof(*parent);
	uint32_t *places = calloc(2 * (count + 1), sizeof(*places));

	if (!places)
		return NULL;

	uint32_t *below =
		places + count + 1; /* first how many there are, then how many are placed */

	for (size_t item = count; item; item--)
		below[parent[(item - 1) * stride]] += below[item] + 1;
	below[0] = 0;
	for (size_t item = 1; item <= count; item++) {
		uint32_t above = parent[(item - 1) * stride];

		places[item] = places[above] + below[above] + 1;
		below[above] += below[item] + 1;
		below[item] = 0;
	}
	return places;
}
