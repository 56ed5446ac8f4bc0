// SPDX-License-Identifier: GPL-2.0-only
/* The real registers. The tests leave this file out, and load a model in its place. */
#include <asm/apic.h>
#include <asm/msr.h>
#include <asm/processor.h>

#include <hprof/x86_access.h>

struct hprof_x86_leaf hprof_x86_cpuid(u32 number)
{
	struct hprof_x86_leaf leaf;

	cpuid_count(number, 0, &leaf.eax, &leaf.ebx, &leaf.ecx, &leaf.edx);
	return leaf;
}

bool hprof_x86_has_msr(u32 msr)
{
	u32 low, high;

	return !rdmsr_safe(msr, &low, &high);
}

u64 hprof_x86_read(u32 msr)
{
	u32 low, high;

	rdmsr(msr, low, high);
	return (u64)high << 32 | low;
}

void hprof_x86_write(u32 msr, u64 value)
{
	wrmsr(msr, lower_32_bits(value), upper_32_bits(value));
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
