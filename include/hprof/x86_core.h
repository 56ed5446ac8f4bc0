/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * One x86 CPU's counters and their NMI, compiled into the module and into its unit tests.
 *
 * A counter holds minus the events that are left. It is read and reloaded only while all are
 * frozen, so no event falls in between and the handler is never sampled. Its value says whether it
 * has overflowed. The status register would not do: while Intel PT runs, perf's handler clears
 * that.
 *
 * All but hprof_x86_nmi() run with interrupts off, and change the counters between
 * hprof_x86_begin() and hprof_x86_end(). An NMI that arrives there leaves its work to them.
 */
#ifndef HPROF_X86_CORE_H
#define HPROF_X86_CORE_H

#include <hprof/x86_pmu.h>

#define HPROF_X86_LONGEST_LOAD 0x7fffffc0 /* Intel's general counters take 32 bits and a sign */
#define HPROF_X86_MAX_ROUNDS 4
#define HPROF_X86_PATIENCE_NS 100000000	 /* for an NMI that a hypervisor delays */
#define HPROF_X86_INSPECTION_NS 10000000 /* between two looks for another's writes */
#define HPROF_AMD_LATENCY_NS 50000	 /* from an overflow to its NMI */

#define hprof_x86_fence() __asm__ __volatile__("" : : : "memory")
#define hprof_x86_for_each(slot, slots)                                                   \
	for (__u32 rest_ = (slots), slot; rest_ && ((slot) = __builtin_ctz(rest_), true); \
	     rest_ &= rest_ - 1)

struct hprof_x86_slot {
	void *owner;
	__u64 select;
	__s64 left;   /* events of the period, when the counter was loaded */
	__u64 loaded; /* as near to `left` as the counter can take */
};

struct hprof_x86_core {
	struct hprof_x86_pmu pmu;
	bool taken;	    /* the registers are ours, and have power */
	bool busy;	    /* between begin and end */
	__u32 disturbances; /* by others who use the registers */
	__u32 active;	    /* slots that have been started */
	__u32 running;	    /* the same while `taken`, and else none */
	int owed;	    /* NMIs that are yet to come for overflows that have been served */
	__u64 owed_until_ns, doubt_until_ns, inspection_ns;
	__u64 found_global;
	struct hprof_x86_slot slots[HPROF_X86_SLOTS];
};

/*
 * The includer's. A period ended @late events ago: returns the events from there to the end of the
 * next, which are more than @late. @context is that of hprof_x86_nmi(), and otherwise NULL.
 */
static __u64 hprof_x86_period_ended(struct hprof_x86_slot *slot, __u64 late, __u64 now_ns,
				    void *context);

static inline bool hprof_x86_is_intel(const struct hprof_x86_core *core)
{
	return core->pmu.design & HPROF_X86_INTEL;
}

static inline __u64 hprof_x86_global_bits(__u32 slots)
{
	return (slots & HPROF_X86_GENERAL_SLOTS) | (__u64)(slots >> HPROF_X86_FIXED) << 32;
}

static inline void hprof_x86_run(const struct hprof_x86_core *core, bool run)
{
	if (core->pmu.global_msr) {
		hprof_x86_write(core->pmu.global_msr,
				run ? hprof_x86_global_bits(core->running) : 0);
		return;
	}
	hprof_x86_for_each(slot, core->running)
		hprof_x86_write(hprof_x86_select_msr(&core->pmu, slot),
				core->slots[slot].select | (run ? HPROF_X86_ENABLE : 0));
}

static inline void hprof_x86_acknowledge(const struct hprof_x86_core *core, __u32 slots)
{
	if (core->pmu.acknowledge_msr)
		hprof_x86_write(core->pmu.acknowledge_msr, hprof_x86_global_bits(slots));
}

/* Intel masks LVTPC at each interrupt, and sampling ends unless it is unmasked. AMD does not. */
static inline void hprof_x86_allow_nmi(const struct hprof_x86_core *core)
{
	if (hprof_x86_is_intel(core))
		hprof_x86_unmask();
}

static inline __u64 hprof_x86_counted(const struct hprof_x86_core *core, unsigned int slot)
{
	return (hprof_x86_read(hprof_x86_count_msr(&core->pmu, slot)) + core->slots[slot].loaded) &
	       hprof_x86_count_mask(&core->pmu, slot);
}

static inline bool hprof_x86_has_overflowed(const struct hprof_x86_core *core, unsigned int slot)
{
	return core->running & 1U << slot &&
	       hprof_x86_counted(core, slot) >= core->slots[slot].loaded;
}

static inline __u32 hprof_x86_overflowed(const struct hprof_x86_core *core)
{
	__u32 slots = 0;

	hprof_x86_for_each(slot, core->running)
		if (hprof_x86_has_overflowed(core, slot))
			slots |= 1U << slot;
	return slots;
}

/*
 * A period that is too long takes several loads. One that is too short makes a late interrupt.
 * Intel's errata ask for 32 events, and for multiples of 64 from 128 on with INST_RETIRED.ALL.
 */
static inline void hprof_x86_load(struct hprof_x86_core *core, unsigned int number)
{
	struct hprof_x86_slot *slot = &core->slots[number];
	bool coarse = core->pmu.design & HPROF_X86_HASWELL && (slot->select & 0xffff) == 0x01c0;
	__s64 shortest = coarse ? 128 : hprof_x86_is_intel(core) ? 32 : 2;
	__s64 events = slot->left < shortest ? shortest : slot->left;

	if (events > HPROF_X86_LONGEST_LOAD)
		events = HPROF_X86_LONGEST_LOAD;
	slot->loaded = coarse ? (events + 63) & ~63 : events;
	hprof_x86_write(hprof_x86_count_msr(&core->pmu, number),
			-slot->loaded & hprof_x86_count_mask(&core->pmu, number));
}

/* The counters are frozen. Returns how many of @slots had overflowed. */
static inline int hprof_x86_serve(struct hprof_x86_core *core, __u32 slots, __u64 now_ns,
				  void *context)
{
	__u32 served = 0;
	int count = 0;

	hprof_x86_for_each(number, slots) {
		struct hprof_x86_slot *slot = &core->slots[number];
		__u64 counted = hprof_x86_counted(core, number);

		if (counted < slot->loaded)
			continue;
		slot->left -= counted;
		if (slot->left <= 0)
			slot->left += hprof_x86_period_ended(slot, -slot->left, now_ns, context);
		hprof_x86_load(core, number);
		served |= 1U << number;
		count++;
	}
	if (served)
		hprof_x86_acknowledge(core, served);
	return count;
}

static inline void hprof_x86_forget_old_debts(struct hprof_x86_core *core, __u64 now_ns)
{
	if (core->owed > 0 && now_ns > core->owed_until_ns)
		core->owed = 0;
}

/* NMIs that come together merge, so not every debt is paid. Each hides one stranger at worst. */
static inline void hprof_x86_expect(struct hprof_x86_core *core, int nmis, __u64 now_ns)
{
	core->owed_until_ns = now_ns + HPROF_X86_PATIENCE_NS;
	hprof_x86_fence();
	core->owed = core->owed + nmis < HPROF_X86_SLOTS ? core->owed + nmis : HPROF_X86_SLOTS;
	hprof_x86_fence();
}

/* Is an NMI that finds no overflow ours all the same? */
static inline bool hprof_x86_claim_late(struct hprof_x86_core *core, __u64 now_ns)
{
	bool masked = core->taken && hprof_x86_is_intel(core) && hprof_x86_is_masked();

	if (masked && !core->busy)
		hprof_x86_unmask();
	if (core->owed > 0) {
		core->owed--;
		return true;
	}
	if (now_ns < core->doubt_until_ns) {
		core->doubt_until_ns = 0;
		return true;
	}
	return masked;
}

/*
 * The big cores since Haswell raise spurious NMIs unless LVTPC is unmasked last. An overflow just
 * before that would raise none, so look again. The last round leaves no such gap.
 */
static inline bool hprof_x86_resume_and_look(const struct hprof_x86_core *core, int round)
{
	if (!(core->pmu.design & HPROF_X86_SINCE_HASWELL) || round == HPROF_X86_MAX_ROUNDS) {
		hprof_x86_allow_nmi(core);
		hprof_x86_run(core, true);
		return false;
	}
	hprof_x86_run(core, true);
	hprof_x86_unmask();
	return hprof_x86_overflowed(core);
}

/* Returns the overflows that the NMI stood for, 1 if it is late, and 0 if it is another's. */
static inline int hprof_x86_nmi(struct hprof_x86_core *core, __u64 now_ns, void *context)
{
	int served, rounds = 1, further;

	hprof_x86_forget_old_debts(core, now_ns);
	if (core->busy && hprof_x86_overflowed(core)) {
		core->owed--; /* below zero, if it has come before it is expected */
		return 1;
	}
	if (core->busy || !core->running)
		return hprof_x86_claim_late(core, now_ns);

	hprof_x86_run(core, false);
	served = hprof_x86_serve(core, core->running, now_ns, context);
	if (!served) {
		bool ours = hprof_x86_claim_late(core, now_ns);

		hprof_x86_run(core, true);
		return ours;
	}
	for (; hprof_x86_resume_and_look(core, rounds); rounds++) {
		hprof_x86_run(core, false);
		served += hprof_x86_serve(core, core->running, now_ns, context);
	}

	/* Intel raises one NMI for each unmasking. AMD raises one for each overflow, and slowly, */
	further = hprof_x86_is_intel(core) ? rounds - 1 : served - 1;
	if (further)
		hprof_x86_expect(core, further, now_ns);
	/* so that this one may have been another's, with ours still on its way. */
	if (!hprof_x86_is_intel(core))
		core->doubt_until_ns = now_ns + HPROF_AMD_LATENCY_NS;
	return served;
}

/* Freezes the counters, and serves their overflows. */
static inline void hprof_x86_begin(struct hprof_x86_core *core, __u64 now_ns)
{
	__u32 overflowed;
	int nmis = 0;

	hprof_x86_forget_old_debts(core, now_ns);
	core->busy = true;
	hprof_x86_fence();
	hprof_x86_run(core, false);
	overflowed = hprof_x86_overflowed(core);
	if (!overflowed)
		return;
	for (__u32 rest = overflowed; rest; rest &= rest - 1)
		nmis++;
	hprof_x86_expect(core, hprof_x86_is_intel(core) ? 1 : nmis, now_ns);
	hprof_x86_serve(core, overflowed, now_ns, NULL);
}

/* The counters run only once an NMI can serve them again. */
static inline void hprof_x86_end(struct hprof_x86_core *core)
{
	hprof_x86_fence();
	core->busy = false;
	hprof_x86_fence();
	if (core->owed < 0)
		core->owed = 0;
	hprof_x86_allow_nmi(core);
	hprof_x86_run(core, true);
}

/* Four bits for each fixed counter: count in the kernel, count in user code, any thread, NMI. */
static inline __u64 hprof_x86_fixed_control(const struct hprof_x86_core *core)
{
	__u64 control = 0;

	hprof_x86_for_each(slot, core->running & ~HPROF_X86_GENERAL_SLOTS) {
		__u64 select = core->slots[slot].select;
		__u64 modes =
			(select & HPROF_X86_KERNEL ? 1 : 0) | (select & HPROF_X86_USER ? 2 : 0);

		control |= (modes | 8) << 4 * (slot - HPROF_X86_FIXED);
	}
	return control;
}

static inline __u32 hprof_x86_control_msr(const struct hprof_x86_core *core, unsigned int slot)
{
	return slot < HPROF_X86_FIXED ? hprof_x86_select_msr(&core->pmu, slot)
				      : HPROF_INTEL_FIXED_CTR_CTRL;
}

/* What that register holds while the counters are frozen. */
static inline __u64 hprof_x86_control(const struct hprof_x86_core *core, unsigned int slot)
{
	if (slot >= HPROF_X86_FIXED)
		return hprof_x86_fixed_control(core);
	if (!(core->running & 1U << slot))
		return 0;
	return core->slots[slot].select | (core->pmu.global_msr ? HPROF_X86_ENABLE : 0);
}

static inline void hprof_x86_launch(struct hprof_x86_core *core, unsigned int slot)
{
	hprof_x86_load(core, slot);
	hprof_x86_fence();
	core->running |= 1U << slot;
	hprof_x86_write(hprof_x86_control_msr(core, slot), hprof_x86_control(core, slot));
}

static inline void hprof_x86_halt(struct hprof_x86_core *core, unsigned int slot)
{
	core->slots[slot].left -= hprof_x86_counted(core, slot);
	core->running &= ~(1U << slot);
	hprof_x86_write(hprof_x86_control_msr(core, slot), hprof_x86_control(core, slot));
	hprof_x86_acknowledge(core, 1U << slot);
}

/* Has another written to the control of this slot, which should be running? */
static inline bool hprof_x86_is_disturbed(const struct hprof_x86_core *core, unsigned int slot)
{
	return hprof_x86_read(hprof_x86_control_msr(core, slot)) !=
	       (hprof_x86_control(core, slot) | (slot < HPROF_X86_FIXED ? HPROF_X86_ENABLE : 0));
}

/* Any number of starts and stops go between this and hprof_x86_thaw(). */
static inline void hprof_x86_freeze(struct hprof_x86_core *core, __u64 now_ns)
{
	if (core->running && now_ns >= core->inspection_ns) {
		core->inspection_ns = now_ns + HPROF_X86_INSPECTION_NS;
		hprof_x86_for_each(slot, core->running)
			core->disturbances += hprof_x86_is_disturbed(core, slot);
	}
	if (core->taken)
		hprof_x86_begin(core, now_ns);
}

static inline void hprof_x86_thaw(struct hprof_x86_core *core)
{
	if (core->taken)
		hprof_x86_end(core);
}

static inline void hprof_x86_start(struct hprof_x86_core *core, unsigned int slot, __u64 select,
				   __u64 events, void *owner)
{
	core->slots[slot] = (struct hprof_x86_slot){ owner, select, events, 0 };
	core->active |= 1U << slot;
	if (core->taken)
		hprof_x86_launch(core, slot);
}

/* Returns the events that the period had left. One too short for the counter may be overdue. */
static inline __s64 hprof_x86_stop(struct hprof_x86_core *core, unsigned int slot)
{
	core->active &= ~(1U << slot);
	if (core->taken)
		hprof_x86_halt(core, slot);
	return core->slots[slot].left;
}

/* Serves the overflows whose NMI has not come yet. Worth calling if hprof_x86_overflowed(). */
static inline void hprof_x86_settle(struct hprof_x86_core *core, __u64 now_ns)
{
	hprof_x86_begin(core, now_ns);
	hprof_x86_end(core);
}

/* Returns the register that shows a use of the PMU beside @ours, which are slots, or 0. */
static inline __u32 hprof_x86_in_use(const struct hprof_x86_pmu *pmu, __u32 ours)
{
	__u64 fixed_modes = 0x3333333333333333;

	hprof_x86_for_each(fixed, ours >> HPROF_X86_FIXED)
		fixed_modes &= ~(0xfULL << 4 * fixed);
	hprof_x86_for_each(slot, pmu->present & ~ours & HPROF_X86_GENERAL_SLOTS)
		if (hprof_x86_read(hprof_x86_select_msr(pmu, slot)) & HPROF_X86_ENABLE)
			return hprof_x86_select_msr(pmu, slot);
	if (pmu->present >> HPROF_X86_FIXED &&
	    hprof_x86_read(HPROF_INTEL_FIXED_CTR_CTRL) & fixed_modes)
		return HPROF_INTEL_FIXED_CTR_CTRL;
	return pmu->trace_msr && hprof_x86_read(pmu->trace_msr) & 1 ? pmu->trace_msr : 0;
}

/* Some hypervisors let every register be written, and keep nothing. The PMU is not in use. */
static inline bool hprof_x86_holds_a_count(const struct hprof_x86_pmu *pmu)
{
	const __u64 pattern = 0x5a5a5a40;

	hprof_x86_write(pmu->count_msr, pattern);
	return hprof_x86_read(pmu->count_msr) == pattern;
}

/*
 * Takes the registers, in whatever state power-up left them, and resumes the active slots. Returns
 * as hprof_x86_in_use(), and writes nothing if they are.
 */
static inline __u32 hprof_x86_take(struct hprof_x86_core *core, __u64 now_ns)
{
	__u32 in_use = core->taken ? 0 : hprof_x86_in_use(&core->pmu, 0);

	if (core->taken || in_use)
		return in_use;
	if (core->pmu.global_msr)
		core->found_global = hprof_x86_read(core->pmu.global_msr);
	hprof_x86_begin(core, now_ns);
	hprof_x86_acknowledge(core, core->pmu.present);
	hprof_x86_unmask();
	core->taken = true;
	hprof_x86_for_each(slot, core->active)
		hprof_x86_launch(core, slot);
	hprof_x86_end(core);
	return 0;
}

/* Leaves the registers as they were found. The active slots keep their place in their periods. */
static inline void hprof_x86_give_back(struct hprof_x86_core *core, __u64 now_ns)
{
	if (!core->taken)
		return;
	hprof_x86_begin(core, now_ns);
	hprof_x86_for_each(slot, core->running)
		hprof_x86_halt(core, slot);
	hprof_x86_end(core);
	core->taken = false;
	if (core->pmu.global_msr)
		hprof_x86_write(core->pmu.global_msr, core->found_global);
}

#endif /* HPROF_X86_CORE_H */
