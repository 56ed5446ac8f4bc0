/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef HPROF_COMPAT_TRACEPOINTS_H
#define HPROF_COMPAT_TRACEPOINTS_H

#include <trace/events/sched.h>
#include <trace/events/task.h>

/* The parameters of a probe of sched_process_exit. */
#ifdef HPROF_HAS_EXIT_GROUP_DEAD
#define HPROF_EXIT_PARAMETERS(data, task) void *data, struct task_struct *task, bool group_dead
#else
#define HPROF_EXIT_PARAMETERS(data, task) void *data, struct task_struct *task
#endif

/* The parameters of a probe of sched_switch. */
#ifdef HPROF_HAS_SWITCH_STATE
#define HPROF_SWITCH_PARAMETERS(data, preempt, previous, next)                            \
	void *data, bool preempt, struct task_struct *previous, struct task_struct *next, \
		unsigned int previous_state
#else
#define HPROF_SWITCH_PARAMETERS(data, preempt, previous, next) \
	void *data, bool preempt, struct task_struct *previous, struct task_struct *next
#endif

#endif /* HPROF_COMPAT_TRACEPOINTS_H */
