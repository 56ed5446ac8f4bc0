/* SPDX-License-Identifier: GPL-2.0-only */
/* A sample's stack: from its call chain, its copy of the stack, or its record of calls. */
#pragma once

#include "formats/perf_data_sample.h"
#include "formats/perf_data_tasks.h"
#include "recorder/late.h"

struct perf_step;
struct perf_cached_frame;

/* Set `tasks`, and zero the rest. */
struct perf_stacks {
	struct perf_tasks *tasks;

	VECTOR(struct perf_step) steps; /* of the sample in hand, leaf first */
	struct perf_cached_frame *cache;
	struct late_walker walker;
	struct hprof_stack_copy *copy;

	/* Samples whose user frames came from frame pointers, or could not be had. */
	uint64_t by_frame_pointer, foreign, deferred;
};

bool perf_event_has_stacks(const struct perf_data_event *event);

/* Sets `stack` and `stop`. */
MUST_CHECK struct error *perf_stacks_find(struct perf_stacks *stacks,
					  const struct perf_sample *sample,
					  const struct space *user_space,
					  struct recording_sample *resolved);

void perf_stacks_free(struct perf_stacks *stacks);
