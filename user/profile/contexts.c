// SPDX-License-Identifier: GPL-2.0-only
/* The index of the nodes that do not follow their parents. */
#include "profile/contexts.h"

static uint64_t hash_of(struct profile_node node)
{
	uint64_t mixed = ((uint64_t)node.parent << 32 | node.frame) * 0x9e3779b97f4a7c15;

	mixed = (mixed ^ mixed >> 32) * 0xd6e8feb86659fd93;
	return mixed ^ mixed >> 32;
}

static bool is_same(struct profile_node a, struct profile_node b)
{
	return a.parent == b.parent && a.frame == b.frame;
}

static bool rebuild(struct profile *profile)
{
	struct intern_index *index = &profile->nodes.index;

	if (!intern_index_reset(index, profile->indexed_nodes, 2 * profile->nodes.count))
		return false;
	for (uint32_t number = 1; number < profile->nodes.count; number++)
		if (profile->nodes.items[number].parent + 1 != number)
			intern_index_insert(index, hash_of(profile->nodes.items[number]), number);
	return true;
}

static uint32_t append(struct profile *profile, struct profile_node node)
{
	return profile->nodes.count < INT32_MAX && vector_push(&profile->nodes, node)
		       ? profile->nodes.count - 1
		       : 0;
}

uint32_t profile_add_context(struct profile *profile, struct profile_node node)
{
	struct intern_index *index = &profile->nodes.index;

	if (unlikely(!profile->nodes.count) &&
	    !vector_push(&profile->nodes, (struct profile_node){ 0 }))
		return 0;
	if (node.parent + 1 == profile->nodes.count)
		return append(profile, node);
	if (is_same(profile->nodes.items[node.parent + 1], node))
		return node.parent + 1;
	if (unlikely(intern_index_is_full(index, profile->indexed_nodes, profile->nodes.count)) &&
	    !rebuild(profile))
		return 0;

	uint64_t hash = hash_of(node);

	for (size_t at = hash;; at++) {
		uint32_t *slot = &index->slots[at & (index->size - 1)];
		uint32_t number = intern_slot_number(index, *slot, hash);

		if (number && is_same(profile->nodes.items[number], node))
			return number;
		if (*slot)
			continue;
		number = append(profile, node);
		*slot = number ? intern_slot(index, hash, number) : 0;
		profile->indexed_nodes++;
		return number;
	}
}
