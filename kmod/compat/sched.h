/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef HPROF_COMPAT_SCHED_H
#define HPROF_COMPAT_SCHED_H

#include <linux/pid_namespace.h>
#include <linux/sched.h>

#ifndef PF_USER_WORKER
#define PF_USER_WORKER 0 /* then these are kernel threads */
#endif

/* Threads that never run user code, whatever address space they hold. */
#define NO_USER_SIDE (PF_KTHREAD | PF_IO_WORKER | PF_USER_WORKER)

static inline unsigned int hprof_task_state(const struct task_struct *task)
{
#ifdef HPROF_HAS_TASK_STATE_RENAMED
	return READ_ONCE(task->__state);
#else
	return READ_ONCE(task->state);
#endif
}

#ifndef task_is_running
#define task_is_running(task) (hprof_task_state(task) == TASK_RUNNING)
#endif

#ifndef HPROF_HAS_FIND_GE_PID
static inline struct pid *hprof_find_ge_pid(int number, struct pid_namespace *namespace)
{
	return idr_get_next(&namespace->idr, &number);
}

#define find_ge_pid hprof_find_ge_pid
#endif

#endif /* HPROF_COMPAT_SCHED_H */
