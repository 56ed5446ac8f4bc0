/* SPDX-License-Identifier: GPL-2.0-only */
/* Intel's and AMD's counters: what the parts of their driver share. */
#ifndef HPROF_X86_H
#define HPROF_X86_H

#include <hprof/x86_pmu.h>

#include "pmu/backend.h"

/* Keeps perf off the counters, or fails with an error that @verdict explains. */
int hprof_x86_reserve(const struct hprof_x86_pmu *pmu, struct hprof_verdict *verdict);
void hprof_x86_unreserve(const struct hprof_x86_pmu *pmu);

/* Says who uses the PMU of @cpu without a reservation, as @msr shows. Returns -EBUSY. */
int hprof_x86_name_user(struct hprof_verdict *verdict, unsigned int cpu, u32 msr);

#endif /* HPROF_X86_H */
