/* SPDX-License-Identifier: GPL-2.0-only */
/* Arm's PMUv3: what the parts of its driver share. */
#ifndef HPROF_ARM64_H
#define HPROF_ARM64_H

#include "pmu/backend.h"

#define PMUV3_CPU_CYCLES 0x11

/* The interrupt of a PMU that no driver has bound, or an error that @verdict explains. */
int hprof_pmuv3_find_interrupt(struct hprof_verdict *verdict);

/* The number by which this CPU counts @event, or -EOPNOTSUPP. */
int hprof_pmuv3_event_number(const struct hprof_event *event);

/* The bits of PMEVTYPER or PMCCFILTR that choose the modes in which @event counts. */
u32 hprof_pmuv3_filter(const struct hprof_event *event);

#endif /* HPROF_ARM64_H */
