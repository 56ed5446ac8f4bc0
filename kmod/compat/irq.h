/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef HPROF_COMPAT_IRQ_H
#define HPROF_COMPAT_IRQ_H

#include <linux/interrupt.h>

#ifndef HPROF_HAS_IRQ_FORCE_AFFINITY
/* For an online CPU. Setting a hint also routes the interrupt, and dropping it leaves the route. */
static inline int hprof_irq_force_affinity(unsigned int irq, const struct cpumask *cpus)
{
	return irq_set_affinity_hint(irq, cpus) ?: irq_set_affinity_hint(irq, NULL);
}

#define irq_force_affinity hprof_irq_force_affinity
#endif

#endif /* HPROF_COMPAT_IRQ_H */
