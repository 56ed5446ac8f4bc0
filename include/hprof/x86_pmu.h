/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Which counters an x86 CPU has, from CPUID. A slot is a counter's number in the driver: the
 * general counters come first, and Intel's fixed ones from HPROF_X86_FIXED on.
 */
#ifndef HPROF_X86_PMU_H
#define HPROF_X86_PMU_H

#include <hprof/x86_access.h>

#define HPROF_X86_FIXED 8
#define HPROF_X86_FIXED_INSTRUCTIONS (1U << HPROF_X86_FIXED)
#define HPROF_X86_FIXED_CYCLES (2U << HPROF_X86_FIXED)
#define HPROF_X86_FIXED_REFERENCE (4U << HPROF_X86_FIXED)
#define HPROF_X86_SLOTS (HPROF_X86_FIXED + 3)
#define HPROF_X86_GENERAL_SLOTS ((1U << HPROF_X86_FIXED) - 1)

#define HPROF_INTEL_PMC0 0xc1
#define HPROF_INTEL_PERFEVTSEL0 0x186
#define HPROF_INTEL_FIXED_CTR0 0x309
#define HPROF_INTEL_FIXED_CTR_CTRL 0x38d
#define HPROF_INTEL_GLOBAL_CTRL 0x38f
#define HPROF_INTEL_GLOBAL_OVF_CTRL 0x390
#define HPROF_INTEL_RTIT_CTL 0x570

#define HPROF_AMD_GLOBAL_CTL 0xc0000301
#define HPROF_AMD_GLOBAL_STATUS_CLR 0xc0000302
#define HPROF_AMD_LEGACY_CTL0 0xc0010000
#define HPROF_AMD_LEGACY_CTR0 0xc0010004
#define HPROF_AMD_CORE_CTL0 0xc0010200
#define HPROF_AMD_CORE_CTR0 0xc0010201

/* An event select register, of either vendor. */
#define HPROF_X86_USER (1ULL << 16)
#define HPROF_X86_KERNEL (1ULL << 17)
#define HPROF_X86_INTERRUPT (1ULL << 20)
#define HPROF_X86_ENABLE (1ULL << 22)

/* Cores that the driver treats alike, each named after the first of them. */
enum hprof_x86_design {
	HPROF_X86_SANDY_BRIDGE = 1 << 0,
	HPROF_X86_HASWELL = 1 << 1,
	HPROF_X86_ICE_LAKE = 1 << 2,
	HPROF_X86_GOLDEN_COVE = 1 << 3,
	HPROF_X86_ATOM = 1 << 4,
	HPROF_X86_K8 = 1 << 5,
	HPROF_X86_BULLDOZER = 1 << 6,
	HPROF_X86_ZEN = 1 << 7,
	HPROF_X86_ZEN2 = 1 << 8,
	HPROF_X86_ZEN4 = 1 << 9,

	HPROF_X86_BEFORE_ICE_LAKE = HPROF_X86_SANDY_BRIDGE | HPROF_X86_HASWELL,
	HPROF_X86_SINCE_HASWELL = HPROF_X86_HASWELL | HPROF_X86_ICE_LAKE | HPROF_X86_GOLDEN_COVE,
	HPROF_X86_INTEL = HPROF_X86_SANDY_BRIDGE | HPROF_X86_SINCE_HASWELL | HPROF_X86_ATOM,
	HPROF_X86_BEFORE_ZEN = HPROF_X86_K8 | HPROF_X86_BULLDOZER,
	HPROF_X86_SINCE_ZEN = HPROF_X86_ZEN | HPROF_X86_ZEN2 | HPROF_X86_ZEN4,
	HPROF_X86_AMD = HPROF_X86_BEFORE_ZEN | HPROF_X86_SINCE_ZEN,
};

/* Without padding, so that two can be compared. */
struct hprof_x86_pmu {
	__u32 design;
	__u32 present, usable; /* a bit for each slot */
	__u32 general_width, fixed_width;
	__u32 select_msr, count_msr, stride; /* of the general counters */
	__u32 global_msr, acknowledge_msr;   /* 0 before AMD's PerfMonV2 */
	__u32 missing_events;		     /* a bit for each of Intel's architectural events */
	__u32 trace_msr;		     /* 0 without Intel PT */
};

static inline __u32 hprof_x86_bits(__u32 word, unsigned int first, unsigned int count)
{
	return word >> first & ((1U << count) - 1);
}

/* A leaf beyond the last of its range would repeat another's contents. */
static inline struct hprof_x86_leaf hprof_x86_leaf(__u32 leaf)
{
	if (hprof_x86_cpuid(leaf & 0x80000000).eax < leaf)
		return (struct hprof_x86_leaf){};
	return hprof_x86_cpuid(leaf);
}

static inline __u32 hprof_x86_first_slots(__u32 count, __u32 most)
{
	return (1U << (count < most ? count : most)) - 1;
}

/* Returns 0 for Core 2, Nehalem and Westmere. */
static inline __u32 hprof_intel_design(__u32 family, __u32 model)
{
	static const struct {
		__u32 design;
		__u8 models[24];
	} known[] = {
		{ .models = { 0x0f, 0x16, 0x17, 0x1d, 0x1a, 0x1e, 0x1f, 0x2e, 0x25, 0x2c, 0x2f } },
		{ HPROF_X86_SANDY_BRIDGE, { 0x2a, 0x2d, 0x3a, 0x3e } },
		{ HPROF_X86_HASWELL,
		  { 0x3c, 0x3f, 0x45, 0x46, 0x3d, 0x47, 0x4f, 0x56, 0x4e, 0x5e, 0x55, 0x8e, 0x9e,
		    0xa5, 0xa6, 0x66 } },
		{ HPROF_X86_ICE_LAKE, { 0x6a, 0x6c, 0x7d, 0x7e, 0x9d, 0xa7, 0x8c, 0x8d } },
		{ HPROF_X86_ATOM,
		  { 0x1c, 0x26, 0x27, 0x35, 0x36, 0x37, 0x4a, 0x4c, 0x4d, 0x5a, 0x75, 0x5c,
		    0x5f, 0x7a, 0x86, 0x96, 0x9c, 0xbe, 0xaf, 0xb6, 0xdd, 0x57, 0x85 } },
	};

	for (unsigned int row = 0; family == 6 && row < sizeof(known) / sizeof(*known); row++)
		for (const __u8 *listed = known[row].models; *listed; listed++)
			if (*listed == model)
				return known[row].design;
	return HPROF_X86_GOLDEN_COVE;
}

static inline const char *hprof_intel_detect(struct hprof_x86_pmu *pmu, __u32 family, __u32 model)
{
	struct hprof_x86_leaf features = hprof_x86_leaf(7), counters = hprof_x86_leaf(0xa);
	__u32 version = hprof_x86_bits(counters.eax, 0, 8);
	__u32 fixed = hprof_x86_first_slots(hprof_x86_bits(counters.edx, 0, 5), 3);

	if (hprof_x86_bits(features.edx, 15, 1))
		return "this CPU is hybrid, and its kinds of core count different events under one code";
	if (version < 2)
		return "this CPU has no architectural counters of version 2 or later (a virtual machine may hide them)";
	if (version > 5)
		return "from version 6 of Intel's PMU on, perf uses registers that cannot be reserved against it";
	if (version == 5)
		fixed |= hprof_x86_bits(counters.ecx, 0, 3);

	*pmu = (struct hprof_x86_pmu){
		.design = hprof_intel_design(family, model),
		.present =
			fixed << HPROF_X86_FIXED |
			hprof_x86_first_slots(hprof_x86_bits(counters.eax, 8, 8), HPROF_X86_FIXED),
		.general_width = hprof_x86_bits(counters.eax, 16, 8),
		.fixed_width = fixed ? hprof_x86_bits(counters.edx, 5, 8) : 48,
		.select_msr = HPROF_INTEL_PERFEVTSEL0,
		.count_msr = HPROF_INTEL_PMC0,
		.stride = 1,
		.global_msr = HPROF_INTEL_GLOBAL_CTRL,
		.acknowledge_msr = HPROF_INTEL_GLOBAL_OVF_CTRL,
		.missing_events = counters.ebx |
				  ~hprof_x86_first_slots(hprof_x86_bits(counters.eax, 24, 8), 8),
		.trace_msr = hprof_x86_bits(features.ebx, 25, 1) ? HPROF_INTEL_RTIT_CTL : 0,
	};
	/* Where CPUID offers TSX_FORCE_ABORT, transactions write to counter 3. */
	pmu->usable = pmu->present & ~(hprof_x86_bits(features.edx, 13, 1) << 3);
	if (!pmu->design)
		return "the counters of Intel's cores before Sandy Bridge have errata that it does not work around";
	return NULL;
}

static inline __u32 hprof_amd_design(__u32 family, __u32 model, bool perfmon_v2)
{
	if (family < 0x17)
		return family == 0x15 ? HPROF_X86_BULLDOZER : HPROF_X86_K8;
	if (family == 0x17 && (model < 0x30 || (model >= 0x50 && model < 0x60)))
		return HPROF_X86_ZEN;
	return perfmon_v2 ? HPROF_X86_ZEN4 : HPROF_X86_ZEN2;
}

static inline void hprof_amd_detect(struct hprof_x86_pmu *pmu, __u32 family, __u32 model)
{
	bool core_extension = hprof_x86_bits(hprof_x86_leaf(0x80000001).ecx, 23, 1);
	struct hprof_x86_leaf perfmon = hprof_x86_leaf(0x80000022);
	bool v2 = core_extension && hprof_x86_bits(perfmon.eax, 0, 1);
	__u32 count = v2 ? hprof_x86_bits(perfmon.ebx, 0, 4) : core_extension ? 6 : 4;

	*pmu = (struct hprof_x86_pmu){
		.design = hprof_amd_design(family, model, v2),
		.present = hprof_x86_first_slots(count, 6),
		.usable = hprof_x86_first_slots(count, 6),
		.general_width = 48,
		.fixed_width = 48,
		.select_msr = core_extension ? HPROF_AMD_CORE_CTL0 : HPROF_AMD_LEGACY_CTL0,
		.count_msr = core_extension ? HPROF_AMD_CORE_CTR0 : HPROF_AMD_LEGACY_CTR0,
		.stride = core_extension ? 2 : 1,
		.global_msr = v2 ? HPROF_AMD_GLOBAL_CTL : 0,
		.acknowledge_msr = v2 ? HPROF_AMD_GLOBAL_STATUS_CLR : 0,
	};
}

static inline __u32 hprof_x86_select_msr(const struct hprof_x86_pmu *pmu, unsigned int slot)
{
	return pmu->select_msr + slot * pmu->stride;
}

static inline __u32 hprof_x86_count_msr(const struct hprof_x86_pmu *pmu, unsigned int slot)
{
	return slot < HPROF_X86_FIXED ? pmu->count_msr + slot * pmu->stride
				      : HPROF_INTEL_FIXED_CTR0 + slot - HPROF_X86_FIXED;
}

static inline __u64 hprof_x86_count_mask(const struct hprof_x86_pmu *pmu, unsigned int slot)
{
	return ~0ULL >> (64 - (slot < HPROF_X86_FIXED ? pmu->general_width : pmu->fixed_width));
}

/* Describes this CPU, and touches no counter. Returns why the driver cannot serve it, or NULL. */
static inline const char *hprof_x86_detect(struct hprof_x86_pmu *pmu)
{
	const __u32 intel = 0x756e6547, amd = 0x68747541; /* "Genu" and "Auth" */
	__u32 vendor = hprof_x86_cpuid(0).ebx, signature = hprof_x86_cpuid(1).eax;
	__u32 family = hprof_x86_bits(signature, 8, 4) + hprof_x86_bits(signature, 20, 8);
	__u32 model = hprof_x86_bits(signature, 4, 4) | hprof_x86_bits(signature, 16, 4) << 4;
	const char *why_not = NULL;

	if (vendor == intel)
		why_not = hprof_intel_detect(pmu, family, model);
	else if (vendor == amd)
		hprof_amd_detect(pmu, family, model);
	else
		why_not = "it knows only Intel's and AMD's counters";
	if (why_not)
		return why_not;
	if (!(pmu->present & 1) || pmu->general_width < 32 || pmu->general_width > 64 ||
	    pmu->fixed_width < 32 || pmu->fixed_width > 64)
		return "CPUID describes no counters that can be used";
	if (!hprof_x86_has_msr(pmu->select_msr))
		return "the counters' registers are missing (a virtual machine may hide them)";
	return NULL;
}

#endif /* HPROF_X86_PMU_H */
