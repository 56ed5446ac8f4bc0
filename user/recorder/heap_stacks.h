/* SPDX-License-Identifier: GPL-2.0-only */
/* Call stacks that outlast their mappings and the file's segments, as a block may outlast both. */
#pragma once

#include "recorder/space.h"

struct heap_node {
	struct recorded_image *image; /* held */
	uint64_t offset;
	uint32_t parent;
	uint32_t stack, numbered_in; /* in the recording, and the segment for which that holds */
	bool guessed;
};

/* Nodes are numbered from 1, and all processes share them. */
struct heap_stacks {
	struct images *images;
	VECTOR(struct heap_node) nodes;
	struct map numbers;
};

/* The frames are leaf first. */
MUST_CHECK struct error *heap_stacks_add(struct heap_stacks *stacks, const struct space *space,
					 const __u64 *frames, size_t count, uint32_t *node);

/* The node's stack in the current segment. */
MUST_CHECK struct error *heap_stacks_number(struct heap_stacks *stacks, uint32_t node,
					    uint32_t *stack);

void heap_stacks_free(struct heap_stacks *stacks);
