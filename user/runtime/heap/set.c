// SPDX-License-Identifier: GPL-2.0-only
/* Open addressing, in pages that a forked child does not inherit. */
#include "runtime/heap/set.h"

#include "runtime/system.h"

#define FIRST_CAPACITY 512

static size_t home_of(const struct set *set, uint64_t word)
{
	return (word * 0x9e3779b97f4a7c15 >> 24) & (set->capacity - 1);
}

/* The word's slot, or the empty one where it would go. */
static uint64_t *probe(const struct set *set, uint64_t word)
{
	size_t at = home_of(set, word);

	while (set->slots[at] && set->slots[at] != word)
		at = (at + 1) & (set->capacity - 1);
	return &set->slots[at];
}

bool set_has(const struct set *set, uint64_t word)
{
	return set->count && *probe(set, word);
}

static bool grow(struct set *set)
{
	struct set grown = { .count = set->count, .capacity = set->capacity * 2 ?: FIRST_CAPACITY };
	const size_t size = grown.capacity * sizeof(*grown.slots);

	grown.slots = sys_map(size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	if (!grown.slots)
		return false;
	sys(madvise, grown.slots, size, MADV_DONTFORK);
	for (size_t i = 0; i < set->capacity; i++)
		if (set->slots[i])
			*probe(&grown, set->slots[i]) = set->slots[i];
	set_free(set);
	*set = grown;
	return true;
}

bool set_add(struct set *set, uint64_t word)
{
	if (set->count >= set->capacity / 2 && !grow(set))
		return false;
	*probe(set, word) = word;
	set->count++;
	return true;
}

bool set_remove(struct set *set, uint64_t word)
{
	if (!set_has(set, word))
		return false;

	const size_t mask = set->capacity - 1;
	size_t hole = probe(set, word) - set->slots;

	/* Words that had to pass over the hole move back into it. */
	for (size_t at = (hole + 1) & mask; set->slots[at]; at = (at + 1) & mask) {
		if (((at - home_of(set, set->slots[at])) & mask) >= ((at - hole) & mask)) {
			set->slots[hole] = set->slots[at];
			hole = at;
		}
	}
	set->slots[hole] = 0;
	set->count--;
	return true;
}

void set_free(struct set *set)
{
	if (set->slots)
		sys(munmap, set->slots, set->capacity * sizeof(*set->slots));
	*set = (struct set){ 0 };
}
