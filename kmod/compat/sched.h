/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef HPROF_COMPAT_SCHED_H
#define HPROF_COMPAT_SCHED_H

#include <linux/sched.h>

#ifndef PF_USER_WORKER
#define PF_USER_WORKER 0 /* before Linux 6.4 these are kernel threads */
#endif

#endif /* HPROF_COMPAT_SCHED_H */
