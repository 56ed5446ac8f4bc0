// SPDX-License-Identifier: GPL-2.0-only
/* perf reserves every general counter while it has any hardware event, and so does hprof. */
#include <asm/nmi.h>

#include "pmu/x86.h"

static bool reserve_slot(const struct hprof_x86_pmu *pmu, unsigned int slot)
{
	if (!reserve_perfctr_nmi(hprof_x86_count_msr(pmu, slot)))
		return false;
	if (reserve_evntsel_nmi(hprof_x86_select_msr(pmu, slot)))
		return true;
	release_perfctr_nmi(hprof_x86_count_msr(pmu, slot));
	return false;
}

static void release_slots(const struct hprof_x86_pmu *pmu, unsigned int count)
{
	while (count--) {
		release_evntsel_nmi(hprof_x86_select_msr(pmu, count));
		release_perfctr_nmi(hprof_x86_count_msr(pmu, count));
	}
}

static unsigned int general_slots(const struct hprof_x86_pmu *pmu)
{
	return hweight32(pmu->present & HPROF_X86_GENERAL_SLOTS);
}

int hprof_x86_reserve(const struct hprof_x86_pmu *pmu, struct hprof_verdict *verdict)
{
	for (unsigned int slot = 0; slot < general_slots(pmu); slot++) {
		if (reserve_slot(pmu, slot))
			continue;
		release_slots(pmu, slot);
		strscpy(verdict->holder, "perf", sizeof(verdict->holder));
		return hprof_unfit(
			verdict, -EBUSY,
			"perf holds the counters, for the NMI watchdog, a profiler or a virtual machine: run sysctl kernel.nmi_watchdog=0 and stop the others, or use backend=shared");
	}
	return 0;
}

void hprof_x86_unreserve(const struct hprof_x86_pmu *pmu)
{
	release_slots(pmu, general_slots(pmu));
}

int hprof_x86_name_user(struct hprof_verdict *verdict, unsigned int cpu, u32 msr)
{
	if (msr == HPROF_INTEL_RTIT_CTL) {
		strscpy(verdict->holder, "Intel PT", sizeof(verdict->holder));
		return hprof_unfit(
			verdict, -EBUSY,
			"Intel PT is tracing CPU %u, and shares the counters' interrupt: stop the trace, or use backend=shared",
			cpu);
	}
	strscpy(verdict->holder, "firmware, or a tool that writes MSRs", sizeof(verdict->holder));
	return hprof_unfit(
		verdict, -EBUSY,
		"firmware or a tool that writes MSRs has enabled a counter of CPU %u (MSR %#x): stop the tool, or turn off the firmware's power monitoring, or use backend=shared",
		cpu, msr);
}
