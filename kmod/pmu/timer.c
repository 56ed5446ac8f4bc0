// SPDX-License-Identifier: GPL-2.0-only
/* The clocks: a high-resolution timer on each CPU, whose events are nanoseconds. */
#include <asm/irq_regs.h>

#include "compat/hrtimer.h"
#include "pmu/backend.h"
#include "sample.h"

#define MODE HRTIMER_MODE_ABS_PINNED_HARD

struct clock {
	struct hrtimer timer;
	struct hprof_counter *counter;
};

/* Hard interrupt context. */
static enum hrtimer_restart clock_expired(struct hrtimer *timer)
{
	struct clock *clock = container_of(timer, struct clock, timer);
	u64 now_ns = ktime_get_mono_fast_ns();
	s64 late = now_ns - hrtimer_get_expires(timer);

	hrtimer_add_expires_ns(timer, hprof_sample_overflow(clock->counter, max_t(s64, late, 0),
							    now_ns, get_irq_regs()));
	return HRTIMER_RESTART;
}

static int clock_open(struct hprof_counter *counter, struct hprof_config *config)
{
	struct clock *clock = counter->driver;

	clock->counter = counter;
	counter->unfiltered =
		counter->flags & (HPROF_EVENT_EXCLUDE_USER | HPROF_EVENT_EXCLUDE_KERNEL);
	hrtimer_setup(&clock->timer, clock_expired, CLOCK_MONOTONIC, MODE);
	return 0;
}

static void clock_start(struct hprof_counter *counter)
{
	struct clock *clock = counter->driver;
	u64 now_ns = ktime_get_ns();

	hprof_period_start(&counter->period, now_ns);
	hrtimer_start(&clock->timer, now_ns + counter->period.armed, MODE);
}

static void clock_stop(struct hprof_counter *counter)
{
	struct clock *clock = counter->driver;
	unsigned long flags;

	/* The callback runs on this CPU, so it is not running now. */
	local_irq_save(flags);
	hrtimer_try_to_cancel(&clock->timer);
	hprof_sample_stopped(counter, hrtimer_get_expires(&clock->timer) - ktime_get());
	local_irq_restore(flags);
}

const struct hprof_counter_ops hprof_timer_ops = {
	.driver_size = sizeof(struct clock),
	.open = clock_open,
	.start = clock_start,
	.stop = clock_stop,
};
