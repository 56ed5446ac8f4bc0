// SPDX-License-Identifier: GPL-2.0-only
/* Finds the PMU that the device tree describes, and who holds it. */
#include <linux/bitfield.h>
#include <linux/irq.h>
#include <linux/of.h>
#include <linux/platform_device.h>
#include <asm/sysreg.h>

#include "pmu/arm64.h"

#define DFR0_PMU_VERSION GENMASK(11, 8)
#define DFR0_NOT_ARCHITECTED 0xf

/* Cores have compatible strings of their own, such as "arm,cortex-a72-pmu". */
static int is_core_pmu(struct device *device, const void *unused)
{
	const char *name;

	if (of_device_is_compatible(device->of_node, "arm,armv8-pmuv3") ||
	    !strcmp(to_platform_device(device)->name, "armv8-pmu"))
		return true;
	return device->of_node && !of_property_read_string(device->of_node, "compatible", &name) &&
	       (strstarts(name, "arm,cortex-") || strstarts(name, "arm,neoverse-")) &&
	       strstr(name, "-pmu");
}

int hprof_pmuv3_find_interrupt(struct hprof_verdict *verdict)
{
	u32 version = FIELD_GET(DFR0_PMU_VERSION, read_sysreg(id_aa64dfr0_el1));
	struct device *device;
	int irq;

	if (!version || version == DFR0_NOT_ARCHITECTED)
		return hprof_unfit(verdict, -ENODEV, "this CPU has no PMUv3");
	device = bus_find_device(&platform_bus_type, NULL, NULL, is_core_pmu);
	if (!device)
		return hprof_unfit(verdict, -ENODEV, "no device tree describes the PMU");

	device_lock(device);
	if (device->driver) {
		snprintf(verdict->holder, sizeof(verdict->holder), "perf (%s)",
			 device->driver->name);
		irq = hprof_unfit(
			verdict, -EBUSY,
			"perf's driver %s holds the PMU (to free it, boot with initcall_blacklist=armv8_pmu_driver_init)",
			device->driver->name);
	} else {
		irq = platform_get_irq_optional(to_platform_device(device), 0);
		if (irq < 0 || !irq_is_percpu_devid(irq))
			irq = hprof_unfit(verdict, -ENODEV, "the PMU has no per-CPU interrupt");
	}
	device_unlock(device);
	put_device(device);
	return irq;
}
