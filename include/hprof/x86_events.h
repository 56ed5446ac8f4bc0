/* SPDX-License-Identifier: GPL-2.0-only */
/* From generic events and raw codes to x86 event selects, and the counters that take them. */
#ifndef HPROF_X86_EVENTS_H
#define HPROF_X86_EVENTS_H

#include <linux/perf_event.h>

#include <hprof/abi.h>
#include <hprof/x86_pmu.h>

#define HPROF_INTEL_CYCLES 0x003c
#define HPROF_INTEL_INSTRUCTIONS 0x00c0
#define HPROF_INTEL_REFERENCE 0x0300 /* perf's and libpfm's code for the third fixed counter */
#define HPROF_AMD_INSTRUCTIONS 0x00c0

/* The event, its unit mask, edge, invert and counter mask. AMD's events have four more bits. */
#define HPROF_INTEL_CODE_BITS 0xff84ffffULL
#define HPROF_AMD_CODE_BITS 0xfff84ffffULL
#define HPROF_X86_DRIVER_BITS \
	(HPROF_X86_USER | HPROF_X86_KERNEL | HPROF_X86_INTERRUPT | HPROF_X86_ENABLE)

/* The parts of a code by which an event is recognised. */
#define HPROF_X86_WHOLE (~0ULL)
#define HPROF_X86_EVENT 0xf000000ffULL
#define HPROF_X86_GROUP 0xf000000e0ULL

struct hprof_x86_event {
	__u64 select; /* without HPROF_X86_ENABLE */
	__u32 slots;  /* that can count it */
};

/* Returns 0 if this CPU has no such event. */
static inline __u64 hprof_x86_generic_code(const struct hprof_x86_pmu *pmu, __u64 generic)
{
	static const struct {
		__u32 designs, generic;
		__u64 code;
		__u32 architectural; /* its bit in CPUID */
	} codes[] = {
		{ HPROF_X86_INTEL, PERF_COUNT_HW_CPU_CYCLES, HPROF_INTEL_CYCLES, 1 << 0 },
		{ HPROF_X86_INTEL, PERF_COUNT_HW_INSTRUCTIONS, HPROF_INTEL_INSTRUCTIONS, 1 << 1 },
		{ HPROF_X86_INTEL, PERF_COUNT_HW_BUS_CYCLES, 0x013c, 1 << 2 },
		{ HPROF_X86_INTEL, PERF_COUNT_HW_CACHE_REFERENCES, 0x4f2e, 1 << 3 },
		{ HPROF_X86_INTEL, PERF_COUNT_HW_CACHE_MISSES, 0x412e, 1 << 4 },
		{ HPROF_X86_INTEL, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 0x00c4, 1 << 5 },
		{ HPROF_X86_INTEL, PERF_COUNT_HW_BRANCH_MISSES, 0x00c5, 1 << 6 },
		{ HPROF_X86_INTEL, PERF_COUNT_HW_REF_CPU_CYCLES, HPROF_INTEL_REFERENCE, 0 },
		{ HPROF_X86_AMD, PERF_COUNT_HW_CPU_CYCLES, 0x0076, 0 },
		{ HPROF_X86_AMD, PERF_COUNT_HW_INSTRUCTIONS, HPROF_AMD_INSTRUCTIONS, 0 },
		{ HPROF_X86_AMD, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 0x00c2, 0 },
		{ HPROF_X86_AMD, PERF_COUNT_HW_BRANCH_MISSES, 0x00c3, 0 },
		{ HPROF_X86_BEFORE_ZEN, PERF_COUNT_HW_CACHE_REFERENCES, 0x077d, 0 },
		{ HPROF_X86_BEFORE_ZEN, PERF_COUNT_HW_CACHE_MISSES, 0x077e, 0 },
		{ HPROF_X86_BEFORE_ZEN, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, 0x00d0, 0 },
		{ HPROF_X86_BEFORE_ZEN, PERF_COUNT_HW_STALLED_CYCLES_BACKEND, 0x00d1, 0 },
		{ HPROF_X86_SINCE_ZEN, PERF_COUNT_HW_CACHE_REFERENCES, 0xff60, 0 },
		{ HPROF_X86_SINCE_ZEN, PERF_COUNT_HW_CACHE_MISSES, 0x0964, 0 },
		{ HPROF_X86_ZEN, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, 0x0287, 0 },
		{ HPROF_X86_ZEN, PERF_COUNT_HW_STALLED_CYCLES_BACKEND, 0x0187, 0 },
		{ HPROF_X86_ZEN2 | HPROF_X86_ZEN4, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, 0xa9, 0 },
		{ HPROF_X86_ZEN4, PERF_COUNT_HW_REF_CPU_CYCLES, 0x100000120, 0 },
	};

	for (unsigned int i = 0; i < sizeof(codes) / sizeof(*codes); i++)
		if (codes[i].designs & pmu->design && codes[i].generic == generic &&
		    !(codes[i].architectural & pmu->missing_events))
			return codes[i].code;
	return 0;
}

/*
 * A counter that cannot count an event counts something else, and says nothing. So where the cores
 * of one design differ, a row has only the counters that serve on all of them. Rows without any are
 * for events that need a further register, a pair of counters or the northbridge.
 */
static inline __u32 hprof_x86_slots_for(const struct hprof_x86_pmu *pmu, __u64 code)
{
	/* The first that matches counts. */
	static const struct {
		__u32 designs;
		__u64 code, bits;
		__u32 slots;
	} rules[] = {
		{ HPROF_X86_INTEL, HPROF_INTEL_CYCLES, HPROF_X86_WHOLE,
		  HPROF_X86_GENERAL_SLOTS | HPROF_X86_FIXED_CYCLES },
		{ HPROF_X86_INTEL, HPROF_INTEL_INSTRUCTIONS, HPROF_X86_WHOLE,
		  HPROF_X86_GENERAL_SLOTS | HPROF_X86_FIXED_INSTRUCTIONS },
		{ HPROF_X86_INTEL, HPROF_INTEL_REFERENCE, HPROF_X86_WHOLE,
		  HPROF_X86_FIXED_REFERENCE },
		{ HPROF_X86_INTEL, 0x00, HPROF_X86_EVENT, 0 },
		{ HPROF_X86_INTEL, 0x2e, HPROF_X86_EVENT, HPROF_X86_GENERAL_SLOTS },
		{ HPROF_X86_INTEL, 0x3c, HPROF_X86_EVENT, HPROF_X86_GENERAL_SLOTS },
		{ HPROF_X86_INTEL, 0xc4, 0xfe,
		  HPROF_X86_GENERAL_SLOTS },		       /* branches, and their misses */
		{ HPROF_X86_INTEL, 0xb7, HPROF_X86_EVENT, 0 }, /* off-core responses */
		{ HPROF_X86_BEFORE_ICE_LAKE | HPROF_X86_ICE_LAKE, 0xbb, HPROF_X86_EVENT, 0 },
		{ HPROF_X86_GOLDEN_COVE, 0x2a, 0xfe, 0 },
		{ HPROF_X86_GOLDEN_COVE, 0x40ad, 0xffff, 0 },
		{ HPROF_X86_GOLDEN_COVE, 0x04c2, 0xffff, 0 },
		{ HPROF_X86_SINCE_HASWELL, 0xc6, HPROF_X86_EVENT, 0 },		 /* the front end */
		{ HPROF_X86_INTEL & ~HPROF_X86_ATOM, 0xcd, HPROF_X86_EVENT, 0 }, /* load latency */
		{ HPROF_X86_ATOM, 0x05d0, 0xffff, 0 },
		{ HPROF_X86_BEFORE_ICE_LAKE, 0x48, HPROF_X86_EVENT, 0x4 },
		{ HPROF_X86_BEFORE_ICE_LAKE, 0x08a3, 0x08ff, 0x4 },
		{ HPROF_X86_SANDY_BRIDGE, 0x02a3, 0x02ff, 0x4 },
		{ HPROF_X86_BEFORE_ICE_LAKE, 0x01c0, 0xffff, 0x2 },
		{ HPROF_X86_GOLDEN_COVE, 0x04a4, 0xffff, 0x1 },
		{ HPROF_X86_GOLDEN_COVE, 0x08a4, 0xffff, 0x1 },
		{ HPROF_X86_GOLDEN_COVE, 0xce, HPROF_X86_EVENT, 0x1 },
		{ HPROF_X86_ATOM, 0, 0, HPROF_X86_GENERAL_SLOTS },
		{ HPROF_X86_INTEL, 0, 0, 0xf },

		{ HPROF_X86_SINCE_ZEN, 0x03, HPROF_X86_EVENT,
		  0 }, /* more than 15 FLOPs in a cycle */
		{ HPROF_X86_BEFORE_ZEN, 0xe0, 0xe0, 0 },
		{ HPROF_X86_BULLDOZER, 0x00, HPROF_X86_GROUP, 0x8 },
		{ HPROF_X86_BULLDOZER, 0x2d, HPROF_X86_EVENT, 0x8 },
		{ HPROF_X86_BULLDOZER, 0x2e, HPROF_X86_EVENT, 0x9 },
		{ HPROF_X86_BULLDOZER, 0x1000000c0, HPROF_X86_EVENT, 0x38 },
		{ HPROF_X86_BULLDOZER, 0xc0, 0xf000000f0, 0x3f },
		{ HPROF_X86_BULLDOZER, 0x8f, HPROF_X86_EVENT, 0x1 },
		{ HPROF_X86_BULLDOZER, 0x100000080, HPROF_X86_GROUP, 0x1 },
		{ HPROF_X86_BULLDOZER, 0, 0, 0x7 },
	};

	for (unsigned int i = 0; i < sizeof(rules) / sizeof(*rules); i++)
		if (rules[i].designs & pmu->design && (code & rules[i].bits) == rules[i].code)
			return rules[i].slots & pmu->usable;
	return pmu->usable;
}

/* Returns why @event cannot be counted, or NULL. */
static inline const char *hprof_x86_encode(const struct hprof_x86_pmu *pmu,
					   const struct hprof_event *event,
					   struct hprof_x86_event *encoded)
{
	__u64 code;

	if (event->type == PERF_TYPE_HARDWARE) {
		code = hprof_x86_generic_code(pmu, event->config);
		if (!code)
			return "this CPU has no architectural code for that event";
	} else if (event->type == PERF_TYPE_RAW) {
		/* Codes are often quoted with the driver's own bits, which perf ignores too. */
		code = event->config & ~HPROF_X86_DRIVER_BITS;
		if (code &
		    ~(pmu->design & HPROF_X86_INTEL ? HPROF_INTEL_CODE_BITS : HPROF_AMD_CODE_BITS))
			return "that code has bits beside the event, unit mask, edge, invert and counter mask";
	} else {
		return "the native backend has generic hardware events and raw codes only";
	}
	encoded->slots = hprof_x86_slots_for(pmu, code);
	encoded->select = code | HPROF_X86_INTERRUPT |
			  (event->flags & HPROF_EVENT_EXCLUDE_USER ? 0 : HPROF_X86_USER) |
			  (event->flags & HPROF_EVENT_EXCLUDE_KERNEL ? 0 : HPROF_X86_KERNEL);
	return encoded->slots ? NULL
			      : "that event needs registers that the native backend does not drive";
}

#endif /* HPROF_X86_EVENTS_H */
