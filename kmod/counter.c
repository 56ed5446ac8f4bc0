// SPDX-License-Identifier: GPL-2.0-only
/* The life of a session's counters, on CPUs that come and go. */
#include <linux/cpu.h>
#include <linux/cpuhotplug.h>
#include <linux/perf_event.h>
#include <linux/random.h>
#include <linux/slab.h>
#include <linux/smp.h>

#include "pmu/backend.h"
#include "session.h"

#define EXCLUSIONS (HPROF_EVENT_EXCLUDE_USER | HPROF_EVENT_EXCLUDE_KERNEL)

static enum cpuhp_state hotplug_state;

static int check_rate(struct hprof_config *config, u32 index)
{
	const struct hprof_event *event = &config->events[index];
	u64 shortest = hprof_is_clock(event) ? HPROF_MIN_CLOCK_PERIOD : 1;

	if (event->flags & HPROF_EVENT_FREQUENCY) {
		if (!event->rate || event->rate > HPROF_MAX_FREQUENCY)
			return hprof_refuse(config, -EINVAL, index,
					    "the frequency must be between 1 and %u Hz",
					    HPROF_MAX_FREQUENCY);
	} else if (event->rate < shortest || event->rate > HPROF_MAX_PERIOD) {
		return hprof_refuse(config, -EINVAL, index,
				    "the period must be between %llu and %llu", shortest,
				    HPROF_MAX_PERIOD);
	}
	return 0;
}

static int check_event(struct hprof_session *session, struct hprof_config *config, u32 index)
{
	const struct hprof_event *event = &config->events[index];

	if (event->config1 || event->flags & ~(EXCLUSIONS | HPROF_EVENT_FREQUENCY))
		return hprof_refuse(config, -EINVAL, index,
				    "the event has options that this module does not know");
	if (event->type == HPROF_TYPE_OFF_CPU) {
		if (event->flags || event->config || event->rate || session->off_cpu_event >= 0)
			return hprof_refuse(config, -EINVAL, index,
					    "the off-CPU event comes once, and takes no options");
		session->off_cpu_event = index;
		return 0;
	}
	if ((event->flags & EXCLUSIONS) == EXCLUSIONS)
		return hprof_refuse(config, -EINVAL, index,
				    "the event excludes both user and kernel code");
	if (!hprof_backend_ops(event))
		return hprof_backend_refuse(config, index);
	return check_rate(config, index);
}

/* Shows each driver all of its events at once. */
static int check_drivers(struct hprof_config *config)
{
	unsigned long checked = 0;

	for (u32 first = 0; first < config->event_count; first++) {
		const struct hprof_counter_ops *ops = hprof_backend_ops(&config->events[first]);
		unsigned long events = 0;
		int error;

		if (!ops || !ops->check || checked & BIT(first))
			continue;
		for (u32 i = first; i < config->event_count; i++)
			if (hprof_backend_ops(&config->events[i]) == ops)
				events |= BIT(i);
		error = ops->check(config, events);
		if (error)
			return error;
		checked |= events;
	}
	return 0;
}

/* About one event a nanosecond for the commonest, and few enough to hear soon from the others. */
static u64 first_guess(const struct hprof_event *event, u64 interval_ns)
{
	if (event->type == PERF_TYPE_SOFTWARE)
		return 1;
	if (event->type == PERF_TYPE_HARDWARE && (event->config == PERF_COUNT_HW_CPU_CYCLES ||
						  event->config == PERF_COUNT_HW_INSTRUCTIONS))
		return interval_ns;
	return interval_ns / 256;
}

static void init_period(struct hprof_period *period, const struct hprof_event *event, bool jitter)
{
	u64 events = event->rate, interval_ns = 0;

	if (event->flags & HPROF_EVENT_FREQUENCY) {
		events = NSEC_PER_SEC / event->rate;
		if (!hprof_is_clock(event)) {
			interval_ns = events;
			events = first_guess(event, interval_ns);
		}
	}
	hprof_period_init(period, events, interval_ns, jitter, get_random_u64());
}

static int open_counters(struct hprof_cpu *cpu, struct hprof_config *config)
{
	cpu->counters = kcalloc_node(config->event_count, sizeof(*cpu->counters), GFP_KERNEL,
				     cpu_to_node(cpu->number));
	if (!cpu->counters)
		return -ENOMEM;

	for (u32 i = 0; i < config->event_count; i++) {
		const struct hprof_event *event = &config->events[i];
		const struct hprof_counter_ops *ops = hprof_backend_ops(event);
		struct hprof_counter *counter = &cpu->counters[i];
		int error;

		counter->cpu = cpu;
		counter->event = i;
		counter->flags = event->flags;
		if (!ops)
			continue;
		init_period(&counter->period, event, !(config->flags & HPROF_CONFIG_NO_JITTER));
		counter->driver =
			kzalloc_node(ops->driver_size, GFP_KERNEL, cpu_to_node(cpu->number));
		if (!counter->driver)
			return -ENOMEM;
		counter->ops = ops;
		error = ops->open(counter, config);
		if (error)
			return error;
	}
	return 0;
}

static void close_counters(struct hprof_cpu *cpu)
{
	for (u32 i = 0; cpu->counters && i < cpu->session->event_count; i++) {
		struct hprof_counter *counter = &cpu->counters[i];

		if (counter->ops && counter->ops->close)
			counter->ops->close(counter);
		kfree(counter->driver);
		counter->ops = NULL;
		counter->driver = NULL;
	}
}

static int start_cpu(void *data)
{
	struct hprof_cpu *cpu = data;

	for (u32 i = 0; i < cpu->session->event_count; i++)
		if (cpu->counters[i].ops)
			cpu->counters[i].ops->start(&cpu->counters[i]);
	return 0;
}

static int stop_cpu(void *data)
{
	struct hprof_cpu *cpu = data;

	for (u32 i = 0; i < cpu->session->event_count; i++)
		if (cpu->counters[i].ops)
			cpu->counters[i].ops->stop(&cpu->counters[i]);
	return 0;
}

static int cpu_came_online(unsigned int number, struct hlist_node *node)
{
	struct hprof_session *session = container_of(node, struct hprof_session, hotplug);

	if (session->state == HPROF_STARTED)
		start_cpu(per_cpu_ptr(session->cpus, number));
	return 0;
}

static int cpu_goes_offline(unsigned int number, struct hlist_node *node)
{
	struct hprof_session *session = container_of(node, struct hprof_session, hotplug);
	struct hprof_cpu *cpu = per_cpu_ptr(session->cpus, number);

	if (session->state == HPROF_STARTED)
		stop_cpu(cpu);
	WRITE_ONCE(cpu->offlinings, cpu->offlinings + 1);
	return 0;
}

/* Under the hotplug lock, counters run exactly while the state says so and their CPU is online. */
static void change_state(struct hprof_session *session, enum hprof_state state)
{
	bool was_running = session->state == HPROF_STARTED, run = state == HPROF_STARTED;
	unsigned int number;

	cpus_read_lock();
	WRITE_ONCE(session->state, state);
	if (run != was_running) {
		for_each_online_cpu(number)
			smp_call_on_cpu(number, run ? start_cpu : stop_cpu,
					per_cpu_ptr(session->cpus, number), false);
	}
	cpus_read_unlock();
}

int hprof_counters_create(struct hprof_session *session, struct hprof_config *config)
{
	unsigned int number;
	int error;

	session->off_cpu_event = -1;
	for (u32 i = 0; i < config->event_count; i++) {
		error = check_event(session, config, i);
		if (error)
			return error;
	}
	error = check_drivers(config);
	if (error)
		return error;
	error = cpuhp_state_add_instance_nocalls(hotplug_state, &session->hotplug);
	if (error)
		return error;
	for_each_possible_cpu(number) {
		error = open_counters(per_cpu_ptr(session->cpus, number), config);
		if (error)
			return error;
	}
	return 0;
}

void hprof_counters_start(struct hprof_session *session)
{
	change_state(session, HPROF_STARTED);
}

void hprof_counters_stop(struct hprof_session *session)
{
	unsigned int number;

	change_state(session, HPROF_STOPPED);
	if (!hlist_unhashed(&session->hotplug))
		cpuhp_state_remove_instance_nocalls(hotplug_state, &session->hotplug);
	for_each_possible_cpu(number)
		close_counters(per_cpu_ptr(session->cpus, number));
}

void hprof_counters_free(struct hprof_session *session)
{
	unsigned int number;

	for_each_possible_cpu(number)
		kfree(per_cpu_ptr(session->cpus, number)->counters);
}

int hprof_counter_read_ledger(struct hprof_session *session, struct hprof_read_ledger *request)
{
	const struct hprof_counter *counter;

	if (request->reserved || request->cpu >= nr_cpu_ids || !cpu_possible(request->cpu) ||
	    request->event >= session->event_count)
		return -EINVAL;
	counter = &per_cpu_ptr(session->cpus, request->cpu)->counters[request->event];
	/* Until STOP the counter's CPU goes on writing, and the totals may be a sample apart. */
	request->ledger = data_race(counter->ledger);
	request->ledger.lost_weight += READ_ONCE(counter->deferred.lost_weight);
	request->ledger.backoffs = READ_ONCE(counter->period.backoffs);
	return 0;
}

int hprof_hotplug_register(void)
{
	int state = cpuhp_setup_state_multi(CPUHP_AP_ONLINE_DYN, "hprof/counters:online",
					    cpu_came_online, cpu_goes_offline);

	if (state < 0)
		return state;
	hotplug_state = state;
	return 0;
}

void hprof_hotplug_unregister(void)
{
	cpuhp_remove_multi_state(hotplug_state);
}
