/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef HPROF_COMPAT_X86_H
#define HPROF_COMPAT_X86_H

#include <asm/msr.h>
#include <asm/processor.h>

#ifdef HPROF_HAS_CPUID_API
#include <asm/cpuid/api.h>
#endif

#ifndef HPROF_HAS_RDMSRQ
#define rdmsrq rdmsrl
#define rdmsrq_safe rdmsrl_safe
#define wrmsrq wrmsrl
#endif

#endif /* HPROF_COMPAT_X86_H */
