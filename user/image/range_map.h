/* SPDX-License-Identifier: GPL-2.0-only */
/* From addresses to numbers. Ranges are added in any order, and may overlap until it is sealed. */
#pragma once

#include <stdint.h>

#include "base/vector.h"

struct address_range {
	uint64_t start, end;
	size_t value;
};

/* Zeroed, it is empty. SCOPED(drop_vector) frees it. */
struct range_map {
	VECTOR(struct address_range) ranges;
};

/* Which value keeps the addresses that ranges share. */
enum range_winner {
	LOWEST_WINS,
	HIGHEST_WINS
};

/* These two are false if memory ran out. A map that could not be sealed is empty. */
MUST_CHECK bool range_map_add(struct range_map *map, uint64_t start, uint64_t end, size_t value);
MUST_CHECK bool range_map_seal(struct range_map *map, enum range_winner winner);

/* NULL if no range of the sealed map holds the address. */
const struct address_range *range_map_find(const struct range_map *map, uint64_t address);
