/* SPDX-License-Identifier: GPL-2.0-only */
/* Where each thread's elapsed time went, from an off-CPU event and a CPU clock. */
#pragma once

#include "profile/profile.h"

struct thread_time {
	uint32_t thread;     /* under its last name */
	uint64_t running_ns; /* HPROF_UNKNOWN if no CPU clock was sampled */
	uint64_t blocked_ns, runnable_ns;
	uint64_t first_ns, last_ns; /* what its samples span: a witness to the sum of those three */
	uint64_t paused_ns;	    /* of that span */
};

struct wall_times {
	VECTOR(struct thread_time) threads; /* those that ran most first */
};

/* `selection` has the off-CPU event. */
MUST_CHECK struct error *wall_times_measure(const struct profile *profile,
					    const struct selection *selection,
					    struct wall_times *times);

/* Also serves as SCOPED(wall_times_free). */
void wall_times_free(struct wall_times *times);

static inline uint64_t thread_time_elapsed_ns(const struct thread_time *time)
{
	return time->last_ns - time->first_ns - time->paused_ns;
}

static inline uint64_t thread_time_wall_ns(const struct thread_time *time)
{
	if (time->running_ns == HPROF_UNKNOWN)
		return HPROF_UNKNOWN;
	return time->running_ns + time->blocked_ns + time->runnable_ns;
}
