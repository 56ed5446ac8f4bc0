/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef HPROF_COMPAT_WORKQUEUE_H
#define HPROF_COMPAT_WORKQUEUE_H

#include <linux/workqueue.h>

#ifndef HPROF_HAS_DFL_WQ
#define system_dfl_wq system_unbound_wq
#endif

#endif /* HPROF_COMPAT_WORKQUEUE_H */
