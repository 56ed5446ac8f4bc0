// SPDX-License-Identifier: GPL-2.0-only
/*
 * Gives a build of hprof.ko with HPROF_X86_MODEL the registers of the CPU named by `cpu`.
 *
 * The model's time passes in ticks. A tick is an NMI from the HPET, so it comes at any instruction,
 * and reaches the model only if hprof leaves it unclaimed. An overflow sends a self-NMI, which
 * arrives as the tick's returns. Time also passes when the driver reads a register outside an NMI.
 * The self-NMI of such an overflow is held back until the next write, and so comes late.
 *
 * `counted` reads the events of all counters, and `report` the model's verdict. Writing 1 to
 * `firmware` enables a counter of the last CPU, and to `reserved` reserves one as perf would.
 * Once written to, `deferred` reads how often a writer has been left the work of an NMI.
 */
#include <linux/module.h>

#ifdef CONFIG_X86_64
#include <linux/cpuhotplug.h>
#include <linux/io.h>
#include <linux/kprobes.h>
#include <linux/suspend.h>
#include <asm/apic.h>
#include <asm/hardirq.h>
#include <asm/nmi.h>

#include "../../x86/model.h"

#define TICK_CYCLES 100003
#define READ_CYCLES 1009

/* QEMU's PC. The kernel keeps the HPET's second timer for the RTC's alarms, on pin 8. */
#define HPET 0xfed00000
#define HPET_NOW 0xf0
#define HPET_CONFIG 0x120
#define HPET_COMPARATOR 0x128
#define HPET_PERIODIC_32 0x14c
#define HPET_TICK 50000 /* half a millisecond */
#define IO_APIC 0xfec00000
#define IO_APIC_DATA 0x10
#define IO_APIC_PIN_8 0x20

struct modelled {
	struct model model;
	bool advancing;		 /* outside an NMI */
	bool held;		 /* a self-NMI */
	unsigned int own_number; /* which of this CPU's NMIs the last self-NMI is */
	unsigned long ticks, raised, late, unclaimed, power_cuts;
};

static char *cpu = "";
module_param(cpu, charp, 0444);

static DEFINE_PER_CPU(struct modelled, cpus);
static void __iomem *hpet, *io_apic;
static enum cpuhp_state dead_state;
static u32 other_pin[2] = { APIC_DM_NMI, 0 }; /* to CPU 0 */

static void send_nmi(struct modelled *here)
{
	here->own_number = this_cpu_read(irq_stat.__nmi_count) + 1;
	here->raised++;
	apic->send_IPI_mask(cpumask_of(smp_processor_id()), NMI_VECTOR);
}

struct hprof_x86_leaf hprof_x86_cpuid(u32 leaf)
{
	return model_cpuid(&raw_cpu_ptr(&cpus)->model, leaf);
}
EXPORT_SYMBOL_GPL(hprof_x86_cpuid);

bool hprof_x86_has_msr(u32 msr)
{
	return model_register(&raw_cpu_ptr(&cpus)->model, msr).value;
}
EXPORT_SYMBOL_GPL(hprof_x86_has_msr);

static void advance(struct modelled *here)
{
	WRITE_ONCE(here->advancing, true);
	barrier();
	if (model_run(&here->model, READ_CYCLES, false))
		here->held = true;
	barrier();
	WRITE_ONCE(here->advancing, false);
}

u64 hprof_x86_read(u32 msr)
{
	struct modelled *here = raw_cpu_ptr(&cpus);

	/* An NMI reads only counts, and sees no overflow in a model that is half advanced. */
	if (READ_ONCE(here->advancing))
		return model_ones(here->model.cpu.width);
	if (in_nmi())
		here->held = false; /* it has merged with this one */
	else if (!READ_ONCE(here->held))
		advance(here);
	return model_read(&here->model, msr);
}
EXPORT_SYMBOL_GPL(hprof_x86_read);

void hprof_x86_write(u32 msr, u64 value)
{
	struct modelled *here = raw_cpu_ptr(&cpus);

	model_write(&here->model, msr, value);
	if (!in_nmi() && READ_ONCE(here->held)) {
		here->held = false;
		here->late++;
		send_nmi(here);
	}
}
EXPORT_SYMBOL_GPL(hprof_x86_write);

bool hprof_x86_is_masked(void)
{
	struct modelled *here = raw_cpu_ptr(&cpus);

	return !READ_ONCE(here->advancing) && here->model.masked;
}
EXPORT_SYMBOL_GPL(hprof_x86_is_masked);

void hprof_x86_unmask(void)
{
	raw_cpu_ptr(&cpus)->model.masked = false;
}
EXPORT_SYMBOL_GPL(hprof_x86_unmask);

static int unclaimed_nmi(unsigned int type, struct pt_regs *regs)
{
	struct modelled *here = this_cpu_ptr(&cpus);
	unsigned int other;

	if (here->own_number == this_cpu_read(irq_stat.__nmi_count)) {
		here->unclaimed++;
		return NMI_HANDLED;
	}
	for_each_online_cpu(other)
		if (other && !smp_processor_id())
			apic->send_IPI_mask(cpumask_of(other), NMI_VECTOR);
	if (here->advancing || here->held)
		return NMI_HANDLED;
	here->ticks++;
	model_check_armed(&here->model);
	if (model_run(&here->model, TICK_CYCLES, user_mode(regs)))
		send_nmi(here);
	return NMI_HANDLED;
}

static int cut_power(unsigned int number)
{
	struct modelled *there = per_cpu_ptr(&cpus, number);

	if (model_is_counting(&there->model))
		model_fault(&there->model, "a counter ran when its power was cut");
	model_power_up(&there->model);
	there->power_cuts++;
	return 0;
}

static int power_changes(struct notifier_block *block, unsigned long change, void *unused)
{
	unsigned int number;

	for_each_online_cpu(number)
		if (change == PM_SUSPEND_PREPARE)
			cut_power(number);
	return NOTIFY_OK;
}

static struct notifier_block after_hprof = { .notifier_call = power_changes, .priority = -1 };

static int get_counted(char *text, const struct kernel_param *parameter)
{
	unsigned int number;
	u64 counted = 0;

	for_each_possible_cpu(number)
		for (int i = 0; i < MODEL_COUNTERS; i++)
			counted += per_cpu(cpus, number).model.witness[i];
	return sprintf(text, "%llu\n", counted);
}

static int get_report(char *text, const struct kernel_param *parameter)
{
	unsigned int number;
	int used = 0;

	for_each_possible_cpu(number) {
		const struct modelled *there = per_cpu_ptr(&cpus, number);

		used += sysfs_emit_at(
			text, used,
			"{\"ticks\": %lu, \"raised\": %lu, \"late\": %lu, \"unclaimed\": %lu, \"power_cuts\": %lu, \"writes\": %llu, \"fault\": \"%s\"}\n",
			there->ticks, there->raised, there->late, there->unclaimed,
			there->power_cuts, there->model.writes, there->model.fault ?: "");
	}
	return used;
}

static int set_firmware(const char *text, const struct kernel_param *parameter)
{
	per_cpu(cpus, nr_cpu_ids - 1).model.select[1] = *text == '1' ? BIT(22) : 0;
	return 0;
}

/* QEMU's CPU is AMD's, so the kernel knows only these registers. */
static int set_reserved(const char *text, const struct kernel_param *parameter)
{
	if (*text == '1')
		return reserve_perfctr_nmi(MSR_K7_PERFCTR0 + 2) ? 0 : -EBUSY;
	release_perfctr_nmi(MSR_K7_PERFCTR0 + 2);
	return 0;
}

static unsigned long deferred;

static int count_deferred(struct kprobe *probe, struct pt_regs *regs)
{
	deferred++;
	return 0;
}

static struct kprobe deferred_probe = { .symbol_name = "hprof_sample_deferred",
					.pre_handler = count_deferred };

static int watch_deferred(const char *text, const struct kernel_param *parameter)
{
	return register_kprobe(&deferred_probe);
}

module_param_call(deferred, watch_deferred, param_get_ulong, &deferred, 0644);
module_param_call(counted, NULL, get_counted, NULL, 0444);
module_param_call(report, NULL, get_report, NULL, 0444);
module_param_call(firmware, set_firmware, NULL, NULL, 0200);
module_param_call(reserved, set_reserved, NULL, NULL, 0200);

static void swap_pin(void)
{
	local_irq_disable();
	for (int half = 1; half >= 0; half--) {
		u32 found;

		writel(IO_APIC_PIN_8 + half, io_apic);
		found = readl(io_apic + IO_APIC_DATA);
		writel(other_pin[half], io_apic + IO_APIC_DATA);
		other_pin[half] = found;
	}
	local_irq_enable();
}

static int __init x86_model_init(void)
{
	const struct model_cpu *chosen = model_cpus;
	unsigned int number;

	while (strcmp(chosen->name, cpu))
		if (++chosen == model_cpus + MODEL_CPUS)
			return -EINVAL;
	for_each_possible_cpu(number) {
		per_cpu(cpus, number).model.cpu = *chosen;
		model_power_up(&per_cpu(cpus, number).model);
	}
	hpet = ioremap(HPET, PAGE_SIZE);
	io_apic = ioremap(IO_APIC, PAGE_SIZE);
	dead_state = cpuhp_setup_state_nocalls(CPUHP_BP_PREPARE_DYN, "x86_model", NULL, cut_power);
	register_pm_notifier(&after_hprof);
	register_nmi_handler(NMI_UNKNOWN, unclaimed_nmi, 0, "x86_model");

	swap_pin();
	writel(HPET_PERIODIC_32, hpet + HPET_CONFIG);
	writel(readl(hpet + HPET_NOW) + 100 * HPET_TICK, hpet + HPET_COMPARATOR);
	writel(HPET_TICK, hpet + HPET_COMPARATOR);
	return 0;
}

static void __exit x86_model_exit(void)
{
	if (deferred_probe.addr)
		unregister_kprobe(&deferred_probe);
	writel(0, hpet + HPET_CONFIG);
	swap_pin();
	kick_all_cpus_sync();
	unregister_nmi_handler(NMI_UNKNOWN, "x86_model");
	unregister_pm_notifier(&after_hprof);
	cpuhp_remove_state_nocalls(dead_state);
	iounmap(io_apic);
	iounmap(hpet);
}

module_init(x86_model_init);
module_exit(x86_model_exit);
#endif

MODULE_DESCRIPTION("A model of x86 counter registers for hprof's tests");
MODULE_LICENSE("GPL");
