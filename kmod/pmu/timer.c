// SPDX-License-Identifier: GPL-2.0-only
/*
 * The clocks: a high-resolution timer on each CPU, whose events are nanoseconds.
 *
 * Reprogramming the timer at every context switch would be dear. So it is only ever brought
 * forward, and one that expires before the period's end is set again.
 */
#include <asm/irq_regs.h>

#include "compat/hrtimer.h"
#include "pmu/backend.h"
#include "sample.h"

#define MODE HRTIMER_MODE_ABS_PINNED_HARD

struct clock {
	struct hrtimer timer;
	struct hprof_counter *counter;
	u64 due_ns;
};

static __always_inline void serve(struct clock *clock, struct pt_regs *regs)
{
	u64 now_ns = ktime_get_mono_fast_ns();

	if (now_ns >= clock->due_ns)
		clock->due_ns +=
			hprof_sample_overflow(clock->counter, now_ns - clock->due_ns, now_ns, regs);
}

/* Hard interrupt context. */
static enum hrtimer_restart clock_expired(struct hrtimer *timer)
{
	struct clock *clock = container_of(timer, struct clock, timer);

	if (!clock->counter->counting)
		return HRTIMER_NORESTART;
	serve(clock, get_irq_regs());
	hrtimer_set_expires(timer, clock->due_ns);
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

static void clock_load(struct hprof_counter *counter, s64 left, u64 now_ns)
{
	struct clock *clock = counter->driver;

	clock->due_ns = now_ns + left;
	if (!hrtimer_is_queued(&clock->timer) || hrtimer_get_expires(&clock->timer) > clock->due_ns)
		hrtimer_start(&clock->timer, clock->due_ns, MODE);
}

static s64 clock_unload(struct hprof_counter *counter, u64 now_ns)
{
	struct clock *clock = counter->driver;

	return clock->due_ns - now_ns;
}

static void clock_settle(struct hprof_counter *counter)
{
	serve(counter->driver, NULL);
}

static void clock_stop(struct hprof_counter *counter)
{
	struct clock *clock = counter->driver;

	hrtimer_cancel(&clock->timer);
}

const struct hprof_counter_ops hprof_timer_ops = {
	.driver_size = sizeof(struct clock),
	.open = clock_open,
	.stop = clock_stop,
	.load = clock_load,
	.unload = clock_unload,
	.settle = clock_settle,
};
