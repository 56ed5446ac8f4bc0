/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * From an overflow to a record or a counted loss. All of these run on the counter's CPU with
 * interrupts off, and all but hprof_sample_wait() also in an NMI. @regs is NULL where there was no
 * interrupt, as in the scheduler.
 */
#ifndef HPROF_SAMPLE_H
#define HPROF_SAMPLE_H

#include "session.h"

struct pt_regs;

/*
 * For a counter that overflowed @late events ago. Returns the events from that overflow to the
 * next, and the caller re-arms the counter whatever became of the sample.
 */
u64 hprof_sample_overflow(struct hprof_counter *counter, u64 late, u64 now_ns,
			  struct pt_regs *regs);

/*
 * For a counter that another reloads: it was @loaded with a period, and has counted @events.
 * @data_address is 0 if there is none.
 */
void hprof_sample_measured(struct hprof_counter *counter, u64 events, u64 loaded, u64 now_ns,
			   struct pt_regs *regs, u64 data_address);

/* Counts overflows that belong to no known thread. */
void hprof_sample_missed(struct hprof_counter *counter, enum hprof_loss cause, u64 overflows,
			 u64 weight);

/* The current thread leaves the CPU. */
void hprof_sample_wait(struct hprof_counter *counter, bool preempted);

void hprof_sample_deferred(struct hprof_cpu *cpu);

/* Every writer leaves the ring this way. */
static inline void hprof_leave_ring(struct hprof_cpu *cpu)
{
	if (unlikely(hprof_ring_leave(&cpu->stream.ring)))
		hprof_sample_deferred(cpu);
}

/* Numbers a thread's waits. */
static inline u64 hprof_switches(const struct task_struct *task)
{
	return task->nvcsw + task->nivcsw;
}

#endif /* HPROF_SAMPLE_H */
