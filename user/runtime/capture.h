/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns a thread's registers into a sample's stack. It runs with all signals blocked. */
#pragma once

#include <hprof/unwind_state.h>

#include "runtime/machine.h"
#include "runtime/memory.h"

#define CAPTURE_CACHED_RULES 1024

struct capture {
	struct hprof_unwind walk;
	struct memory memory;
	uint64_t waited_ns; /* for tables, in all */

	uint64_t stray_pc; /* the last that a scan found in no mapping */

	/* What the last walk met. */
	bool met_unknown, hopeless;

	struct hprof_unwind_cached cache[CAPTURE_CACHED_RULES];
};

/* For the calling thread, whose stack lies between the two addresses. */
void capture_init(struct capture *capture, uint64_t stack_low, uint64_t stack_top);

/*
 * Writes all of a sample but its time, thread and weight to a buffer of HPROF_MAX_RECORD_SIZE
 * bytes. If a table is missing, and a copy of the stack would be cut or take more than `room`
 * bytes, it waits a while for the table.
 */
void capture_sample(struct capture *capture, const struct registers *registers, size_t room,
		    struct hprof_sample *sample);

/*
 * Walks from a frame of the caller's own, to `walk.count` frames. It needs little stack and no
 * blocked signals, and is false if it met a mapping or a table that has to be fetched.
 */
bool capture_call(struct capture *capture, const struct registers *registers, __u64 *frames,
		  enum hprof_stop *stop);

/* The same, but it fetches them, and waits as long as a large library's table may take. */
enum hprof_stop capture_call_patiently(struct capture *capture, const struct registers *registers,
				       __u64 *frames);
