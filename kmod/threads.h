/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What a session keeps for each thread: its counters while it does not run, and what the samples
 * cannot tell of it. The table is allocated beforehand, since neither an NMI nor the scheduler can.
 */
#ifndef HPROF_THREADS_H
#define HPROF_THREADS_H

#include "session.h"

/* The thread's CPU adds to the figures, and whoever reports them takes them away. */
struct hprof_account {
	struct hprof_place place;
	atomic64_t count;
	atomic64_t lost[HPROF_LOSS_CAUSES];
	atomic64_t lost_weight;
};

struct hprof_thread {
	u32 pid, tid;
	struct hprof_account accounts[]; /* by event */
};

/* These sleep. Closing needs stopped counters and hooks, and freeing may follow a failure. */
int hprof_threads_create(struct hprof_session *session);
int hprof_threads_read(struct hprof_session *session, struct hprof_read_threads *request);
void hprof_threads_close(struct hprof_session *session);
void hprof_threads_free(struct hprof_session *session);

/* Finds or makes the entry of a task that runs, or is about to, on this CPU. NULL if it is full. */
struct hprof_thread *hprof_thread_of(struct hprof_session *session, struct task_struct *task);

/* For such a task too. Any context. */
void hprof_thread_lost(struct hprof_counter *counter, struct task_struct *task,
		       enum hprof_loss cause, struct hprof_overflow overflow);

/* In the current thread's last context switch. */
void hprof_thread_ended(struct hprof_cpu *cpu);

/* An exec gives its thread the process's ID. */
static inline void hprof_thread_renumber(struct hprof_thread *thread, struct task_struct *task)
{
	WRITE_ONCE(thread->tid, task->pid);
}

#endif /* HPROF_THREADS_H */
