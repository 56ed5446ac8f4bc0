/* SPDX-License-Identifier: GPL-2.0-only */
/* Arm's PMUv3: what the parts of its driver share. */
#ifndef HPROF_ARM64_H
#define HPROF_ARM64_H

#include <linux/interrupt.h>

#include "pmu/backend.h"

#define PMUV3_CPU_CYCLES 0x11

/* Gives every possible CPU its interrupt, or returns an error that @verdict explains. */
int hprof_pmuv3_find_interrupts(int __percpu *irqs, struct hprof_verdict *verdict);
/* Says how to free the PMU, and returns -EBUSY. */
int hprof_pmuv3_held_by_perf(struct hprof_verdict *verdict, const char *driver);

/* Takes the interrupts of all CPUs, disabled. @handler gets its own CPU's part of @data. */
int hprof_pmuv3_request_interrupts(irq_handler_t handler, void __percpu *data,
				   struct hprof_verdict *verdict);
void hprof_pmuv3_free_interrupts(void);
/* These two run on @cpu, and may sleep. */
int hprof_pmuv3_enable_interrupt(unsigned int cpu);
void hprof_pmuv3_disable_interrupt(unsigned int cpu);

/* The number by which this CPU counts @event, or -EOPNOTSUPP. */
int hprof_pmuv3_event_number(const struct hprof_event *event);

/* The bits of PMEVTYPER or PMCCFILTR that choose the modes in which @event counts. */
u32 hprof_pmuv3_filter(const struct hprof_event *event);

#endif /* HPROF_ARM64_H */
