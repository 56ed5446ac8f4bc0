// SPDX-License-Identifier: GPL-2.0-only
/* The real registers. The tests leave this file out, and load a model in its place. */
#include <asm/apic.h>

#include <hprof/x86_access.h>

#include "compat/x86.h"

struct hprof_x86_leaf hprof_x86_cpuid(u32 number)
{
	struct hprof_x86_leaf leaf;

	cpuid_count(number, 0, &leaf.eax, &leaf.ebx, &leaf.ecx, &leaf.edx);
	return leaf;
}

bool hprof_x86_has_msr(u32 msr)
{
	u64 value;

	return !rdmsrq_safe(msr, &value);
}

u64 hprof_x86_read(u32 msr)
{
	u64 value;

	rdmsrq(msr, value);
	return value;
}

void hprof_x86_write(u32 msr, u64 value)
{
	wrmsrq(msr, value);
}

/* apic_read() and apic_write() have become static calls, which modules cannot link to. */
bool hprof_x86_is_masked(void)
{
	return apic->read(APIC_LVTPC) & APIC_LVT_MASKED;
}

void hprof_x86_unmask(void)
{
	apic->write(APIC_LVTPC, APIC_DM_NMI);
}
