/* SPDX-License-Identifier: GPL-2.0-only */
/* Arm's PMUv3: what the driver and its table of events share. */
#ifndef HPROF_ARM64_H
#define HPROF_ARM64_H

#include <hprof/abi.h>

#define PMUV3_CPU_CYCLES 0x11

/* The number by which this CPU counts @event, or -EOPNOTSUPP. */
int hprof_pmuv3_event_number(const struct hprof_event *event);

/* The bits of PMEVTYPER or PMCCFILTR that choose the modes in which @event counts. */
u32 hprof_pmuv3_filter(const struct hprof_event *event);

#endif /* HPROF_ARM64_H */
