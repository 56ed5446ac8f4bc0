// SPDX-License-Identifier: GPL-2.0-only
/*
 * Holds the PMU's overflow interrupt. That is one private interrupt (PPI) with the same number on
 * every CPU, or a shared one (SPI) for each CPU, which has to be routed to it and kept there.
 */
#include <linux/irq.h>
#include <linux/irqdesc.h>

#include "compat/irq.h"
#include "pmu/arm64.h"

#define PERF_ACTION "arm-pmu"
#define SHARED_FLAGS (IRQF_PERCPU | IRQF_NOBALANCING | IRQF_NO_THREAD)

static DEFINE_PER_CPU(int, irqs);
static void __percpu *handler_data;
static struct cpumask requesters; /* the CPUs for which an interrupt was requested */

static int explain_refusal(int irq, int error, struct hprof_verdict *verdict)
{
	struct irq_desc *descriptor = irq_data_to_desc(irq_get_irq_data(irq));
	char name[HPROF_NAME_SIZE] = "";

	raw_spin_lock_irq(&descriptor->lock);
	if (descriptor->action)
		strscpy(name, descriptor->action->name ?: "unnamed", sizeof(name));
	raw_spin_unlock_irq(&descriptor->lock);

	if (!name[0])
		return hprof_unfit(verdict, error, "the PMU's interrupt %d cannot be had (%pe)",
				   irq, ERR_PTR(error));
	/* With ACPI, perf's driver has no device by which to be known. */
	if (!strcmp(name, PERF_ACTION))
		return hprof_pmuv3_held_by_perf(verdict, name);
	snprintf(verdict->holder, sizeof(verdict->holder), "%s, the driver of interrupt %d", name,
		 irq);
	return hprof_unfit(
		verdict, -EBUSY,
		"another driver holds the PMU's interrupt (%s, on line %d of /proc/interrupts: unload it)",
		name, irq);
}

static bool is_requested_ppi(int irq)
{
	unsigned int cpu;

	for_each_cpu(cpu, &requesters) {
		if (per_cpu(irqs, cpu) == irq)
			return irq_is_percpu_devid(irq);
	}
	return false;
}

static int request(int irq, unsigned int cpu, irq_handler_t handler)
{
	if (irq_has_action(irq))
		return -EBUSY;
	if (irq_is_percpu_devid(irq))
		return request_percpu_irq(irq, handler, "hprof", handler_data);
	irq_set_status_flags(irq, IRQ_NOAUTOEN);
	return request_irq(irq, handler, SHARED_FLAGS, "hprof", per_cpu_ptr(handler_data, cpu));
}

int hprof_pmuv3_request_interrupts(irq_handler_t handler, void __percpu *data,
				   struct hprof_verdict *verdict)
{
	int error = hprof_pmuv3_find_interrupts(&irqs, verdict);
	unsigned int cpu;

	if (error)
		return error;
	handler_data = data;
	for_each_possible_cpu(cpu) {
		int irq = per_cpu(irqs, cpu);

		if (is_requested_ppi(irq))
			continue;
		error = request(irq, cpu, handler);
		if (error) {
			hprof_pmuv3_free_interrupts();
			return explain_refusal(irq, error, verdict);
		}
		cpumask_set_cpu(cpu, &requesters);
	}
	return 0;
}

void hprof_pmuv3_free_interrupts(void)
{
	unsigned int cpu;

	for_each_cpu(cpu, &requesters) {
		int irq = per_cpu(irqs, cpu);

		if (irq_is_percpu_devid(irq))
			free_percpu_irq(irq, handler_data);
		else
			free_irq(irq, per_cpu_ptr(handler_data, cpu));
	}
	cpumask_clear(&requesters);
}

int hprof_pmuv3_enable_interrupt(unsigned int cpu)
{
	int irq = per_cpu(irqs, cpu), error;

	if (irq_is_percpu_devid(irq)) {
		enable_percpu_irq(irq, IRQ_TYPE_NONE);
		return 0;
	}
	error = irq_force_affinity(irq, cpumask_of(cpu));
	if (!error)
		enable_irq(irq);
	return error;
}

void hprof_pmuv3_disable_interrupt(unsigned int cpu)
{
	int irq = per_cpu(irqs, cpu);

	if (irq_is_percpu_devid(irq))
		disable_percpu_irq(irq);
	else
		disable_irq(irq);
}
