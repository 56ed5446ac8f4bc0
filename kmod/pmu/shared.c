// SPDX-License-Identifier: GPL-2.0-only
/* Counters borrowed from perf, which keeps the PMU and calls us at each overflow. */
#define pr_fmt(format) "hprof: " format

#include <linux/cpu.h>
#include <linux/workqueue.h>

#include "pmu/backend.h"
#include "sample.h"

#define THROTTLED (~0ULL) /* perf's MAX_INTERRUPTS */
#define SELF_TEST_PERIOD 100000
#define TRIAL_PERIOD (1U << 30)

struct borrowed {
	struct hprof_counter *counter;
	struct perf_event *event;
	u64 count;	  /* at the last overflow */
	u64 loaded;	  /* the period that is running out */
	u64 throttled_ns; /* when perf stopped the counter, or 0 */

	/* perf drops the events of a CPU that goes offline, and makes none under the hotplug lock.
	 */
	struct work_struct revive;
	struct mutex lock;	 /* guards the rest, and `event` against replacement */
	unsigned int offlinings; /* of the CPU, when `event` was made */
	bool wanted, running;
};

static bool is_in_scheduler(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE &&
	       (attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
		attr->config == PERF_COUNT_SW_CPU_MIGRATIONS);
}

/* Nothing was counted until the next tick, so the loss is estimated from the recent pace. */
static void count_throttled(struct borrowed *borrowed, u64 counted, u64 now_ns)
{
	const struct hprof_period *period = &borrowed->counter->period;
	u64 pace_ns = max(period->pace_ns, 1ULL), weight = 0;
	s64 gap_ns = now_ns - borrowed->throttled_ns;
	u64 expected = mul_u64_u64_div_u64(clamp_t(s64, gap_ns, 0, TICK_NSEC + pace_ns),
					   period->pace_events, pace_ns);

	if (expected > counted)
		weight = expected - counted;
	hprof_sample_missed(borrowed->counter, HPROF_LOSS_THROTTLED,
			    DIV64_U64_ROUND_UP(weight, borrowed->loaded), weight);
	borrowed->throttled_ns = 0;
}

/* An NMI on x86, a hard interrupt on arm64, and for software events wherever they happen. */
static void overflowed(struct perf_event *event, struct perf_sample_data *data,
		       struct pt_regs *regs)
{
	struct borrowed *borrowed = event->overflow_handler_context;
	struct hprof_counter *counter = borrowed->counter;
	u64 events = local64_read(&event->count) - borrowed->count;
	u64 now_ns = ktime_get_mono_fast_ns();
	unsigned long flags;

	if (!events)
		return;
	local_irq_save(flags);
	hprof_sample_measured(counter, events, borrowed->loaded, now_ns,
			      is_in_scheduler(&event->attr) ? NULL : regs);
	if (unlikely(borrowed->throttled_ns)) {
		count_throttled(borrowed, events, now_ns);
		hprof_period_resumed(&counter->period, now_ns);
	}
	if (unlikely(event->hw.interrupts == THROTTLED)) {
		hprof_period_throttled(&counter->period, now_ns);
		borrowed->throttled_ns = now_ns;
	}
	borrowed->count += events;
	/* perf has reloaded the counter already, so the new period is the one after next. */
	borrowed->loaded = event->hw.sample_period;
	event->hw.sample_period = counter->period.armed;
	local_irq_restore(flags);
}

static struct perf_event *create_event(const struct hprof_event *event, int cpu, u64 period,
				       perf_overflow_handler_t handler, void *context)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = event->type,
		.config = event->config,
		.sample_period = period,
		.disabled = 1,
		.pinned = 1,
		.exclude_user = !!(event->flags & HPROF_EVENT_EXCLUDE_USER),
		.exclude_kernel = !!(event->flags & HPROF_EVENT_EXCLUDE_KERNEL),
		.exclude_hv = !!(event->flags & HPROF_EVENT_EXCLUDE_KERNEL),
	};

	return perf_event_create_kernel_counter(&attr, cpu, NULL, handler, context);
}

static int refuse_event(struct hprof_config *config, u32 index, long error)
{
	if (error == -ENOMEM)
		return error;
	if (error == -EBUSY)
		return hprof_refuse(
			config, -EBUSY, index,
			"another driver holds the counters, so perf cannot lend them: unload it, or use cpu-clock");
	return hprof_refuse(
		config, -EOPNOTSUPP, index,
		"this machine cannot sample that event (perf says %pe): use cycles or cpu-clock",
		ERR_PTR(error));
}

static void note_overflow(struct perf_event *event, struct perf_sample_data *data,
			  struct pt_regs *regs)
{
	WRITE_ONCE(*(bool *)event->overflow_handler_context, true);
}

static bool can_borrow(const struct hprof_event *event)
{
	if (event->type == PERF_TYPE_SOFTWARE)
		return event->config < PERF_COUNT_SW_DUMMY;
	return event->type == PERF_TYPE_HARDWARE || event->type == PERF_TYPE_HW_CACHE ||
	       event->type == PERF_TYPE_RAW;
}

static int try_event(struct hprof_config *config, u32 index, int cpu, struct perf_event **out)
{
	static bool ignored;
	struct perf_event *event;

	if (!can_borrow(&config->events[index]))
		return hprof_refuse(
			config, -EOPNOTSUPP, index,
			"the module samples hardware, cache, raw and software events only");
	event = create_event(&config->events[index], cpu, TRIAL_PERIOD, note_overflow, &ignored);
	if (IS_ERR(event))
		return refuse_event(config, index, PTR_ERR(event));
	*out = event;
	perf_event_enable(event);
	if (event->state == PERF_EVENT_STATE_ERROR)
		return hprof_refuse(
			config, -ENOSPC, index,
			"no counter is left for that event: ask for fewer, or stop what holds one (perf, or the watchdog: sysctl kernel.nmi_watchdog=0)");
	return 0;
}

/* A pinned event that finds no counter goes into the error state, so try them all together. */
static int borrowed_check(struct hprof_config *config, unsigned long events)
{
	struct perf_event *trials[HPROF_MAX_EVENTS] = {};
	int cpu = cpumask_first(cpu_online_mask), error = 0;
	unsigned int i;

	for_each_set_bit(i, &events, HPROF_MAX_EVENTS) {
		error = try_event(config, i, cpu, &trials[i]);
		if (error)
			break;
	}
	for (i = 0; i < HPROF_MAX_EVENTS; i++)
		if (trials[i])
			perf_event_release_kernel(trials[i]);
	return error;
}

static bool is_usable(const struct borrowed *borrowed)
{
	return borrowed->event &&
	       borrowed->offlinings == READ_ONCE(borrowed->counter->cpu->offlinings);
}

/* The lock is held. The event has never run. */
static void run(struct borrowed *borrowed)
{
	struct hprof_counter *counter = borrowed->counter;

	hprof_period_start(&counter->period, ktime_get_ns());
	borrowed->count = 0;
	borrowed->throttled_ns = 0;
	borrowed->loaded = borrowed->event->hw.sample_period;
	borrowed->running = true;
	perf_event_enable(borrowed->event);
	if (borrowed->event->state == PERF_EVENT_STATE_ERROR)
		pr_warn("event %u finds no free counter on CPU %u, and is not sampled there\n",
			counter->event, counter->cpu->number);
}

static int replace_event(struct borrowed *borrowed)
{
	struct hprof_counter *counter = borrowed->counter;
	unsigned int offlinings = READ_ONCE(counter->cpu->offlinings);
	struct perf_event *event;

	event = create_event(&counter->cpu->session->events[counter->event], counter->cpu->number,
			     counter->period.wanted, overflowed, borrowed);
	if (IS_ERR(event))
		return PTR_ERR(event);

	mutex_lock(&borrowed->lock);
	if (!borrowed->running) {
		swap(borrowed->event, event);
		borrowed->offlinings = offlinings;
		if (borrowed->wanted && is_usable(borrowed))
			run(borrowed);
	}
	mutex_unlock(&borrowed->lock);
	if (event)
		perf_event_release_kernel(event);
	return 0;
}

static void revive(struct work_struct *work)
{
	struct borrowed *borrowed = container_of(work, struct borrowed, revive);
	int error = replace_event(borrowed);

	if (error && error != -ENODEV)
		pr_warn("event %u cannot be sampled on CPU %u: %pe\n", borrowed->counter->event,
			borrowed->counter->cpu->number, ERR_PTR(error));
}

static int borrowed_open(struct hprof_counter *counter, struct hprof_config *config)
{
	struct borrowed *borrowed = counter->driver;
	int error;

	borrowed->counter = counter;
	mutex_init(&borrowed->lock);
	INIT_WORK(&borrowed->revive, revive);
	error = replace_event(borrowed);
	/* ENODEV is for a CPU that is offline. */
	return error && error != -ENODEV ? refuse_event(config, counter->event, error) : 0;
}

static void borrowed_close(struct hprof_counter *counter)
{
	struct borrowed *borrowed = counter->driver;

	cancel_work_sync(&borrowed->revive);
	if (borrowed->event)
		perf_event_release_kernel(borrowed->event);
}

static void borrowed_start(struct hprof_counter *counter)
{
	struct borrowed *borrowed = counter->driver;

	mutex_lock(&borrowed->lock);
	borrowed->wanted = true;
	if (is_usable(borrowed))
		run(borrowed);
	else
		queue_work(system_unbound_wq, &borrowed->revive);
	mutex_unlock(&borrowed->lock);
}

static void borrowed_stop(struct hprof_counter *counter)
{
	struct borrowed *borrowed = counter->driver;

	mutex_lock(&borrowed->lock);
	if (borrowed->running) {
		u64 remainder;

		perf_event_disable(borrowed->event);
		remainder = local64_read(&borrowed->event->count) - borrowed->count;
		counter->ledger.remainder += remainder;
		if (borrowed->throttled_ns)
			count_throttled(borrowed, remainder, ktime_get_ns());
	}
	borrowed->wanted = false;
	borrowed->running = false;
	mutex_unlock(&borrowed->lock);
}

const struct hprof_counter_ops hprof_shared_ops = {
	.driver_size = sizeof(struct borrowed),
	.check = borrowed_check,
	.open = borrowed_open,
	.close = borrowed_close,
	.start = borrowed_start,
	.stop = borrowed_stop,
};

static int await_here(void *flag)
{
	return hprof_await_overflow(flag);
}

static int shared_probe(struct hprof_verdict *verdict)
{
	static const struct hprof_event cycles = { .type = PERF_TYPE_HARDWARE,
						   .config = PERF_COUNT_HW_CPU_CYCLES };
	int cpu = cpumask_first(cpu_online_mask);
	struct perf_event *event;
	bool arrived = false;

	event = create_event(&cycles, cpu, SELF_TEST_PERIOD, note_overflow, &arrived);
	if (IS_ERR(event))
		return hprof_unfit(verdict, -ENODEV, "perf has no cycle counter to lend (%pe)",
				   event);
	snprintf(verdict->holder, sizeof(verdict->holder), "perf (%s)", event->pmu->name ?: "cpu");
	perf_event_enable(event);
	smp_call_on_cpu(cpu, await_here, &arrived, false);
	perf_event_release_kernel(event);
	if (!arrived)
		return hprof_unfit(verdict, -ENODEV, "perf's cycle counter raises no interrupt");
	return 0;
}

const struct hprof_backend hprof_shared_backend = {
	.name = "shared",
	.merit = "borrows counters from perf, and passed its self-test",
	.probe = shared_probe,
	.hardware = &hprof_shared_ops,
	.loads_without_counters = true,
};
