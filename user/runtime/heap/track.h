/* SPDX-License-Identifier: GPL-2.0-only */
/* What the wrappers of the allocator do with a block. None of it changes errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/macros.h"

enum heap_depth {
	HEAP_OUTSIDE,
	HEAP_INSIDE, /* a wrapper: what the allocator or the runtime asks for is not the job's */
	HEAP_IN_NEW, /* operator new, which will count the block that it may get from malloc() */
};

struct heap_thread {
	uint64_t countdown; /* blocks that fit into this many bytes are not sampled */
	uint64_t period;    /* unless they are this large; 0 until the first draw */
	void *deleted;	    /* untracked already, by the operator delete that is running */
	uint8_t depth;
	bool new_failed; /* so its handler ran, and malloc() counts what it gets after that */
	uint64_t random, window_rest; /* see weigh() */
};

extern __thread struct heap_thread heap_thread __attribute__((tls_model("initial-exec")));

/* Counts the sampled blocks by a hash of their address. If all blocks are tracked, none is 0. */
#define HEAP_FILTER_SLOTS 65536
extern uint8_t heap_filter[HEAP_FILTER_SLOTS];

/* Neighbouring blocks share cache lines of the filter. */
static inline uint8_t *heap_filter_slot(const void *block)
{
	return &heap_filter[((uintptr_t)block >> 4 ^ (uintptr_t)block >> 20) % HEAP_FILTER_SLOTS];
}

static inline bool heap_may_be_tracked(const void *block)
{
	return __atomic_load_n(heap_filter_slot(block), __ATOMIC_RELAXED) && block;
}

/* All that follows is called at HEAP_INSIDE. */

void heap_track(void *block, size_t size);

/* After the allocator has returned it. */
static __always_inline void *heap_allocated(void *block, size_t size)
{
	if (likely(size < heap_thread.countdown && size < heap_thread.period && block))
		heap_thread.countdown -= size;
	else if (block)
		heap_track(block, size);
	return block;
}

void heap_untrack(void *block);

/* Before the allocator gets it back, and could give it to another thread. */
static __always_inline void heap_freeing(void *block)
{
	if (unlikely(heap_may_be_tracked(block)) && block != heap_thread.deleted)
		heap_untrack(block);
}

/* Calls `resize`, and untracks the old block if that has gone. */
void *heap_resize(void *(*resize)(void *, size_t), void *block, size_t size);
