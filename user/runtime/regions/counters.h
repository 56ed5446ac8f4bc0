/* SPDX-License-Identifier: GPL-2.0-only */
/* The perf events that a thread reads as it enters and leaves regions. */
#pragma once

#include <stdbool.h>

#include <hprof/trace.h>

/* Zeroed, it has none. */
struct counters {
	uint32_t count, session;
	int fds[HPROF_MAX_REGION_COUNTERS];
	uint64_t ids[HPROF_MAX_REGION_COUNTERS];
};

/* Those that the board asks for, unless it has them. A failure is left on the board. */
void counters_open(struct counters *counters, uint32_t session);

/* After a failure it has none. */
bool counters_read(struct counters *counters, uint64_t *values);

void counters_close(struct counters *counters);
