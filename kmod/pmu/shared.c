// SPDX-License-Identifier: GPL-2.0-only
/* Counters borrowed from perf, which keeps the PMU and calls us at each overflow. */
#define pr_fmt(format) "hprof: " format

#include <linux/cpu.h>

#include "compat/workqueue.h"
#include "pmu/shared.h"
#include "sample.h"

#define THROTTLED (~0ULL) /* perf's MAX_INTERRUPTS */

struct borrowed {
	struct hprof_counter *counter;
	struct perf_event *event;
	u64 count;	      /* at the last overflow */
	u64 loaded;	      /* the period that is running out */
	u64 throttled_ns;     /* when perf stopped the counter, or 0 */
	bool throttled_other; /* and that was in a task which is not profiled */
	bool maskable;	      /* its interrupt is no NMI, and so may come after a context switch */
	bool settled;	      /* the overflow that is pending has had its sample */

	struct perf_event *live; /* `event`, while it is enabled */
	u64 earlier; /* events that it counted before that, less its count at that moment */
	u64 enabled_ns, running_ns; /* of the events that it has replaced */
	u64 remainder;		    /* likewise */
	u64 wanted_ns, wanted_since_ns;

	/* perf drops an offline CPU's events, and makes none under the hotplug lock. */
	struct work_struct revive;
	struct mutex lock;     /* guards the rest, and `event` against replacement */
	unsigned int hotplugs; /* of the CPU, when `event` was made */
	bool wanted, refused;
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
	if (borrowed->throttled_other)
		borrowed->counter->ledger.other_weight += weight;
	else
		hprof_sample_missed(borrowed->counter, HPROF_LOSS_THROTTLED,
				    DIV64_U64_ROUND_UP(weight, borrowed->loaded), weight);
	borrowed->throttled_ns = 0;
}

static u64 data_address_of(const struct perf_event *event, const struct perf_sample_data *data)
{
	u64 known = event->attr.sample_type & hprof_perf_sample_flags(data);

	return known & PERF_SAMPLE_ADDR ? data->addr : 0;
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

	if (!events && !borrowed->settled)
		return;
	local_irq_save(flags);
	if (unlikely(borrowed->settled) && events < borrowed->loaded / 2 + 1)
		events = 0; /* they are the next sample's */
	else
		hprof_sample_measured(counter, events, borrowed->loaded, now_ns,
				      is_in_scheduler(&event->attr) ? NULL : regs,
				      data_address_of(event, data));
	borrowed->settled = false;
	borrowed->maskable = !in_nmi() && event->attr.type != PERF_TYPE_SOFTWARE;
	if (unlikely(borrowed->throttled_ns)) {
		count_throttled(borrowed, events, now_ns);
		hprof_period_resumed(&counter->period, now_ns);
	}
	if (unlikely(event->hw.interrupts == THROTTLED)) {
		hprof_period_throttled(&counter->period, now_ns);
		borrowed->throttled_ns = now_ns;
		borrowed->throttled_other = !hprof_samples(counter->cpu->session, current);
	}
	borrowed->count += events;
	/* perf has reloaded the counter already, so the new period is the one after next. */
	borrowed->loaded = event->hw.sample_period;
	event->hw.sample_period = counter->period.armed;
	local_irq_restore(flags);
}

/* Brings the count up to date, except where reading would drain PEBS records in the scheduler. */
static struct perf_event *updated_event(struct borrowed *borrowed)
{
	/* LIVE: pairs with run(). */
	struct perf_event *event = smp_load_acquire(&borrowed->live);

	if (event && READ_ONCE(event->oncpu) == smp_processor_id() && !event->attr.precise_ip)
		event->pmu->read(event);
	return event;
}

static u64 borrowed_read(struct hprof_counter *counter)
{
	struct borrowed *borrowed = counter->driver;
	struct perf_event *event = updated_event(borrowed);

	return borrowed->earlier + (event ? local64_read(&event->count) : 0);
}

static void borrowed_settle(struct hprof_counter *counter)
{
	struct borrowed *borrowed = counter->driver;
	struct perf_event *event;
	u64 events;

	if (!borrowed->maskable || borrowed->settled || borrowed->throttled_ns)
		return;
	event = updated_event(borrowed);
	if (!event || local64_read(&event->hw.period_left) > 0)
		return;
	events = local64_read(&event->count) - borrowed->count;
	if (!events)
		return;
	hprof_sample_measured(counter, events, borrowed->loaded, ktime_get_mono_fast_ns(), NULL, 0);
	borrowed->count += events;
	borrowed->settled = true;
}

static bool is_usable(const struct borrowed *borrowed)
{
	return borrowed->event && borrowed->hotplugs == READ_ONCE(borrowed->counter->cpu->hotplugs);
}

/* The lock is held. Every CPU will say how long it has counted the event, so the gap shows. */
static void starve(struct borrowed *borrowed)
{
	struct hprof_counter *counter = borrowed->counter;

	borrowed->refused = true;
	if (!test_and_set_bit(counter->event, &counter->cpu->session->starved))
		pr_warn("perf has no counter for event %u on CPU %u, so it is not counted there\n",
			counter->event, counter->cpu->number);
}

/* The lock is held. Another of perf's users may hold a counter on this CPU alone. */
static void look_for_starvation(struct borrowed *borrowed)
{
	if (borrowed->live && borrowed->live->state == PERF_EVENT_STATE_ERROR)
		starve(borrowed);
}

/* The lock is held. The event keeps its count and its place in the period while it is disabled. */
static void run(struct borrowed *borrowed)
{
	struct hprof_counter *counter = borrowed->counter;

	hprof_period_start(&counter->period, ktime_get_ns());
	borrowed->earlier -= local64_read(&borrowed->event->count);
	/* LIVE: if the CPU counts already, the event is new and `earlier` has not changed. */
	smp_store_release(&borrowed->live, borrowed->event);
	perf_event_enable(borrowed->event);
	look_for_starvation(borrowed);
}

/* The lock is held. */
static void add_turns(struct borrowed *borrowed, u64 *enabled_ns, u64 *running_ns)
{
	u64 enabled, running;

	if (!borrowed->event)
		return;
	perf_event_read_value(borrowed->event, &enabled, &running);
	*enabled_ns += enabled;
	*running_ns += running;
}

/* The lock is held. perf's clock of an event stops when it gives that up. */
static void read_cpus_turns(struct borrowed *borrowed, u64 *enabled_ns, u64 *running_ns)
{
	u64 wanted_ns = borrowed->wanted_ns;

	*enabled_ns = borrowed->enabled_ns;
	*running_ns = borrowed->running_ns;
	add_turns(borrowed, enabled_ns, running_ns);
	if (borrowed->wanted)
		wanted_ns += ktime_get_ns() - borrowed->wanted_since_ns;
	if (borrowed->refused)
		*enabled_ns = max(*running_ns, wanted_ns);
}

static void borrowed_read_turns(struct hprof_counter *counter, struct hprof_ledger *ledger)
{
	struct hprof_session *session = counter->cpu->session;
	struct borrowed *borrowed = counter->driver;
	u64 charged_ns = READ_ONCE(counter->cpu->charged_ns);

	mutex_lock(&borrowed->lock);
	look_for_starvation(borrowed);
	if ((session->multiplexed | READ_ONCE(session->starved)) & BIT(counter->event))
		read_cpus_turns(borrowed, &ledger->enabled_ns, &ledger->running_ns);
	mutex_unlock(&borrowed->lock);

	/* A CPU's share matters for as long as the profiled tasks ran there. */
	if (ledger->enabled_ns && hprof_is_selective(session)) {
		ledger->running_ns =
			mul_u64_u64_div_u64(charged_ns, ledger->running_ns, ledger->enabled_ns);
		ledger->enabled_ns = charged_ns;
	}
}

/* The lock is held, and the event is disabled. Returns it for release. */
static struct perf_event *retire(struct borrowed *borrowed)
{
	struct perf_event *event = borrowed->event;

	add_turns(borrowed, &borrowed->enabled_ns, &borrowed->running_ns);
	if (event)
		borrowed->remainder += local64_read(&event->count) - borrowed->count;
	borrowed->event = NULL;
	borrowed->count = 0;
	borrowed->settled = false;
	return event;
}

static int replace_event(struct borrowed *borrowed)
{
	struct hprof_counter *counter = borrowed->counter;
	struct hprof_session *session = counter->cpu->session;
	unsigned int hotplugs = READ_ONCE(counter->cpu->hotplugs);
	struct perf_event *event = hprof_borrow(&(struct hprof_loan){
		.event = &session->events[counter->event],
		.cpu = counter->cpu->number,
		.period = session->flags & HPROF_CONFIG_COUNT ? 0 : counter->period.wanted,
		.takes_turns = session->multiplexed & BIT(counter->event),
		.handler = overflowed,
		.context = borrowed,
	});

	if (IS_ERR(event))
		return PTR_ERR(event);

	mutex_lock(&borrowed->lock);
	if (!borrowed->live) {
		struct perf_event *old = retire(borrowed);

		borrowed->event = event;
		borrowed->loaded = event->hw.sample_period;
		event = old;
		borrowed->hotplugs = hotplugs;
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

	if (!error || error == -ENODEV)
		return;
	mutex_lock(&borrowed->lock);
	starve(borrowed);
	mutex_unlock(&borrowed->lock);
}

static int borrowed_open(struct hprof_counter *counter, struct hprof_config *config)
{
	struct borrowed *borrowed = counter->driver;
	int error;

	borrowed->counter = counter;
	mutex_init(&borrowed->lock);
	INIT_WORK(&borrowed->revive, revive);
	error = replace_event(borrowed);
	return error && error != -ENODEV ? hprof_refuse_loan(config, counter->event, error) : 0;
}

static void borrowed_close(struct hprof_counter *counter)
{
	struct borrowed *borrowed = counter->driver;
	struct perf_event *event;

	cancel_work_sync(&borrowed->revive);
	mutex_lock(&borrowed->lock);
	event = retire(borrowed);
	mutex_unlock(&borrowed->lock);
	counter->ledger.remainder += borrowed->remainder;
	if (event)
		perf_event_release_kernel(event);
}

static void borrowed_start(struct hprof_counter *counter)
{
	struct borrowed *borrowed = counter->driver;

	mutex_lock(&borrowed->lock);
	borrowed->wanted = true;
	borrowed->wanted_since_ns = ktime_get_ns();
	if (is_usable(borrowed))
		run(borrowed);
	else
		queue_work(system_dfl_wq, &borrowed->revive);
	mutex_unlock(&borrowed->lock);
}

static void borrowed_stop(struct hprof_counter *counter)
{
	struct borrowed *borrowed = counter->driver;

	mutex_lock(&borrowed->lock);
	look_for_starvation(borrowed);
	if (borrowed->live) {
		u64 count;

		perf_event_disable(borrowed->event);
		WRITE_ONCE(borrowed->live, NULL);
		count = local64_read(&borrowed->event->count);
		borrowed->earlier += count;
		if (borrowed->throttled_ns)
			count_throttled(borrowed, count - borrowed->count, ktime_get_ns());
	}
	borrowed->wanted = false;
	borrowed->wanted_ns += ktime_get_ns() - borrowed->wanted_since_ns;
	mutex_unlock(&borrowed->lock);
}

const struct hprof_counter_ops hprof_shared_ops = {
	.driver_size = sizeof(struct borrowed),
	.check = hprof_check_loans,
	.open = borrowed_open,
	.close = borrowed_close,
	.start = borrowed_start,
	.stop = borrowed_stop,
	.read_turns = borrowed_read_turns,
	.read = borrowed_read,
	.settle = borrowed_settle,
};
