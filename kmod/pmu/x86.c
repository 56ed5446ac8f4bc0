// SPDX-License-Identifier: GPL-2.0-only
/* The native backend of x86-64: the kernel's side of the driver in include/hprof/x86_core.h. */
#define pr_fmt(format) "hprof: " format

#include <linux/cpu.h>
#include <linux/cpuhotplug.h>
#include <linux/delay.h>
#include <linux/reboot.h>
#include <linux/suspend.h>
#include <asm/nmi.h>

#include <hprof/x86_core.h>
#include <hprof/x86_events.h>

#include "pmu/x86.h"
#include "sample.h"

#define SELF_TEST_PERIOD 100000

/* A second NMI shows that the first was acknowledged and unmasked. */
struct self_test {
	u32 once, twice; /* a bit for each slot */
	bool passed;
};

static struct hprof_x86_pmu pmu; /* of every CPU */
static DEFINE_PER_CPU(struct hprof_x86_core, cores);
static DEFINE_PER_CPU(struct self_test, self_tests);
static enum cpuhp_state hotplug_state;
static bool asleep; /* or about to be: no CPU is taken */

static noinline u64 self_test_overflowed(struct hprof_x86_slot *slot, u64 late, bool in_nmi)
{
	struct self_test *test = this_cpu_ptr(&self_tests);
	u32 bit = in_nmi ? BIT(slot - this_cpu_ptr(&cores)->slots) : 0;

	test->twice |= test->once & bit;
	test->once |= bit;
	WRITE_ONCE(test->passed, test->twice == pmu.usable);
	return late + (test->twice & bit ? HPROF_X86_LONGEST_LOAD : SELF_TEST_PERIOD);
}

static u64 hprof_x86_period_ended(struct hprof_x86_slot *slot, u64 late, u64 now_ns, void *regs)
{
	if (unlikely(!slot->owner))
		return self_test_overflowed(slot, late, regs);
	return hprof_sample_overflow(slot->owner, late, now_ns, regs);
}

/*
 * NMI context: no locks, allocation or logging. More than NMI_HANDLED would have the kernel swallow
 * every unknown NMI that follows at the same address.
 */
static int pmu_nmi(unsigned int type, struct pt_regs *regs)
{
	if (hprof_x86_nmi(this_cpu_ptr(&cores), ktime_get_mono_fast_ns(), regs))
		return NMI_HANDLED;
	return NMI_DONE;
}

static void slot_settle(struct hprof_counter *counter)
{
	struct hprof_x86_core *core = this_cpu_ptr(&cores);

	if (unlikely(hprof_x86_has_overflowed(core, counter->slot)))
		hprof_x86_settle(core, ktime_get_mono_fast_ns());
}

static void slots_freeze(u64 now_ns)
{
	hprof_x86_freeze(this_cpu_ptr(&cores), now_ns);
}

static void slots_thaw(void)
{
	hprof_x86_thaw(this_cpu_ptr(&cores));
}

static void slot_load(struct hprof_counter *counter, s64 left, u64 now_ns)
{
	const struct hprof_x86_event *encoded = counter->driver;

	hprof_x86_start(this_cpu_ptr(&cores), counter->slot, encoded->select, left, counter);
}

static s64 slot_unload(struct hprof_counter *counter, u64 now_ns)
{
	return hprof_x86_stop(this_cpu_ptr(&cores), counter->slot);
}

static int find_slots(struct hprof_config *config, u32 index, u32 *slots)
{
	struct hprof_x86_event encoded;
	const char *why_not = hprof_x86_encode(&pmu, &config->events[index], &encoded);

	if (why_not)
		return hprof_refuse(config, -EOPNOTSUPP, index,
				    "%s: load the module with backend=shared", why_not);
	*slots = encoded.slots;
	return 0;
}

static int slot_open(struct hprof_counter *counter, struct hprof_config *config)
{
	return hprof_x86_encode(&pmu, &config->events[counter->event], counter->driver)
		       ? -EOPNOTSUPP
		       : 0;
}

static u32 count_disturbances(unsigned int cpu)
{
	return READ_ONCE(per_cpu_ptr(&cores, cpu)->disturbances);
}

/* Runs @step on each online CPU in turn, until one fails. */
static int on_cpus(int (*step)(void *verdict), struct hprof_verdict *verdict)
{
	unsigned int cpu;
	int error = 0;

	cpus_read_lock();
	for_each_online_cpu(cpu) {
		error = smp_call_on_cpu(cpu, step, verdict, false);
		if (error)
			break;
	}
	cpus_read_unlock();
	return error;
}

/* This and the next three run in a thread that is bound to its CPU. */
static int check_alike(struct hprof_verdict *verdict)
{
	struct hprof_x86_pmu own;

	if (hprof_x86_detect(&own) || memcmp(&own, &pmu, sizeof(pmu)))
		return hprof_unfit(
			verdict, -ENODEV,
			"the counters of CPU %u differ from the others': use backend=shared",
			smp_processor_id());
	return 0;
}

static int check_free(void *verdict)
{
	int error = check_alike(verdict);
	u32 msr;

	if (error)
		return error;
	local_irq_disable();
	msr = hprof_x86_in_use(&pmu, this_cpu_ptr(&cores)->running);
	local_irq_enable();
	return msr ? hprof_x86_name_user(verdict, smp_processor_id(), msr) : 0;
}

static int take(void *verdict)
{
	struct hprof_x86_core *core = this_cpu_ptr(&cores);
	int error = check_alike(verdict);
	u32 msr;

	if (error)
		return error;
	local_irq_disable();
	core->pmu = pmu;
	msr = READ_ONCE(asleep) ? 0 : hprof_x86_take(core, ktime_get_ns());
	local_irq_enable();
	return msr ? hprof_x86_name_user(verdict, smp_processor_id(), msr) : 0;
}

static int give_back(void *unused)
{
	local_irq_disable();
	hprof_x86_give_back(this_cpu_ptr(&cores), ktime_get_ns());
	local_irq_enable();
	return 0;
}

static int check_and_take(void *verdict)
{
	return check_free(verdict) ?: take(verdict);
}

/* Firmware and tools that write MSRs ask for no reservation, so every session looks for them. */
static int slots_check(struct hprof_session *session, struct hprof_config *config,
		       unsigned long events)
{
	struct hprof_verdict verdict;
	int error = on_cpus(check_and_take, &verdict);

	if (error)
		return hprof_refuse(config, error == -EBUSY ? error : -EOPNOTSUPP, HPROF_NO_EVENT,
				    "%s", verdict.why_not);
	return 0;
}

static const struct hprof_counter_ops slot_ops = {
	.driver_size = sizeof(struct hprof_x86_event),
	.check = slots_check,
	.find_slots = find_slots,
	.open = slot_open,
	.disturbances = count_disturbances,
	.load = slot_load,
	.unload = slot_unload,
	.freeze = slots_freeze,
	.thaw = slots_thaw,
	.settle = slot_settle,
};

/* A CPU whose counters cannot be had still comes online, or wakes up. */
static int take_or_warn(void *unused)
{
	struct hprof_verdict verdict;

	if (take(&verdict)) {
		this_cpu_inc(cores.disturbances);
		pr_warn("CPU %u is not sampled, because %s\n", smp_processor_id(), verdict.why_not);
	}
	return 0;
}

static int cpu_came_online(unsigned int cpu)
{
	return take_or_warn(NULL);
}

static int cpu_goes_offline(unsigned int cpu)
{
	return give_back(NULL);
}

/* Sleep cuts the counters' power, and the boot CPU never goes offline for it. */
static int power_changes(struct notifier_block *block, unsigned long change, void *unused)
{
	bool awake = change == PM_POST_SUSPEND || change == PM_POST_HIBERNATION ||
		     change == PM_POST_RESTORE;

	WRITE_ONCE(asleep, !awake);
	on_cpus(awake ? take_or_warn : give_back, NULL);
	return NOTIFY_OK;
}

/* After kexec, a counter that still ran would send NMIs to a kernel that expects none. */
static int rebooting(struct notifier_block *block, unsigned long kind, void *unused)
{
	WRITE_ONCE(asleep, true);
	on_cpus(give_back, NULL);
	return NOTIFY_OK;
}

static struct notifier_block power_notifier = { .notifier_call = power_changes };
static struct notifier_block reboot_notifier = { .notifier_call = rebooting };

/* Every counter runs until it has raised two NMIs. */
static int test_cpu(void *verdict)
{
	struct hprof_x86_core *core = this_cpu_ptr(&cores);
	struct self_test *test = this_cpu_ptr(&self_tests);
	u64 select = HPROF_X86_USER | HPROF_X86_KERNEL | HPROF_X86_INTERRUPT;
	int error = take(verdict);

	if (error)
		return error;
	if (!hprof_x86_holds_a_count(&pmu))
		return hprof_unfit(
			verdict, -ENODEV,
			"the counters keep no value (a virtual machine may hide them): use backend=timer");
	/* Instructions, unlike cycles, go on any counter of any AMD core. */
	select |= pmu.design & HPROF_X86_INTEL ? HPROF_INTEL_CYCLES : HPROF_AMD_INSTRUCTIONS;

	local_irq_disable();
	hprof_x86_freeze(core, ktime_get_ns());
	hprof_x86_for_each(slot, pmu.usable)
		hprof_x86_start(core, slot, select, SELF_TEST_PERIOD, NULL);
	hprof_x86_thaw(core);
	local_irq_enable();

	hprof_await_overflow(&test->passed);

	local_irq_disable();
	hprof_x86_freeze(core, ktime_get_ns());
	hprof_x86_for_each(slot, pmu.usable)
		hprof_x86_stop(core, slot);
	hprof_x86_thaw(core);
	local_irq_enable();
	if (!test->passed)
		return hprof_unfit(verdict, -ENODEV,
				   "the counter in MSR %#x of CPU %u raises %s: use backend=shared",
				   hprof_x86_count_msr(&pmu, __ffs(pmu.usable & ~test->twice)),
				   smp_processor_id(), test->once ? "too few NMIs" : "no NMI");
	return 0;
}

static void await_late_nmis(void)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		const struct hprof_x86_core *core = per_cpu_ptr(&cores, cpu);

		while (READ_ONCE(core->owed) > 0 && ktime_get_ns() < READ_ONCE(core->owed_until_ns))
			fsleep(USEC_PER_MSEC);
	}
}

static void release_pmu(void)
{
	await_late_nmis();
	unregister_nmi_handler(NMI_LOCAL, "hprof");
	hprof_x86_unreserve(&pmu);
}

static void native_remove(void)
{
	unregister_reboot_notifier(&reboot_notifier);
	unregister_pm_notifier(&power_notifier);
	cpuhp_remove_state(hotplug_state);
	release_pmu();
}

static int native_probe(struct hprof_verdict *verdict)
{
	const char *why_not;
	int result;

	preempt_disable();
	why_not = hprof_x86_detect(&pmu);
	preempt_enable();
	if (!why_not && !boot_cpu_has(X86_FEATURE_APIC))
		why_not = "the local APIC is off";
	if (why_not)
		return hprof_unfit(verdict, -ENODEV, "%s: use backend=auto", why_not);

	result = hprof_x86_reserve(&pmu, verdict);
	if (result)
		return result;
	/* No register is written before those of every CPU are known to be free. */
	result = on_cpus(check_free, verdict);
	if (result)
		goto unreserve;
	/* First, so that LVTPC is still as the interrupt left it. */
	result = register_nmi_handler(NMI_LOCAL, pmu_nmi, NMI_FLAG_FIRST, "hprof");
	if (result) {
		hprof_unfit(verdict, result, "it cannot handle NMIs");
		goto unreserve;
	}
	result = cpuhp_setup_state(CPUHP_AP_ONLINE_DYN, "hprof/pmu:online", cpu_came_online,
				   cpu_goes_offline);
	if (result < 0) {
		release_pmu();
		return hprof_unfit(verdict, result, "it cannot follow CPU hotplug");
	}
	hotplug_state = result;
	register_pm_notifier(&power_notifier);
	register_reboot_notifier(&reboot_notifier);

	result = on_cpus(test_cpu, verdict);
	if (result)
		native_remove();
	else
		strscpy(verdict->holder, "hprof", sizeof(verdict->holder));
	return result;

unreserve:
	hprof_x86_unreserve(&pmu);
	return result;
}

const struct hprof_backend hprof_native_backend = {
	.name = "native",
	.merit = "owns the PMU, which was free and passed its self-test",
	.only_by_name = "its x86 driver has not run on silicon, and needs backend=native",
	.probe = native_probe,
	.remove = native_remove,
	.hardware = &slot_ops,
};
