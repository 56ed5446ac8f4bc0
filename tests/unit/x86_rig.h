/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The x86 driver on the model. Time passes before each of its accesses, and an NMI that has fallen
 * due by then interrupts it there. A cycle is a nanosecond.
 */
#pragma once

#include <stdlib.h>
#include <string.h>

#include <hprof/period.h>
#include <hprof/schedule.h>
#include <hprof/x86_core.h>
#include <hprof/x86_events.h>

#include "../x86/model.h"
#include "harness.h"

#define NEVER (~0ULL)

struct tally {
	struct hprof_period period;
	struct hprof_x86_event event;
	unsigned int slot;
	__u64 weights, samples, settled, remainder;
	__u64 work; /* cycles outside the driver, in the modes that it counts */
	bool started;
};

static struct {
	struct model model;
	struct hprof_x86_core core;
	struct tally tallies[HPROF_MAX_EVENTS];
	unsigned int count, seed;
	__u64 now_ns, due_ns[MODEL_COUNTERS];
	unsigned int access_cycles, latency_ns; /* the most of each */
	bool in_nmi, deaf;			/* deaf: it ignores unmasking */
	unsigned int nmis, unclaimed, empty, interrupted_driver, overflows_in_nmi, most_served;
} rig;

static inline unsigned int draw(unsigned int below)
{
	return below ? (unsigned int)rand_r(&rig.seed) % below : 0;
}

static inline int take_nmi(void)
{
	int served;

	rig.in_nmi = true;
	rig.interrupted_driver += rig.core.busy;
	served = hprof_x86_nmi(&rig.core, rig.now_ns, &rig);
	rig.in_nmi = false;
	if ((unsigned int)served > rig.most_served)
		rig.most_served = served;
	return served;
}

static inline __u64 next_nmi_ns(void)
{
	__u64 first = NEVER;

	for (int i = 0; i < MODEL_COUNTERS; i++)
		first = rig.due_ns[i] < first ? rig.due_ns[i] : first;
	return first;
}

/* NMIs that are due together merge. One that falls due in the handler follows it at once. */
static inline void deliver(void)
{
	for (int in_a_row = 0; !rig.in_nmi && next_nmi_ns() <= rig.now_ns; in_a_row++) {
		__u64 writes = rig.model.writes;

		REQUIRE(in_a_row < 100000);
		for (int i = 0; i < MODEL_COUNTERS; i++)
			if (rig.due_ns[i] <= rig.now_ns)
				rig.due_ns[i] = NEVER;
		rig.nmis++;
		rig.unclaimed += !take_nmi();
		rig.empty += writes == rig.model.writes;
	}
}

static inline void pass(__u64 cycles, bool user)
{
	__u64 status = rig.model.status;
	__u32 raised = cycles ? model_run(&rig.model, cycles, user) : 0;

	rig.now_ns += cycles;
	rig.overflows_in_nmi += rig.in_nmi && (raised || status != rig.model.status);
	for (int i = 0; i < MODEL_COUNTERS; i++)
		if (raised >> i & 1 && rig.due_ns[i] == NEVER)
			rig.due_ns[i] = rig.now_ns + draw(rig.latency_ns);
	deliver();
}

struct hprof_x86_leaf hprof_x86_cpuid(__u32 leaf)
{
	return model_cpuid(&rig.model, leaf);
}

bool hprof_x86_has_msr(__u32 msr)
{
	return model_register(&rig.model, msr).value;
}

__u64 hprof_x86_read(__u32 msr)
{
	pass(draw(rig.access_cycles), false);
	return model_read(&rig.model, msr);
}

void hprof_x86_write(__u32 msr, __u64 value)
{
	pass(draw(rig.access_cycles), false);
	model_write(&rig.model, msr, value);
}

bool hprof_x86_is_masked(void)
{
	pass(draw(rig.access_cycles), false);
	return rig.model.masked;
}

void hprof_x86_unmask(void)
{
	pass(draw(rig.access_cycles), false);
	if (!rig.deaf)
		rig.model.masked = false;
}

static __u64 hprof_x86_period_ended(struct hprof_x86_slot *slot, __u64 late, __u64 now_ns,
				    void *context)
{
	struct tally *tally = slot->owner;
	__u64 was_armed = tally->period.armed;
	struct hprof_overflow overflow = hprof_period_overflow(&tally->period, late, now_ns);

	REQUIRE(tally->started && !!context == rig.in_nmi && !model_is_counting(&rig.model));
	tally->weights += overflow.weight;
	tally->samples++;
	tally->settled += !context;
	return overflow.weight - was_armed + tally->period.armed;
}

static inline struct model_cpu cpu_named(const char *name)
{
	size_t i = 0;

	while (strcmp(model_cpus[i].name, name) != 0)
		REQUIRE(++i < MODEL_CPUS);
	return model_cpus[i];
}

/* Returns why the driver refuses the CPU, or NULL. */
static inline const char *plug_in(struct model_cpu cpu, unsigned int seed)
{
	memset(&rig, 0, sizeof(rig));
	memset(rig.due_ns, 0xff, sizeof(rig.due_ns));
	rig.seed = seed;
	rig.model.cpu = cpu;
	model_power_up(&rig.model);
	return hprof_x86_detect(&rig.core.pmu);
}

static inline void boot(struct model_cpu cpu, unsigned int seed)
{
	REQUIRE(!plug_in(cpu, seed));
	REQUIRE(!hprof_x86_take(&rig.core, 0));
}

static inline struct hprof_event generic(__u64 config, __u32 flags, __u64 period)
{
	return (struct hprof_event){ PERF_TYPE_HARDWARE, flags, config, period, 0 };
}

static inline struct hprof_event raw(__u64 code, __u64 period)
{
	return (struct hprof_event){ PERF_TYPE_RAW, 0, code, period, 0 };
}

/* Returns how many of the events fit. Those become the rig's tallies. */
static inline unsigned int configure(const struct hprof_event *events, unsigned int count,
				     bool jitter)
{
	struct hprof_x86_event encoded[HPROF_MAX_EVENTS];
	__u32 allowed[HPROF_MAX_EVENTS] = {};
	struct hprof_plan plan;

	for (unsigned int i = 0; i < count; i++) {
		REQUIRE(!hprof_x86_encode(&rig.core.pmu, &events[i], &encoded[i]));
		allowed[i] = encoded[i].slots;
	}
	hprof_plan(&plan, allowed, ~0U);
	rig.count = plan.multiplexed ? plan.turns[0].next : count;
	for (unsigned int i = 0; i < rig.count; i++) {
		rig.tallies[i] =
			(struct tally){ .event = encoded[i], .slot = plan.turns[0].slots[i] };
		hprof_period_init(&rig.tallies[i].period, events[i].rate, 0, jitter, draw(~0U));
	}
	return rig.count;
}

static inline void start(struct tally *tally)
{
	hprof_period_start(&tally->period, rig.now_ns);
	tally->started = true;
	hprof_x86_freeze(&rig.core, rig.now_ns);
	hprof_x86_start(&rig.core, tally->slot, tally->event.select, tally->period.armed, tally);
	hprof_x86_thaw(&rig.core);
}

static inline void stop(struct tally *tally)
{
	__s64 left;

	hprof_x86_freeze(&rig.core, rig.now_ns);
	REQUIRE(!rig.core.disturbances);
	left = hprof_x86_stop(&rig.core, tally->slot);
	hprof_x86_thaw(&rig.core);
	tally->remainder += tally->period.armed - left;
	tally->started = false;
}

static inline void start_all(void)
{
	for (unsigned int i = 0; i < rig.count; i++)
		start(&rig.tallies[i]);
}

static inline void settle(void)
{
	if (hprof_x86_overflowed(&rig.core))
		hprof_x86_settle(&rig.core, rig.now_ns);
}

static inline void work(__u64 cycles, bool user)
{
	for (unsigned int i = 0; i < rig.count && rig.core.taken; i++)
		if (rig.tallies[i].started &&
		    rig.tallies[i].event.select & (user ? HPROF_X86_USER : HPROF_X86_KERNEL))
			rig.tallies[i].work += cycles;
	pass(cycles, user);
	if (next_nmi_ns() == NEVER)
		model_check_armed(&rig.model);
}

/* Time passes with the clock stopped, as in a halt, until no NMI is on its way. */
static inline void await_nmis(void)
{
	while (next_nmi_ns() != NEVER) {
		if (next_nmi_ns() > rig.now_ns)
			rig.now_ns = next_nmi_ns();
		deliver();
	}
}

/* Stops everything, and holds the books against the model. */
static inline void finish(void)
{
	for (unsigned int i = 0; i < rig.count; i++)
		if (rig.tallies[i].started)
			stop(&rig.tallies[i]);
	hprof_x86_give_back(&rig.core, rig.now_ns);
	await_nmis();
	ck_assert_msg(!rig.model.fault, "%s: %s", rig.model.cpu.name, rig.model.fault);
	REQUIRE(!model_is_counting(&rig.model) && !rig.model.status);
	REQUIRE(rig.model.global_control == model_ones(rig.model.cpu.general));

	for (unsigned int i = 0; i < rig.count; i++) {
		const struct tally *tally = &rig.tallies[i];
		__u64 counted = tally->weights + tally->remainder, work = tally->work;

		if ((tally->event.select & 0xff) == 0xc0)
			work *= MODEL_INSTRUCTIONS_A_CYCLE;
		REQUIRE(counted == rig.model.witness[tally->slot]);
		/* The driver's own cycles are the kernel's. */
		REQUIRE(tally->event.select & HPROF_X86_KERNEL ? counted >= work : counted == work);
	}
}
