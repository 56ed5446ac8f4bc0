/* SPDX-License-Identifier: GPL-2.0-only */
/* What sends a thread its sampling signal. Each works on the calling thread, signals blocked. */
#pragma once

#include <linux/perf_event.h>
#include <signal.h>

#include "runtime/system.h"

/*
 * It is ignored by default and does not queue, so one that is left over at an exec does no harm,
 * and none piles up behind a mask. SIGPROF stays the job's.
 */
#define SAMPLING_SIGNAL SIGURG
#define SAMPLING_BIT SIGNAL_BIT(SAMPLING_SIGNAL)

struct thread;

struct overflow {
	uint64_t weight;
	uint32_t coalesced;
};

struct driver {
	bool (*start)(struct thread *thread);

	/* After a signal: whether a sample is due. */
	bool (*fired)(struct thread *thread, const siginfo_t *info, const struct registers *at);

	/* After the stack has been taken: what the sample stands for. */
	struct overflow (*weigh)(struct thread *thread);

	/* After a sample, so that the job gets a whole period however long that took. */
	bool (*rearm)(struct thread *thread);

	/* Counts as lost what was due and never signalled. */
	void (*stop)(struct thread *thread);
};

/* The mean period with jitter. */
uint64_t driver_next_period(struct thread *thread);

/* driver_event.c */

extern const struct driver event_driver;

struct event_state {
	const struct perf_event_mmap_page *page; /* NULL if there is no event */
	int fd;
	uint64_t id;
	uint64_t period, head, count;
	uint64_t overflows; /* those of the sample that is being taken */
};

bool event_sent(const siginfo_t *info);

/* In a forked child, for each of the parent's threads. */
void event_disown(struct event_state *event);

/* driver_timer.c */

extern const struct driver timer_driver;

struct timer_state {
	int cpu_timer, clock_timer;
	bool precise;	   /* the clock timer is in use, and can interrupt a system call */
	uint64_t due_ns;   /* when it fires */
	uint64_t wait_sp;  /* of the wrapper that has paused it, or 0 */
	uint64_t cpu_ns;   /* the thread's CPU time, at the last signal */
	uint64_t paid_ns;  /* how much of that is in samples */
	uint64_t awake_ns; /* the CPU time when it was last known to have slept */
	long sleeps;
	unsigned int waits; /* calls of waits.c since the last signal */
	unsigned int backoff;

	/* The wall clock: where the thread was last found blocked, since when, and the slack for
	 * it. */
	uint64_t blocked_pc, blocked_sp, blocked_ns, slack_ns;
};

bool timer_sent(const siginfo_t *info);

/* Keeps the clock timer from firing during a call. Returns what timer_resume() takes. */
uint64_t timer_pause(struct thread *thread, uint64_t sp);
void timer_resume(struct thread *thread, uint64_t outer_sp);
