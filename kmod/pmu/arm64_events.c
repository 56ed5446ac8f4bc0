// SPDX-License-Identifier: GPL-2.0-only
/* perf's generic events as the architecture's common events. */
#include <linux/perf_event.h>
#include <asm/sysreg.h>
#include <asm/virt.h>

#include "pmu/arm64.h"

#define FILTER_NO_EL1 BIT(31)
#define FILTER_NO_EL0 BIT(30)
#define FILTER_EL2 BIT(27)

#define LAST_EVENT_NUMBER 0xffff
#define COMMON_EVENTS 0x40     /* PMCEID0 and PMCEID1 have a bit for each of these... */
#define EXTENDED_EVENTS 0x4000 /* ...and in their upper halves, for as many from here on */
#define CHAIN 0x1e	       /* counts its neighbour's overflows */

#define HARDWARE(name, number)                                   \
	{                                                        \
		PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name, number \
	}
#define CACHE_READ(name, result, number)                                                \
	{                                                                               \
		PERF_TYPE_HW_CACHE,                                                     \
			PERF_COUNT_HW_CACHE_##name | PERF_COUNT_HW_CACHE_OP_READ << 8 | \
				PERF_COUNT_HW_CACHE_RESULT_##result << 16,              \
			number                                                          \
	}

/* Of two rows for one event, the first that the CPU has is used. */
static const struct {
	u32 type, config;
	u16 number;
} generic_events[] = {
	HARDWARE(CPU_CYCLES, PMUV3_CPU_CYCLES),
	HARDWARE(INSTRUCTIONS, 0x08),		 /* INST_RETIRED */
	HARDWARE(CACHE_REFERENCES, 0x04),	 /* L1D_CACHE */
	HARDWARE(CACHE_MISSES, 0x03),		 /* L1D_CACHE_REFILL */
	HARDWARE(BRANCH_INSTRUCTIONS, 0x21),	 /* BR_RETIRED */
	HARDWARE(BRANCH_INSTRUCTIONS, 0x0c),	 /* PC_WRITE_RETIRED */
	HARDWARE(BRANCH_MISSES, 0x10),		 /* BR_MIS_PRED */
	HARDWARE(BUS_CYCLES, 0x1d),		 /* BUS_CYCLES */
	HARDWARE(STALLED_CYCLES_FRONTEND, 0x23), /* STALL_FRONTEND */
	HARDWARE(STALLED_CYCLES_BACKEND, 0x24),	 /* STALL_BACKEND */
	CACHE_READ(L1D, ACCESS, 0x04),		 /* L1D_CACHE */
	CACHE_READ(L1D, MISS, 0x03),		 /* L1D_CACHE_REFILL */
	CACHE_READ(L1I, ACCESS, 0x14),		 /* L1I_CACHE */
	CACHE_READ(L1I, MISS, 0x01),		 /* L1I_CACHE_REFILL */
	CACHE_READ(LL, ACCESS, 0x36),		 /* LL_CACHE_RD */
	CACHE_READ(LL, MISS, 0x37),		 /* LL_CACHE_MISS_RD */
	CACHE_READ(DTLB, ACCESS, 0x25),		 /* L1D_TLB */
	CACHE_READ(DTLB, MISS, 0x05),		 /* L1D_TLB_REFILL */
	CACHE_READ(ITLB, ACCESS, 0x26),		 /* L1I_TLB */
	CACHE_READ(ITLB, MISS, 0x02),		 /* L1I_TLB_REFILL */
	CACHE_READ(BPU, ACCESS, 0x12),		 /* BR_PRED */
	CACHE_READ(BPU, MISS, 0x10),		 /* BR_MIS_PRED */
};

/* The CPU says nothing of its vendor's own events, so those are taken on trust. */
static bool is_implemented(u32 number)
{
	u32 common = number & ~EXTENDED_EVENTS;
	u64 present;

	if (number == PMUV3_CPU_CYCLES || common >= COMMON_EVENTS)
		return true;
	present = common < 32 ? read_sysreg(pmceid0_el0) : read_sysreg(pmceid1_el0);
	return present & BIT_ULL(common % 32 + (number & EXTENDED_EVENTS ? 32 : 0));
}

int hprof_pmuv3_event_number(const struct hprof_event *event)
{
	if (event->type == PERF_TYPE_RAW && event->config <= LAST_EVENT_NUMBER &&
	    event->config != CHAIN && is_implemented(event->config))
		return event->config;

	for (int i = 0; i < ARRAY_SIZE(generic_events); i++)
		if (generic_events[i].type == event->type &&
		    generic_events[i].config == event->config &&
		    is_implemented(generic_events[i].number))
			return generic_events[i].number;
	return -EOPNOTSUPP;
}

u32 hprof_pmuv3_filter(const struct hprof_event *event)
{
	u32 filter = event->flags & HPROF_EVENT_EXCLUDE_USER ? FILTER_NO_EL0 : 0;

	if (event->flags & HPROF_EVENT_EXCLUDE_KERNEL)
		return filter | FILTER_NO_EL1;
	/* A kernel that runs at EL2 has only its guests at EL1. */
	return is_kernel_in_hyp_mode() ? filter | FILTER_EL2 | FILTER_NO_EL1 : filter;
}
