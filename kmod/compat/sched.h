/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef HPROF_COMPAT_SCHED_H
#define HPROF_COMPAT_SCHED_H

#include <linux/sched.h>

#ifndef PF_USER_WORKER
#define PF_USER_WORKER 0 /* before Linux 6.4 these are kernel threads */
#endif

/* Threads that never run user code, whatever address space they hold. */
#define NO_USER_SIDE (PF_KTHREAD | PF_IO_WORKER | PF_USER_WORKER)

#endif /* HPROF_COMPAT_SCHED_H */
