// SPDX-License-Identifier: GPL-2.0-only
#include "events.h"
#include "pmu/backend.h"

#define EXCLUSIONS (HPROF_EVENT_EXCLUDE_USER | HPROF_EVENT_EXCLUDE_KERNEL)
#define SAMPLING_FLAGS (HPROF_EVENT_FREQUENCY | HPROF_EVENT_ADDRESS | HPROF_EVENT_PRECISE)
#define NAMED_RIVALS 6

static int check_rate(struct hprof_config *config, u32 index)
{
	const struct hprof_event *event = &config->events[index];
	u64 shortest = hprof_is_clock(event) ? HPROF_MIN_CLOCK_PERIOD : 1;

	if (config->flags & HPROF_CONFIG_COUNT) {
		if (event->rate || event->flags & SAMPLING_FLAGS)
			return hprof_refuse(
				config, -EINVAL, index,
				"an event that is only counted has no samples to set up");
	} else if (event->flags & HPROF_EVENT_FREQUENCY) {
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

static int check_off_cpu(struct hprof_session *session, struct hprof_config *config, u32 index)
{
	const struct hprof_event *event = &config->events[index];

	if (config->flags & HPROF_CONFIG_COUNT)
		return hprof_refuse(config, -EINVAL, index,
				    "time off the CPU is sampled, and not counted");
	if (event->flags || event->config || event->config1 || event->rate ||
	    session->off_cpu_event >= 0)
		return hprof_refuse(config, -EINVAL, index,
				    "the off-CPU event comes once, and takes no options");
	session->off_cpu_event = index;
	return 0;
}

static int check_event(struct hprof_session *session, struct hprof_config *config, u32 index)
{
	const struct hprof_event *event = &config->events[index];

	if (event->type == HPROF_TYPE_OFF_CPU)
		return check_off_cpu(session, config, index);
	if (event->flags & ~(EXCLUSIONS | SAMPLING_FLAGS) ||
	    (event->config1 && event->type == PERF_TYPE_SOFTWARE))
		return hprof_refuse(config, -EINVAL, index,
				    "the event has options that this module does not know");
	if ((event->flags & EXCLUSIONS) == EXCLUSIONS)
		return hprof_refuse(config, -EINVAL, index,
				    "the event excludes both user and kernel code");
	if (!hprof_backend_ops(event))
		return hprof_backend_refuse(config, index);
	if (hprof_needs_pmu(event))
		session->hardware = hprof_backend_ops(event);
	return check_rate(config, index);
}

/* Shows each driver all of its events at once. */
static int check_drivers(struct hprof_session *session, struct hprof_config *config)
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
		error = ops->check(session, config, events);
		if (error)
			return error;
		checked |= events;
	}
	return 0;
}

int hprof_refuse_for_rivals(struct hprof_session *session, struct hprof_config *config)
{
	char names[NAMED_RIVALS * 40];
	struct hprof_session *other;
	int rivals = 0, used = 0;

	hprof_for_each_session(other) {
		if (hprof_is_rival(session, other) && rivals++ < NAMED_RIVALS)
			used += scnprintf(names + used, sizeof(names) - used, "%s%s (process %u)",
					  used ? ", " : "", other->owner_name, other->owner_pid);
	}
	if (!rivals)
		return 0;
	return hprof_refuse(
		config, -EBUSY, HPROF_NO_EVENT,
		"the counters that these events need are held by %s%s: ask for fewer events or for cpu-clock, or stop that",
		names, rivals > NAMED_RIVALS ? " and others" : "");
}

static int find_slots(struct hprof_config *config, u32 index, u32 *slots)
{
	const struct hprof_event *event = &config->events[index];
	const struct hprof_counter_ops *ops = hprof_backend_ops(event);

	if (!ops || !ops->find_slots)
		return 0;
	if (event->config1 || event->flags & HPROF_EVENT_PRECISE)
		return hprof_refuse(
			config, -EOPNOTSUPP, index,
			"the native backend has no precise events, and none with a second register: load the module with backend=shared");
	return ops->find_slots(config, index, slots);
}

/* Taking turns on what a rival has left would make a profile depend on who started first. */
static int plan_slots(struct hprof_session *session, struct hprof_config *config)
{
	u32 allowed[HPROF_MAX_EVENTS] = {}, available = ~0U;
	struct hprof_session *other;

	for (u32 i = 0; i < config->event_count; i++) {
		int error = find_slots(config, i, &allowed[i]);

		if (error)
			return error;
	}
	hprof_for_each_session(other) {
		if (hprof_is_rival(session, other))
			available &= ~other->plan.slots;
	}
	hprof_plan(&session->plan, allowed, available);
	session->multiplexed |= session->plan.multiplexed;
	return session->plan.multiplexed ? hprof_refuse_for_rivals(session, config) : 0;
}

int hprof_events_plan(struct hprof_session *session, struct hprof_config *config)
{
	int error = 0;

	session->off_cpu_event = -1;
	for (u32 i = 0; i < config->event_count && !error; i++)
		error = check_event(session, config, i);
	if (!error)
		error = check_drivers(session, config);
	if (!error)
		error = plan_slots(session, config);
	config->multiplexed = session->multiplexed;
	return error;
}
