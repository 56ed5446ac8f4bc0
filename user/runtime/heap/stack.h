/* SPDX-License-Identifier: GPL-2.0-only */
/* The call stack of an allocation. */
#pragma once

#include "runtime/thread.h"

struct heap_stack {
	const __u64
		*frames; /* from the allocator's caller outwards, until the thread's next walk */
	uint32_t count, stop;
	uint64_t generation; /* of the mappings in which the frames mean what they do */
	uint64_t hash;	     /* never 0 */
};

/* `thread` lends its walker and its work stack. */
void heap_stack_take(struct thread *thread, uint64_t now_ns, struct heap_stack *stack);
