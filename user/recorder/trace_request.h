/* SPDX-License-Identifier: GPL-2.0-only */
/* What to record of the regions and messages that programs emit. Zeroed, it asks for their sums. */
#pragma once

#include "events/event.h"
#include "recorder/board_protocol.h"

#define TRACE_MIN_RING_BYTES BOARD_MIN_RING_BYTES
#define TRACE_MAX_RING_BYTES BOARD_MAX_RING_BYTES

struct trace_request {
	bool keeps_events; /* --trace */
	size_t ring_bytes; /* for each thread, rounded up to a power of two; 0 for the default */

	/* Read with a system call at every enter and leave. Each is an EVENT_COUNTER. */
	struct event counters[HPROF_MAX_REGION_COUNTERS];
	uint64_t read_ns[HPROF_MAX_REGION_COUNTERS]; /* what that was measured to take */
	unsigned int counter_count;
};
