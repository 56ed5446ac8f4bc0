/* SPDX-License-Identifier: GPL-2.0-only */
/* Finishes the walks that a source could not, over its copy of the stack. */
#pragma once

#include <hprof/unwind_state.h>

#include "recorder/space.h"

/* Zeroed, it is ready. */
struct late_walker {
	struct hprof_unwind_cached *cache;
	__u64 frames[HPROF_MAX_USER_FRAMES]; /* of the last walk, leaf first */
	size_t count;
	enum hprof_stop stop;
	struct recorded_image *awaited; /* if not NULL, its table would take the walk further */
};

/*
 * `bytes` are the copy's, wherever they lie. `depth` is the number of user frames that the source
 * found before it made the copy.
 */
MUST_CHECK struct error *late_walk_over(struct late_walker *walker, enum hprof_unwind_arch machine,
					const struct space *space,
					const struct hprof_stack_copy *copy, const uint8_t *bytes,
					size_t depth);

MUST_CHECK static inline struct error *late_walk(struct late_walker *walker,
						 const struct space *space,
						 const struct hprof_stack_copy *copy, size_t depth)
{
	return late_walk_over(walker, HPROF_UNWIND_NATIVE, space, copy, copy->bytes, depth);
}

void late_walker_free(struct late_walker *walker);
