/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * All that the x86 driver asks of the CPU on which it runs, in any context. hprof.ko has these from
 * kmod/pmu/x86_access.c, and the tests have them from a model of the registers.
 */
#ifndef HPROF_X86_ACCESS_H
#define HPROF_X86_ACCESS_H

#include <linux/types.h>

#ifdef __KERNEL__
#include <linux/stddef.h>
#else
#include <stdbool.h>
#include <stddef.h>
#endif

struct hprof_x86_leaf {
	__u32 eax, ebx, ecx, edx;
};

/* Subleaf 0. */
struct hprof_x86_leaf hprof_x86_cpuid(__u32 leaf);

bool hprof_x86_has_msr(__u32 msr);
__u64 hprof_x86_read(__u32 msr);
void hprof_x86_write(__u32 msr, __u64 value);

/* The local APIC's entry for the counters, LVTPC. Unmasking also makes it deliver NMIs. */
bool hprof_x86_is_masked(void);
void hprof_x86_unmask(void);

#endif /* HPROF_X86_ACCESS_H */
