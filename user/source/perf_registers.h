/* SPDX-License-Identifier: GPL-2.0-only */
/* The user registers in a perf sample, on the machine that this is built for. */
#pragma once

#include <hprof/records.h>

#include "base/cursor.h"

#ifdef __aarch64__
#define PERF_USER_REGISTERS UINT64_C(0x1ffffffff) /* x0 to x30, sp, pc */
#else
#define PERF_USER_REGISTERS UINT64_C(0xff03ff) /* ax to flags, r8 to r15 */
#endif

/* Reads them into a zeroed copy, and sets all else in it but the size. */
void perf_registers_read(struct cursor *sample, bool is_32bit, bool in_kernel,
			 struct hprof_stack_copy *copy);

/* For a thread in the kernel whose stack is not there: whether it is in exec or exit. */
bool perf_registers_left_behind(const struct hprof_stack_copy *copy);
