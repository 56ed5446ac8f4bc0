// SPDX-License-Identifier: GPL-2.0-only
/*
 * A stint is a stretch of time in which a CPU counts for one task with one turn's events. A session
 * that samples every task alike needs no new stint at a context switch. Interrupts are off
 * throughout, and the scheduler's lock may be held.
 */
#include <linux/hash.h>
#include <linux/smp.h>
#include <asm/irq_regs.h>

#include "compat/hrtimer.h"
#include "sample.h"
#include "switch.h"
#include "threads.h"

#define TURN_MODE HRTIMER_MODE_REL_PINNED_HARD
#define SHORTEST_TURN_NS (3 * NSEC_PER_MSEC)
#define TURN_JITTER_BITS 21

static struct hprof_place *place_of(struct hprof_counter *counter)
{
	struct hprof_thread *thread = counter->cpu->thread;

	return thread ? &thread->accounts[counter->event].place : &counter->place;
}

/*
 * Were every thread to begin with a whole period, those shorter than one would never be sampled.
 * From a random point in it, each is sampled as often as it deserves.
 */
static void begin_first_period(struct hprof_counter *counter, struct hprof_place *place)
{
	struct hprof_period *period = &counter->period;
	u64 head_start = 0;

	place->armed = hprof_period_draw(period);
	if (period->jitter && counter->cpu->thread)
		head_start = hprof_period_random(period) % place->armed;
	place->left = place->armed - head_start;
	counter->ledger.head_start += head_start;
}

static void load(struct hprof_counter *counter, u64 now_ns)
{
	struct hprof_period *period = &counter->period;
	struct hprof_place *place = place_of(counter);

	if (likely(period->base))
		hprof_period_rested(period, now_ns - counter->unloaded_ns);
	else
		hprof_period_start(period, now_ns);
	if (unlikely(!place->armed))
		begin_first_period(counter, place);
	period->armed = place->armed;
	counter->mark = hprof_period_position(period, place->left);
	counter->ops->load(counter, place->left, now_ns);
}

/* An overflow that is pending was earned in this stint, so it is sampled here. */
static u64 unload(struct hprof_counter *counter, struct pt_regs *regs, u64 now_ns)
{
	struct hprof_place *place = place_of(counter);
	s64 left = counter->ops->unload(counter, now_ns);

	if (unlikely(left <= 0))
		left += hprof_sample_overflow(counter, -left, now_ns, regs);
	*place = (struct hprof_place){ counter->period.armed, left };
	counter->unloaded_ns = now_ns;
	return hprof_period_position(&counter->period, left);
}

static void begin_stint(struct hprof_cpu *cpu, struct task_struct *task, u64 now_ns)
{
	struct hprof_session *session = cpu->session;
	const struct hprof_turn *turn = &session->plan.turns[cpu->turn];

	if (!hprof_follows(session, task))
		return;
	if (session->followed) {
		cpu->task = task;
		cpu->thread = hprof_thread_of(session, task);
		WRITE_ONCE(cpu->crowded_out, !cpu->thread && !hprof_task_is_dead(task));
	}
	cpu->in_stint = true;
	cpu->stint_start_ns = now_ns;
	hprof_for_each_counter(counter, cpu) {
		counter->slot = turn->slots[counter->event];
		counter->counting = counter->slot != HPROF_NO_SLOT;
		if (!counter->ops->load)
			counter->mark = counter->ops->read(counter);
		else if (counter->counting)
			load(counter, now_ns);
	}
}

static void charge(struct hprof_counter *counter, u64 events, u64 length_ns)
{
	struct hprof_cpu *cpu = counter->cpu;

	counter->ledger.count += events;
	if (cpu->thread)
		atomic64_add(events, &cpu->thread->accounts[counter->event].count);
	if (unlikely(cpu->session->plan.multiplexed & BIT(counter->event))) {
		counter->ledger.enabled_ns += length_ns;
		counter->ledger.running_ns += counter->counting ? length_ns : 0;
	}
}

static void end_stint(struct hprof_cpu *cpu, struct pt_regs *regs, u64 now_ns)
{
	bool charged = cpu->in_stint && hprof_in_cgroup(cpu->session, current);
	u64 length_ns = max_t(s64, now_ns - cpu->stint_start_ns, 0);

	hprof_for_each_counter(counter, cpu) {
		u64 position = counter->mark;

		if (!counter->ops->load) {
			/* In an interrupt, perf's own is about to find the same task. */
			if (!regs)
				counter->ops->settle(counter);
			if (charged)
				position = counter->ops->read(counter);
		} else if (counter->counting) {
			position = unload(counter, regs, now_ns);
		}
		if (charged)
			charge(counter, position - counter->mark, length_ns);
		counter->counting = false;
	}
	if (cpu->thread)
		hprof_thread_renumber(cpu->thread, current);
	if (charged)
		WRITE_ONCE(cpu->charged_ns, cpu->charged_ns + length_ns);
	cpu->task = NULL;
	cpu->thread = NULL;
	cpu->in_stint = false;
	WRITE_ONCE(cpu->crowded_out, false);
}

/* Ends any stint, and begins one for @next unless that is NULL. */
static void change_stint(struct hprof_cpu *cpu, struct task_struct *next, struct pt_regs *regs)
{
	const struct hprof_counter_ops *hardware = cpu->session->hardware;
	bool frozen = hardware && hardware->freeze;
	u64 now_ns = ktime_get_mono_fast_ns();

	if (frozen)
		hardware->freeze(now_ns);
	end_stint(cpu, regs, now_ns);
	if (next)
		begin_stint(cpu, next, now_ns);
	if (frozen)
		hardware->thaw();
}

void hprof_switch_tasks(struct hprof_cpu *cpu, struct task_struct *next)
{
	struct hprof_session *session = cpu->session;

	if (!cpu->running)
		return;
	if (hprof_is_selective(session) && (cpu->in_stint || hprof_follows(session, next))) {
		change_stint(cpu, next, NULL);
		return;
	}
	hprof_for_each_counter(counter, cpu) {
		if (counter->counting)
			counter->ops->settle(counter);
	}
}

static void renew_stint(void *session)
{
	struct hprof_cpu *cpu = this_cpu_ptr(((struct hprof_session *)session)->cpus);

	if (cpu->running)
		change_stint(cpu, current, get_irq_regs());
}

void hprof_switch_to_current(struct hprof_session *session)
{
	unsigned long flags;

	local_irq_save(flags);
	renew_stint(session);
	local_irq_restore(flags);
}

void hprof_switch_catch_up(struct hprof_cpu *cpu)
{
	if (READ_ONCE(cpu->in_stint))
		smp_call_function_single(cpu->number, renew_stint, cpu->session, true);
}

/* Turns vary in length, so that they cannot lock onto a program's rhythm. */
static ktime_t turn_length(void)
{
	return SHORTEST_TURN_NS + hash_64(ktime_get_mono_fast_ns(), TURN_JITTER_BITS);
}

static enum hrtimer_restart turn_ends(struct hrtimer *timer)
{
	struct hprof_cpu *cpu = container_of(timer, struct hprof_cpu, turn_timer);

	cpu->turn = cpu->session->plan.turns[cpu->turn].next;
	if (cpu->in_stint)
		change_stint(cpu, current, get_irq_regs());
	hrtimer_forward_now(timer, turn_length());
	return HRTIMER_RESTART;
}

void hprof_switch_init(struct hprof_cpu *cpu)
{
	hrtimer_setup(&cpu->turn_timer, turn_ends, CLOCK_MONOTONIC, TURN_MODE);
}

static void switch_on(void *data)
{
	struct hprof_session *session = data;
	struct hprof_cpu *cpu = this_cpu_ptr(session->cpus);

	cpu->running = true;
	renew_stint(session);
	if (session->plan.multiplexed)
		hrtimer_start(&cpu->turn_timer, turn_length(), TURN_MODE);
}

static void switch_off(void *data)
{
	struct hprof_session *session = data;
	struct hprof_cpu *cpu = this_cpu_ptr(session->cpus);

	/* Its callback runs on this CPU, so it is not running now. */
	hrtimer_try_to_cancel(&cpu->turn_timer);
	change_stint(cpu, NULL, get_irq_regs());
	cpu->running = false;
}

/* By interrupt, so that all change at once, and no real-time task can hold one up. */
void hprof_switch_cpus(struct hprof_session *session, const struct cpumask *cpus, bool on)
{
	on_each_cpu_mask(cpus, on ? switch_on : switch_off, session, true);
}
