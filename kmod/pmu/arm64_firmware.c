// SPDX-License-Identifier: GPL-2.0-only
/* Finds each CPU's overflow interrupt, in the device tree or in ACPI's MADT. */
#include <linux/acpi.h>
#include <linux/bitfield.h>
#include <linux/irq.h>
#include <linux/of.h>
#include <linux/platform_device.h>
#include <asm/sysreg.h>

#include "pmu/arm64.h"

#define DFR0_PMU_VERSION GENMASK(11, 8)
#define DFR0_NOT_ARCHITECTED 0xf

struct search {
	int __percpu *irqs;
	struct hprof_verdict *verdict;
};

int hprof_pmuv3_held_by_perf(struct hprof_verdict *verdict, const char *driver)
{
	snprintf(verdict->holder, sizeof(verdict->holder), "perf (%s)", driver);
	return hprof_unfit(
		verdict, -EBUSY,
		"perf's driver %s holds the PMU (to free it, boot with initcall_blacklist=armv8_pmu_driver_init%s)",
		driver, acpi_disabled ? "" : ",arm_pmu_acpi_init");
}

/* Cores have compatible strings of their own, such as "arm,cortex-a72-pmu". */
static bool is_core_pmu(const struct device_node *node)
{
	const char *name;

	if (of_device_is_compatible(node, "arm,armv8-pmuv3"))
		return true;
	return !of_property_read_string(node, "compatible", &name) &&
	       (strstarts(name, "arm,cortex-") || strstarts(name, "arm,neoverse-")) &&
	       strstr(name, "-pmu");
}

/* Negative for a CPU that the kernel does not use. Without the property, they come in order. */
static int cpu_of_interrupt(const struct device_node *pmu, int index)
{
	struct device_node *node;
	int cpu;

	if (!of_get_property(pmu, "interrupt-affinity", NULL))
		return index < nr_cpu_ids && cpu_possible(index) ? index : -ENODEV;
	node = of_parse_phandle(pmu, "interrupt-affinity", index);
	cpu = node ? of_cpu_node_to_id(node) : -ENODEV;
	of_node_put(node);
	return cpu;
}

/* A node has one private interrupt (PPI) for all its CPUs, or a shared one (SPI) for each. */
static int read_node(struct platform_device *device, struct search *search)
{
	int irq;

	for (int index = 0; (irq = platform_get_irq_optional(device, index)) > 0; index++) {
		int cpu;

		if (!irq_is_percpu_devid(irq)) {
			cpu = cpu_of_interrupt(device->dev.of_node, index);
			if (cpu >= 0)
				*per_cpu_ptr(search->irqs, cpu) = irq;
			continue;
		}
		for_each_possible_cpu(cpu) {
			int *known = per_cpu_ptr(search->irqs, cpu);

			if (*known && *known != irq)
				return hprof_unfit(
					search->verdict, -ENODEV,
					"each kind of core has a PMU interrupt of its own");
			*known = irq;
		}
	}
	return 0;
}

static int visit_device(struct device *device, void *data)
{
	struct search *search = data;
	int error;

	if (!device->of_node || !is_core_pmu(device->of_node))
		return 0;
	device_lock(device);
	if (device->driver)
		error = hprof_pmuv3_held_by_perf(search->verdict, device->driver->name);
	else
		error = read_node(to_platform_device(device), search);
	device_unlock(device);
	return error;
}

/*
 * The mapping is never undone, any more than a device tree's is. It has no count of its users, and
 * perf's driver may be one of them.
 */
static void read_madt(int __percpu *irqs)
{
#ifdef CONFIG_ACPI
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		const struct acpi_madt_generic_interrupt *gicc = acpi_cpu_get_madt_gicc(cpu);
		bool edge = gicc->flags & ACPI_MADT_PERFORMANCE_IRQ_MODE;

		if (gicc->performance_interrupt)
			*per_cpu_ptr(irqs, cpu) =
				acpi_register_gsi(NULL, gicc->performance_interrupt,
						  edge ? ACPI_EDGE_SENSITIVE : ACPI_LEVEL_SENSITIVE,
						  ACPI_ACTIVE_HIGH);
	}
#endif
}

int hprof_pmuv3_find_interrupts(int __percpu *irqs, struct hprof_verdict *verdict)
{
	u32 version = FIELD_GET(DFR0_PMU_VERSION, read_sysreg(id_aa64dfr0_el1));
	struct search search = { irqs, verdict };
	unsigned int cpu;
	int error = 0;

	if (!version || version == DFR0_NOT_ARCHITECTED)
		return hprof_unfit(verdict, -ENODEV, "this CPU has no PMUv3");
	if (acpi_disabled)
		error = bus_for_each_dev(&platform_bus_type, NULL, &search, visit_device);
	else
		read_madt(irqs);
	if (error)
		return error;
	for_each_possible_cpu(cpu) {
		if (*per_cpu_ptr(irqs, cpu) <= 0)
			return hprof_unfit(verdict, -ENODEV,
					   "%s gives the PMU of CPU %u no interrupt",
					   acpi_disabled ? "the device tree" : "ACPI's MADT", cpu);
	}
	return 0;
}
