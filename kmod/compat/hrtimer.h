/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef HPROF_COMPAT_HRTIMER_H
#define HPROF_COMPAT_HRTIMER_H

#include <linux/hrtimer.h>

#ifndef HPROF_HAS_HRTIMER_SETUP
static inline void hrtimer_setup(struct hrtimer *timer,
				 enum hrtimer_restart (*function)(struct hrtimer *),
				 clockid_t clock, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock, mode);
	timer->function = function;
}
#endif

#endif /* HPROF_COMPAT_HRTIMER_H */
