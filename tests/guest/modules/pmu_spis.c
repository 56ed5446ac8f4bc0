// SPDX-License-Identifier: GPL-2.0-only
/*
 * Turns QEMU's arm64 machine into one whose PMUs each raise a shared interrupt (SPI), as on many
 * small boards. The PMU's node lists one for each of `cpus` CPUs, the last CPU's first. The wire
 * is a timer on each CPU, which raises the SPI while the PMU asks for an interrupt.
 */
#include <linux/module.h>

#ifdef CONFIG_ARM64
#include <linux/cpuhotplug.h>
#include <linux/interrupt.h>
#include <linux/of.h>
#include <linux/of_irq.h>
#include <asm/sysreg.h>

#include "../../../kmod/compat/hrtimer.h"

#define MAX_CPUS 4
#define FIRST_SPI 200 /* no device of QEMU's has these */
#define LEVEL_HIGH 4
#define POLL_NS (500 * NSEC_PER_USEC)

static unsigned int cpus = 2;
module_param(cpus, uint, 0);

static __be32 lines[MAX_CPUS][3], owners[MAX_CPUS];
static struct property affinity = { .name = "interrupt-affinity", .value = owners };
static struct property interrupts = { .name = "interrupts", .value = lines, .next = &affinity };
static struct device_node *pmu;
static int irqs[MAX_CPUS];
static struct hrtimer wires[MAX_CPUS];
static int hotplug_state;

static enum hrtimer_restart poll(struct hrtimer *wire)
{
	if (read_sysreg(pmovsset_el0) & read_sysreg(pmintenset_el1))
		irq_set_irqchip_state(irqs[wire - wires], IRQCHIP_STATE_PENDING, true);
	hrtimer_forward_now(wire, POLL_NS);
	return HRTIMER_RESTART;
}

static int connect(unsigned int cpu)
{
	if (cpu < cpus)
		hrtimer_start(&wires[cpu], POLL_NS, HRTIMER_MODE_REL_PINNED);
	return 0;
}

static int disconnect(unsigned int cpu)
{
	if (cpu < cpus)
		hrtimer_cancel(&wires[cpu]);
	return 0;
}

static int __init pmu_spis_init(void)
{
	pmu = of_find_compatible_node(NULL, NULL, "arm,armv8-pmuv3");
	if (!pmu || cpus > min_t(u32, MAX_CPUS, nr_cpu_ids))
		return -ENODEV;

	/* A property hides later ones of its name. */
	interrupts.length = cpus * sizeof(lines[0]);
	affinity.length = cpus * sizeof(owners[0]);
	affinity.next = pmu->properties;
	pmu->properties = &interrupts;
	for (unsigned int cpu = 0; cpu < cpus; cpu++) {
		struct device_node *node = of_get_cpu_node(cpu, NULL);
		unsigned int index = cpus - 1 - cpu;

		owners[index] = cpu_to_be32(node->phandle);
		of_node_put(node);
		lines[index][1] = cpu_to_be32(FIRST_SPI + cpu);
		lines[index][2] = cpu_to_be32(LEVEL_HIGH);
		irqs[cpu] = of_irq_get(pmu, index);
		hrtimer_setup(&wires[cpu], poll, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED);
	}
	hotplug_state = cpuhp_setup_state(CPUHP_AP_ONLINE_DYN, "pmu_spis", connect, disconnect);
	WARN_ON(hotplug_state < 0);
	return 0;
}

static void __exit pmu_spis_exit(void)
{
	cpuhp_remove_state(hotplug_state);
	pmu->properties = affinity.next;
	of_node_put(pmu);
}

module_init(pmu_spis_init);
module_exit(pmu_spis_exit);
#endif

MODULE_DESCRIPTION("A shared interrupt for each CPU's PMU, for hprof's tests");
MODULE_LICENSE("GPL");
