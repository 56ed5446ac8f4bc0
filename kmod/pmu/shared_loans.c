// SPDX-License-Identifier: GPL-2.0-only
/* What perf will lend. It tells whether events fit only by putting one in its error state. */
#include <linux/perf_regs.h>
#include <linux/slab.h>

#include "events.h"
#include "pmu/shared.h"

#define SELF_TEST_PERIOD 100000
#define TRIAL_PERIOD (1U << 30)
#define MAX_STAND_INS 128 /* more than any PMU has counters */

/* On one CPU. */
struct trial {
	struct perf_event *own[HPROF_MAX_EVENTS];
	struct perf_event *stand_ins[MAX_STAND_INS];
	unsigned int stand_in_count;
};

/* On a hybrid CPU a raw code belongs to one PMU too. */
static bool names_a_pmu(const struct hprof_event *event)
{
	if (event->type == PERF_TYPE_HARDWARE || event->type == PERF_TYPE_HW_CACHE)
		return event->config >> PERF_PMU_TYPE_SHIFT;
	return event->type != PERF_TYPE_SOFTWARE;
}

static void ask_for_precision(struct perf_event_attr *attr, u32 flags)
{
	attr->precise_ip = (flags & HPROF_EVENT_PRECISE) >> HPROF_EVENT_PRECISE_SHIFT;
	if (!attr->precise_ip)
		return;
	/* Otherwise PEBS reloads by itself, and batches records that never reach the handler. */
	attr->wakeup_events = 1;
#ifdef CONFIG_X86
	/* The stack must be walked from the same instant as the address. */
	attr->sample_type |= PERF_SAMPLE_REGS_INTR;
	attr->sample_regs_intr = BIT(PERF_REG_X86_SP) | BIT(PERF_REG_X86_BP);
#endif
}

struct perf_event *hprof_borrow(const struct hprof_loan *loan)
{
	const struct hprof_event *event = loan->event;
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = event->type,
		.config = event->config,
		.config1 = event->config1,
		.sample_period = loan->period,
		.sample_type = event->flags & HPROF_EVENT_ADDRESS ? PERF_SAMPLE_ADDR : 0,
		.disabled = 1,
		.pinned = !loan->takes_turns,
		.exclude_user = !!(event->flags & HPROF_EVENT_EXCLUDE_USER),
		.exclude_kernel = !!(event->flags & HPROF_EVENT_EXCLUDE_KERNEL),
		.exclude_hv = !!(event->flags & HPROF_EVENT_EXCLUDE_KERNEL),
	};
	struct perf_event *borrowed;

	ask_for_precision(&attr, event->flags);
	borrowed = perf_event_create_kernel_counter(&attr, loan->cpu, NULL, loan->handler,
						    loan->context);
	return borrowed == ERR_PTR(-ENOENT) && names_a_pmu(event) ? ERR_PTR(-ENODEV) : borrowed;
}

int hprof_refuse_loan(struct hprof_config *config, u32 index, long error)
{
	if (error == -ENOMEM)
		return error;
	if (error == -EBUSY)
		return hprof_refuse(
			config, -EBUSY, index,
			"another driver holds the counters, so perf cannot lend them: unload it, or use cpu-clock");
	return hprof_refuse(
		config, -EOPNOTSUPP, index,
		"this machine does not have that event on these CPUs (perf says %pe): use cycles or cpu-clock",
		ERR_PTR(error));
}

static void note_overflow(struct perf_event *event, struct perf_sample_data *data,
			  struct pt_regs *regs)
{
	if (event->overflow_handler_context)
		WRITE_ONCE(*(bool *)event->overflow_handler_context, true);
}

static struct perf_event *borrow_on_trial(const struct hprof_event *event, int cpu)
{
	return hprof_borrow(&(struct hprof_loan){
		.event = event,
		.cpu = cpu,
		.period = event->rate ? TRIAL_PERIOD : 0,
		.handler = note_overflow,
	});
}

static bool may_borrow(const struct hprof_event *event)
{
	if (event->type == PERF_TYPE_SOFTWARE)
		return event->config < PERF_COUNT_SW_DUMMY;
	return event->type != PERF_TYPE_TRACEPOINT && event->type != PERF_TYPE_BREAKPOINT;
}

/* Adds to @tried the first of the session's CPUs that has the event. If all are offline, any. */
static int find_event(struct hprof_session *session, struct hprof_config *config, u32 index,
		      struct cpumask *tried)
{
	bool anywhere = !cpumask_intersects(session->chosen_cpus, cpu_online_mask), of_a_core;
	const struct hprof_event *event = &config->events[index];
	struct perf_event *borrowed = ERR_PTR(-ENODEV);
	unsigned int cpu;

	if (!may_borrow(event))
		goto not_of_a_core;
	for_each_cpu(cpu, anywhere ? cpu_online_mask : session->chosen_cpus) {
		borrowed = borrow_on_trial(event, cpu);
		if (borrowed != ERR_PTR(-ENODEV))
			break;
	}
	if (IS_ERR(borrowed))
		return hprof_refuse_loan(config, index, PTR_ERR(borrowed));
	of_a_core = event->type < PERF_TYPE_MAX || borrowed->pmu->task_ctx_nr == perf_hw_context;
	perf_event_release_kernel(borrowed);
	if (hprof_needs_pmu(event))
		cpumask_set_cpu(cpu, tried);
	if (of_a_core)
		return 0;
not_of_a_core:
	return hprof_refuse(
		config, -EOPNOTSUPP, index,
		"the module has only the events of the CPU's cores, and software events");
}

static bool gets_a_counter(struct perf_event *event)
{
	perf_event_enable(event);
	return event->state != PERF_EVENT_STATE_ERROR;
}

/* A rival that is paused, or yet to start, must find its counters free. perf prefers the older. */
static void stand_in_for(struct trial *trial, const struct hprof_session *rival, int cpu)
{
	for (u32 i = 0; i < rival->event_count && trial->stand_in_count < MAX_STAND_INS; i++) {
		struct perf_event *event;

		if (!hprof_needs_pmu(&rival->events[i]))
			continue;
		event = borrow_on_trial(&rival->events[i], cpu);
		if (IS_ERR(event))
			continue;
		trial->stand_ins[trial->stand_in_count++] = event;
		perf_event_enable(event);
	}
}

/* Returns 0 if @events fit together, and 1 if they can take turns. */
static int hold_trial(struct hprof_session *session, struct hprof_config *config,
		      struct trial *trial, unsigned long events, int cpu)
{
	struct hprof_session *other;
	bool fit = true;
	unsigned int i;

	hprof_for_each_session(other) {
		if (hprof_is_rival(session, other) && !other->running &&
		    cpumask_test_cpu(cpu, other->chosen_cpus))
			stand_in_for(trial, other, cpu);
	}
	for_each_set_bit(i, &events, HPROF_MAX_EVENTS) {
		struct perf_event *event = borrow_on_trial(&config->events[i], cpu);

		if (event == ERR_PTR(-ENODEV))
			continue;
		if (IS_ERR(event))
			return hprof_refuse_loan(config, i, PTR_ERR(event));
		trial->own[i] = event;
		fit &= gets_a_counter(event);
	}
	if (fit)
		return 0;
	if (hprof_refuse_for_rivals(session, config))
		return -EBUSY;

	for (i = 0; i < HPROF_MAX_EVENTS; i++)
		if (trial->own[i])
			perf_event_disable(trial->own[i]);
	for (i = 0; i < HPROF_MAX_EVENTS; i++) {
		if (!trial->own[i])
			continue;
		if (!gets_a_counter(trial->own[i]))
			return hprof_refuse(
				config, -EBUSY, i,
				"perf's other users hold every counter that can take that event: stop them, or the watchdog with sysctl kernel.nmi_watchdog=0");
		perf_event_disable(trial->own[i]);
	}
	return 1;
}

static int try_cpu(struct hprof_session *session, struct hprof_config *config, unsigned long events,
		   int cpu)
{
	struct trial *trial = kzalloc(sizeof(*trial), GFP_KERNEL);
	int result;

	if (!trial)
		return -ENOMEM;
	result = hold_trial(session, config, trial, events, cpu);
	if (result > 0)
		session->multiplexed = events;
	for (u32 i = 0; i < HPROF_MAX_EVENTS; i++)
		if (trial->own[i])
			perf_event_release_kernel(trial->own[i]);
	while (trial->stand_in_count)
		perf_event_release_kernel(trial->stand_ins[--trial->stand_in_count]);
	kfree(trial);
	return min(result, 0);
}

/* One CPU for each kind of event, and one that it shares with each rival, stand for all. */
static int check_loans(struct hprof_session *session, struct hprof_config *config,
		       unsigned long events, struct cpumask *tried)
{
	struct hprof_session *other;
	unsigned long on_pmu = 0;
	unsigned int i, cpu;
	int error;

	for_each_set_bit(i, &events, HPROF_MAX_EVENTS) {
		error = find_event(session, config, i, tried);
		if (error)
			return error;
		if (hprof_needs_pmu(&config->events[i]))
			on_pmu |= BIT(i);
	}
	hprof_for_each_session(other) {
		if (!on_pmu || !hprof_is_rival(session, other))
			continue;
		if (other->multiplexed)
			return hprof_refuse_for_rivals(session, config);
		for_each_cpu_and(cpu, session->chosen_cpus, other->chosen_cpus) {
			if (cpu_online(cpu)) {
				cpumask_set_cpu(cpu, tried);
				break;
			}
		}
	}
	for_each_cpu(cpu, tried) {
		error = try_cpu(session, config, on_pmu, cpu);
		if (error)
			return error;
	}
	return 0;
}

int hprof_check_loans(struct hprof_session *session, struct hprof_config *config,
		      unsigned long events)
{
	cpumask_var_t tried;
	int error;

	if (!zalloc_cpumask_var(&tried, GFP_KERNEL))
		return -ENOMEM;
	error = check_loans(session, config, events, tried);
	free_cpumask_var(tried);
	return error;
}

static int await_here(void *flag)
{
	return hprof_await_overflow(flag);
}

static int shared_probe(struct hprof_verdict *verdict)
{
	static const struct hprof_event cycles = { .type = PERF_TYPE_HARDWARE,
						   .config = PERF_COUNT_HW_CPU_CYCLES };
	bool arrived = false;
	struct hprof_loan loan = {
		.event = &cycles,
		.cpu = cpumask_first(cpu_online_mask),
		.period = SELF_TEST_PERIOD,
		.handler = note_overflow,
		.context = &arrived,
	};
	struct perf_event *event = hprof_borrow(&loan);

	if (IS_ERR(event))
		return hprof_unfit(verdict, -ENODEV, "perf has no cycle counter to lend (%pe)",
				   event);
	snprintf(verdict->holder, sizeof(verdict->holder), "perf (%s)", event->pmu->name ?: "cpu");
	perf_event_enable(event);
	smp_call_on_cpu(loan.cpu, await_here, &arrived, false);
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
