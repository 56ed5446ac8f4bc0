// SPDX-License-Identifier: GPL-2.0-only
/*
 * The native backend of arm64: it owns the PMUv3 registers and their interrupt.
 *
 * A counter holds minus the events that are left, and never stops for a sample. Re-arming subtracts
 * from it, so what it counted in the meantime is kept.
 */
#define pr_fmt(format) "hprof: " format

#include <linux/bitfield.h>
#include <linux/cpu.h>
#include <linux/cpu_pm.h>
#include <linux/cpuhotplug.h>
#include <asm/cputype.h>
#include <asm/irq_regs.h>
#include <asm/sysreg.h>

#include "pmu/arm64.h"
#include "pmu/backend.h"
#include "sample.h"

#define PMCR_ENABLE BIT(0)
#define PMCR_LONG_CYCLES BIT(6)
#define PMCR_COUNTERS GENMASK(15, 11)

#define CYCLE_SLOT 31
#define LONGEST_LOAD S32_MAX /* the event counters overflow at 32 bits, and cycles at 64 */
#define MAX_DRAIN_ROUNDS 4
#define SELF_TEST_PERIOD 100000

struct slot {
	struct hprof_counter *counter;
	u32 number;
	u32 type;    /* the event's number and its filter */
	u64 beyond;  /* events of the period that did not fit in the register */
	s64 resting; /* events that are left, while the CPU is powered down */
};

struct core_pmu {
	u32 active; /* a bit for each slot that runs */
	bool testing, test_passed;
	struct slot *slots[HPROF_SLOTS];
};

/* Events are checked and given their counters on any CPU, so all must be of one design. */
struct design {
	u32 core, counters;
	u64 events[2];
};

static DEFINE_PER_CPU(struct core_pmu, pmus);
static struct design design;
static enum cpuhp_state hotplug_state;

/* Interrupts are off in everything that touches a register. */
static __always_inline void select_slot(u32 number)
{
	write_sysreg(number, pmselr_el0);
	isb();
}

/* Events since the register overflowed, or minus those until it does. */
static __always_inline s64 read_slot(u32 number, bool overflowed)
{
	u32 value;

	if (likely(number == CYCLE_SLOT))
		return read_sysreg(pmccntr_el0);
	select_slot(number);
	value = read_sysreg(pmxevcntr_el0);
	return overflowed ? (s64)value : (s32)value;
}

/* The slot was the last to be read. Read and write are adjacent, so that few events fall between.
 */
static __always_inline void wind_back(u32 number, u64 events)
{
	s64 value;

	if (likely(number == CYCLE_SLOT)) {
		value = read_sysreg(pmccntr_el0) - events;
		write_sysreg(value, pmccntr_el0);
	} else {
		value = (u32)read_sysreg(pmxevcntr_el0) - events;
		write_sysreg((u32)value, pmxevcntr_el0);
	}
	/* The next overflow has passed already, and the hardware will not see it. */
	if (unlikely(value >= 0))
		write_sysreg(BIT(number), pmovsset_el0);
}

/* Returns the part of @events that the register takes. @late have been counted already. */
static __always_inline u64 split_load(struct slot *slot, u64 events, u64 late)
{
	u64 load = slot->number == CYCLE_SLOT ? events : min(events, late + LONGEST_LOAD);

	slot->beyond = events - load;
	return load;
}

static noinline void serve(struct slot *slot, struct pt_regs *regs)
{
	u64 late = read_slot(slot->number, true);
	u64 events = slot->beyond;

	if (likely(late >= events))
		events += hprof_sample_overflow(slot->counter, late - events,
						ktime_get_mono_fast_ns(), regs);
	wind_back(slot->number, split_load(slot, events, late));
}

/*
 * One interrupt stands for any number of overflows, none included. What is still pending after the
 * last round keeps the line raised, and so comes back once others have had their turn.
 */
static noinline void drain(struct core_pmu *pmu, u32 pending)
{
	int rounds = MAX_DRAIN_ROUNDS;

	do {
		write_sysreg(pending, pmovsclr_el0);
		do {
			serve(pmu->slots[__ffs(pending)], get_irq_regs());
			pending &= pending - 1;
		} while (pending);
		isb();
		pending = read_sysreg(pmovsset_el0) & pmu->active;
	} while (unlikely(pending) && --rounds);
	/* Where the firmware has made the interrupt edge-triggered, that takes a new edge. */
	if (unlikely(pending)) {
		write_sysreg(pending, pmintenclr_el1);
		isb();
		write_sysreg(pending, pmintenset_el1);
	}
}

/* A round of drain() for the cycle counter alone, which is the usual one. */
static __always_inline void serve_cycles(struct slot *slot)
{
	u64 now_ns = ktime_get_mono_fast_ns(), late, events;

	write_sysreg(BIT(CYCLE_SLOT), pmovsclr_el0);
	late = read_slot(CYCLE_SLOT, true);
	events = hprof_sample_overflow(slot->counter, late, now_ns, get_irq_regs());
	wind_back(CYCLE_SLOT, events);
	isb();
}

static void halt_slots(u32 slots)
{
	write_sysreg(slots, pmcntenclr_el0);
	write_sysreg(slots, pmintenclr_el1);
	isb();
}

static irqreturn_t pmu_interrupt(int irq, void *data)
{
	struct core_pmu *pmu = data;
	u32 pending = read_sysreg(pmovsset_el0) & pmu->active;

	if (likely(pending == BIT(CYCLE_SLOT))) {
		serve_cycles(pmu->slots[CYCLE_SLOT]);
		pending = read_sysreg(pmovsset_el0) & pmu->active;
		if (likely(!pending))
			return IRQ_HANDLED;
	}
	if (pending) {
		drain(pmu, pending);
		return IRQ_HANDLED;
	}
	if (pmu->testing && read_sysreg(pmovsset_el0) & BIT(CYCLE_SLOT)) {
		halt_slots(BIT(CYCLE_SLOT));
		WRITE_ONCE(pmu->test_passed, true);
		return IRQ_HANDLED;
	}
	/* The context switch may have settled the overflow that raised it. */
	return pmu->active ? IRQ_HANDLED : IRQ_NONE;
}

static void slot_settle(struct hprof_counter *counter)
{
	u32 bit = BIT(counter->slot);

	if (unlikely(read_sysreg(pmovsset_el0) & bit)) {
		write_sysreg(bit, pmovsclr_el0);
		serve(counter->driver, NULL);
	}
}

static void launch(u32 number, u32 type, s64 left)
{
	if (number == CYCLE_SLOT) {
		write_sysreg(type & ~0xffffU, pmccfiltr_el0);
		write_sysreg(-left, pmccntr_el0);
	} else {
		select_slot(number);
		write_sysreg(type, pmxevtyper_el0);
		write_sysreg((u32)-left, pmxevcntr_el0);
	}
	if (left > 0)
		write_sysreg(BIT(number), pmovsclr_el0);
	else
		write_sysreg(BIT(number), pmovsset_el0);
	write_sysreg(BIT(number), pmintenset_el1);
	write_sysreg(BIT(number), pmcntenset_el0);
	isb();
}

/* Returns the events that the register had left. */
static s64 halt(u32 number)
{
	bool overflowed;

	halt_slots(BIT(number));
	overflowed = read_sysreg(pmovsset_el0) & BIT(number);
	write_sysreg(BIT(number), pmovsclr_el0);
	return -read_slot(number, overflowed);
}

static void slot_load(struct hprof_counter *counter, s64 left, u64 now_ns)
{
	struct core_pmu *pmu = this_cpu_ptr(&pmus);
	struct slot *slot = counter->driver;

	slot->number = counter->slot;
	pmu->slots[slot->number] = slot;
	pmu->active |= BIT(slot->number);
	launch(slot->number, slot->type, split_load(slot, left, 0));
}

static s64 slot_unload(struct hprof_counter *counter, u64 now_ns)
{
	struct slot *slot = counter->driver;

	this_cpu_ptr(&pmus)->active &= ~BIT(slot->number);
	return halt(slot->number) + slot->beyond;
}

static int find_slots(struct hprof_config *config, u32 index, u32 *slots)
{
	int number = hprof_pmuv3_event_number(&config->events[index]);

	*slots = BIT(FIELD_GET(PMCR_COUNTERS, read_sysreg(pmcr_el0))) - 1;
	if (number == PMUV3_CPU_CYCLES)
		*slots |= BIT(CYCLE_SLOT);
	if (number < 0 || !*slots)
		return hprof_refuse(config, -EOPNOTSUPP, index, "this CPU cannot count that event");
	return 0;
}

static int slot_open(struct hprof_counter *counter, struct hprof_config *config)
{
	const struct hprof_event *event = &config->events[counter->event];
	struct slot *slot = counter->driver;

	slot->counter = counter;
	slot->type = hprof_pmuv3_event_number(event) | hprof_pmuv3_filter(event);
	return 0;
}

static const struct hprof_counter_ops slot_ops = {
	.driver_size = sizeof(struct slot),
	.find_slots = find_slots,
	.open = slot_open,
	.load = slot_load,
	.unload = slot_unload,
	.settle = slot_settle,
};

/* After power-up the registers are unknown. Userspace gets no access to them. */
static void reset_pmu(u32 control)
{
	halt_slots(~0U);
	write_sysreg(~0U, pmovsclr_el0);
	write_sysreg(0, pmuserenr_el0);
	write_sysreg(control, pmcr_el0);
	isb();
}

/* A deep idle state cuts the PMU's power. */
static int power_changes(struct notifier_block *block, unsigned long change, void *unused)
{
	struct core_pmu *pmu = this_cpu_ptr(&pmus);
	unsigned long active = pmu->active;
	unsigned int number;

	if (change == CPU_PM_ENTER) {
		for_each_set_bit(number, &active, HPROF_SLOTS)
			pmu->slots[number]->resting = halt(number);
	} else if (change == CPU_PM_EXIT || change == CPU_PM_ENTER_FAILED) {
		reset_pmu(PMCR_ENABLE | PMCR_LONG_CYCLES);
		for_each_set_bit(number, &active, HPROF_SLOTS)
			launch(number, pmu->slots[number]->type, pmu->slots[number]->resting);
	}
	return NOTIFY_OK;
}

static struct notifier_block power_notifier = { .notifier_call = power_changes };

static struct design read_design(void)
{
	return (struct design){
		.core = read_cpuid_id() & MIDR_CPU_MODEL_MASK,
		.counters = FIELD_GET(PMCR_COUNTERS, read_sysreg(pmcr_el0)),
		.events = { read_sysreg(pmceid0_el0), read_sysreg(pmceid1_el0) },
	};
}

/* A CPU that fails here stays offline, or else the module does not take the PMU. */
static int take_cpu(unsigned int cpu)
{
	struct design own = read_design();

	if (memcmp(&own, &design, sizeof(own))) {
		if (hotplug_state)
			pr_err("CPU %u has another kind of PMU: load the module with backend=shared to use it\n",
			       cpu);
		return -EXDEV;
	}
	reset_pmu(PMCR_ENABLE | PMCR_LONG_CYCLES);
	return hprof_pmuv3_enable_interrupt(cpu);
}

static int give_back_cpu(unsigned int cpu)
{
	hprof_pmuv3_disable_interrupt(cpu);
	reset_pmu(PMCR_LONG_CYCLES);
	return 0;
}

static int test_cpu(void *unused)
{
	static const struct hprof_event everywhere;
	struct core_pmu *pmu;

	local_irq_disable();
	pmu = this_cpu_ptr(&pmus);
	pmu->testing = true;
	launch(CYCLE_SLOT, hprof_pmuv3_filter(&everywhere), SELF_TEST_PERIOD);
	local_irq_enable();

	hprof_await_overflow(&pmu->test_passed);

	local_irq_disable();
	halt(CYCLE_SLOT);
	pmu->testing = false;
	local_irq_enable();
	return pmu->test_passed ? 0 : -ETIMEDOUT;
}

static int self_test(struct hprof_verdict *verdict)
{
	unsigned int cpu;
	int error = 0;

	cpus_read_lock();
	for_each_online_cpu(cpu) {
		if (smp_call_on_cpu(cpu, test_cpu, NULL, false)) {
			error = hprof_unfit(verdict, -ENODEV,
					    "the PMU of CPU %u raises no interrupt", cpu);
			break;
		}
	}
	cpus_read_unlock();
	return error;
}

static void native_remove(void)
{
	cpu_pm_unregister_notifier(&power_notifier);
	cpuhp_remove_state(hotplug_state);
	hprof_pmuv3_free_interrupts();
}

static int native_probe(struct hprof_verdict *verdict)
{
	int result;

	/* No register is touched before the interrupt is ours, which only one driver can say. */
	result = hprof_pmuv3_request_interrupts(pmu_interrupt, &pmus, verdict);
	if (result)
		return result;
	preempt_disable();
	design = read_design();
	preempt_enable();
	result =
		cpuhp_setup_state(CPUHP_AP_ONLINE_DYN, "hprof/pmu:online", take_cpu, give_back_cpu);
	if (result < 0) {
		hprof_pmuv3_free_interrupts();
		if (result == -EXDEV)
			return hprof_unfit(
				verdict, -ENODEV,
				"the cores have PMUs of several kinds: use backend=shared");
		return hprof_unfit(verdict, result, "it cannot follow CPU hotplug");
	}
	hotplug_state = result;
	cpu_pm_register_notifier(&power_notifier);

	result = self_test(verdict);
	if (result)
		native_remove();
	else
		strscpy(verdict->holder, "hprof", sizeof(verdict->holder));
	return result;
}

const struct hprof_backend hprof_native_backend = {
	.name = "native",
	.merit = "owns the PMU, which was free and passed its self-test",
	.probe = native_probe,
	.remove = native_remove,
	.hardware = &slot_ops,
};
