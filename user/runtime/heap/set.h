/* SPDX-License-Identifier: GPL-2.0-only */
/* A set of words that are not 0, kept away from the job's allocator. Zeroed, it is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct set {
	uint64_t *slots;
	size_t count, capacity; /* capacity is 0 or a power of two */
};

bool set_has(const struct set *set, uint64_t word);

/* The word is not in it yet. False if memory ran out. */
bool set_add(struct set *set, uint64_t word);

/* False if it was not there. */
bool set_remove(struct set *set, uint64_t word);

void set_free(struct set *set);
