// SPDX-License-Identifier: GPL-2.0-only
/* The life of a session's counters, on CPUs that come and go. */
#include <linux/cpu.h>
#include <linux/cpuhotplug.h>
#include <linux/perf_event.h>
#include <linux/random.h>
#include <linux/slab.h>

#include "pmu/backend.h"
#include "session.h"
#include "switch.h"

static enum cpuhp_state hotplug_state;

/* About one event a nanosecond for the commonest, and few enough to hear soon from the others. */
static u64 first_guess(const struct hprof_event *event, u64 interval_ns)
{
	u32 generic = event->config & PERF_HW_EVENT_MASK;

	if (event->type == PERF_TYPE_SOFTWARE)
		return 1;
	if (event->type == PERF_TYPE_HARDWARE &&
	    (generic == PERF_COUNT_HW_CPU_CYCLES || generic == PERF_COUNT_HW_INSTRUCTIONS))
		return interval_ns;
	return interval_ns / 256;
}

static void init_period(struct hprof_period *period, const struct hprof_event *event, u32 flags)
{
	u64 events = flags & HPROF_CONFIG_COUNT ? HPROF_MAX_PERIOD : event->rate, interval_ns = 0;

	if (event->flags & HPROF_EVENT_FREQUENCY) {
		events = NSEC_PER_SEC / event->rate;
		if (!hprof_is_clock(event)) {
			interval_ns = events;
			events = first_guess(event, interval_ns);
		}
	}
	hprof_period_init(period, events, interval_ns,
			  !(flags & (HPROF_CONFIG_NO_JITTER | HPROF_CONFIG_COUNT)),
			  get_random_u64());
}

/* Whole cache lines, so that no two CPUs' handlers write to one. */
static void *allocate_for(const struct hprof_cpu *cpu, size_t size)
{
	return kzalloc_node(ALIGN(size, cache_line_size()), GFP_KERNEL, cpu_to_node(cpu->number));
}

static int open_counters(struct hprof_cpu *cpu, struct hprof_config *config)
{
	struct hprof_session *session = cpu->session;

	cpu->counters = allocate_for(cpu, array_size(config->event_count, sizeof(*cpu->counters)));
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
		if (!ops || !cpumask_test_cpu(cpu->number, session->chosen_cpus))
			continue;
		init_period(&counter->period, event, config->flags);
		counter->driver = allocate_for(cpu, ops->driver_size);
		if (!counter->driver)
			return -ENOMEM;
		counter->ops = ops;
		error = ops->open(counter, config);
		if (error)
			return error;
		if (ops->disturbances)
			counter->disturbances = ops->disturbances(cpu->number);
		counter->screened = counter->unfiltered || hprof_is_selective(session) ||
				    config->flags & HPROF_CONFIG_COUNT;
	}
	return 0;
}

/* Adds what only the driver knows. */
static void ask_driver(struct hprof_counter *counter, struct hprof_ledger *ledger)
{
	const struct hprof_counter_ops *ops = counter->ops;

	if (ops && ops->read_turns)
		ops->read_turns(counter, ledger);
	if (ops && ops->disturbances)
		counter->disturbed =
			ops->disturbances(counter->cpu->number) != counter->disturbances;
}

static void close_counters(struct hprof_cpu *cpu)
{
	for (u32 i = 0; cpu->counters && i < cpu->session->event_count; i++) {
		struct hprof_counter *counter = &cpu->counters[i];

		ask_driver(counter, &counter->ledger);
		if (counter->ops && counter->ops->close)
			counter->ops->close(counter);
		counter->ledger.remainder += counter->place.armed - counter->place.left;
		kfree(counter->driver);
		counter->ops = NULL;
		counter->driver = NULL;
	}
}

/* Under the hotplug lock, counters run exactly while `running` is set and their CPU is online. */
static void run_on(struct hprof_session *session, const struct cpumask *cpus, bool run)
{
	unsigned int number;

	if (!run)
		hprof_switch_cpus(session, cpus, false);
	for_each_cpu_and(number, cpus, cpu_online_mask) {
		hprof_for_each_counter(counter, per_cpu_ptr(session->cpus, number)) {
			if (run && counter->ops->start)
				counter->ops->start(counter);
			else if (!run && counter->ops->stop)
				counter->ops->stop(counter);
		}
	}
	if (run)
		hprof_switch_cpus(session, cpus, true);
}

/* perf drops a CPU's events after this is told that it goes, so its return is counted too. */
static int cpu_changes(unsigned int number, struct hlist_node *node, bool online)
{
	struct hprof_session *session = container_of(node, struct hprof_session, hotplug);
	struct hprof_cpu *cpu = per_cpu_ptr(session->cpus, number);

	WRITE_ONCE(cpu->hotplugs, cpu->hotplugs + 1);
	if (session->running && cpumask_test_cpu(number, session->chosen_cpus))
		run_on(session, cpumask_of(number), online);
	return 0;
}

static int cpu_came_online(unsigned int number, struct hlist_node *node)
{
	return cpu_changes(number, node, true);
}

static int cpu_goes_offline(unsigned int number, struct hlist_node *node)
{
	return cpu_changes(number, node, false);
}

void hprof_counters_run(struct hprof_session *session, bool run)
{
	if (run == session->running)
		return;
	cpus_read_lock();
	session->running = run;
	run_on(session, session->chosen_cpus, run);
	cpus_read_unlock();
}

int hprof_counters_create(struct hprof_session *session, struct hprof_config *config)
{
	int error = cpuhp_state_add_instance_nocalls(hotplug_state, &session->hotplug);
	unsigned int number;

	if (error)
		return error;
	for_each_possible_cpu(number) {
		struct hprof_cpu *cpu = per_cpu_ptr(session->cpus, number);

		hprof_switch_init(cpu);
		error = open_counters(cpu, config);
		if (error)
			return error;
	}
	return 0;
}

void hprof_counters_close(struct hprof_session *session)
{
	unsigned int number;

	hprof_counters_run(session, false);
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
	struct hprof_ledger *ledger = &request->ledger;
	struct hprof_counter *counter;

	if (request->cpu >= nr_cpu_ids || !cpu_possible(request->cpu) ||
	    request->event >= session->event_count)
		return -EINVAL;
	counter = &per_cpu_ptr(session->cpus, request->cpu)->counters[request->event];

	mutex_lock(&session->lock);
	if (hprof_is_selective(session))
		hprof_switch_catch_up(counter->cpu);
	/* Until STOP the counter's CPU goes on writing, and the totals may be a sample apart. */
	*ledger = data_race(counter->ledger);
	ask_driver(counter, ledger);
	request->flags = counter->disturbed ? HPROF_LEDGER_DISTURBED : 0;
	mutex_unlock(&session->lock);

	ledger->lost_weight += READ_ONCE(counter->deferred.lost_weight);
	ledger->backoffs = READ_ONCE(counter->period.backoffs);
	/* A counter that serves every task alike is not read as they switch. */
	if (!hprof_is_selective(session))
		ledger->count =
			max(ledger->count, READ_ONCE(counter->period.events) + ledger->remainder);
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
