/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the stack capture needs of an architecture. All of it runs with interrupts off.
 *
 * hprof_user_memory_is_loaded	do user addresses lead to the current task's memory?
 * hprof_user_open, _close	bracket reads, with page faults disabled and no call in between
 * hprof_user_read		reads 4 or 8 bytes at any address, or fails
 * hprof_user_holds		is this address of user code there? A failed read gives no such one
 * hprof_user_regs_are_saved	is task_pt_regs() whole, given these kernel registers?
 * hprof_pointer_auth_mask	the bits to clear in a return address
 * hprof_thread_pointer		the address of the thread's own data, or anything if it has none
 * hprof_user_is_64bit		do a task's user registers belong to 64-bit code?
 * hprof_user_leaf, _link	if so, its innermost frame, and the link register or 0
 * hprof_walk_start		starts a walk at a task's user registers
 * hprof_kernel_frames		the frames from these kernel registers on, and at least one
 *
 * A read that faults finds -EFAULT in place of its address. unsafe_get_user() would jump instead,
 * but GCC 12 miscompiles an asm goto with an output in the walker's loop.
 */
#ifndef HPROF_STACK_ARCH_H
#define HPROF_STACK_ARCH_H

#include <linux/ptrace.h>
#include <linux/sched/task_stack.h>
#include <linux/uaccess.h>

#include <hprof/unwind_state.h>

/* Beyond HPROF_MAX_KERNEL_FRAMES, a buffer for them has room for those of the module's handler. */
#define HPROF_HANDLER_FRAMES 32

#ifdef CONFIG_ARM64
#include "stack_arm64.h"
#else
#include "stack_x86.h"
#endif

#endif /* HPROF_STACK_ARCH_H */
