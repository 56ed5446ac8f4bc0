/* SPDX-License-Identifier: GPL-2.0-only */
/* The arm64 side of stack_arch.h. */
#ifndef HPROF_STACK_ARM64_H
#define HPROF_STACK_ARM64_H

#include <linux/stacktrace.h>

#include "compat/extable.h"

/* The kernel switches page tables with interrupts off. */
static inline bool hprof_user_memory_is_loaded(void)
{
	return true;
}

static __always_inline void hprof_user_open(void)
{
	uaccess_ttbr0_enable();
}

static __always_inline void hprof_user_close(void)
{
	uaccess_ttbr0_disable();
}

/* clang-format off */
#define HPROF_LDTR(reg, value, address) ({				\
	asm volatile("1:	ldtr	" reg ", [%1]\n"		\
		     "2:\n"						\
		     _ASM_EXTABLE_UACCESS_ERR(1b, 2b, /* address */%x1)	\
		     : "=r" (value), "+r" (address));			\
})
/* clang-format on */

/*
 * LDTR reads with the user's rights, so no address needs a check. Clearing bit 55 keeps even
 * speculation out of the kernel's half, as in __uaccess_mask_ptr().
 */
static __always_inline bool hprof_user_read(u64 address, unsigned int size, u64 *word)
{
	address &= ~BIT_ULL(55);
	if (size == sizeof(u32))
		HPROF_LDTR("%w0", *word, address);
	else
		HPROF_LDTR("%x0", *word, address);
	return !(address & BIT_ULL(55));
}

/* The comparison is inside, so that the compiler fetches both arguments as a pair. */
static __always_inline bool hprof_user_holds(u64 address, u64 code)
{
	address &= ~BIT_ULL(55);
	/* clang-format off */
	asm volatile("1:	ldtr	%0, [%0]\n"
		     "2:	eor	%0, %0, %1\n"
		     _ASM_EXTABLE_UACCESS_ERR(1b, 2b, /* address */%x0)
		     : "+&r" (address) : "r" (code));
	/* clang-format on */
	return !address;
}

/* Interrupts are masked while the entry code saves them. */
static inline bool hprof_user_regs_are_saved(const struct pt_regs *interrupted)
{
	return true;
}

static inline u64 hprof_pointer_auth_mask(void)
{
	return GENMASK_ULL(54, vabits_actual);
}

static inline u64 hprof_thread_pointer(void)
{
	return read_sysreg(tpidr_el0);
}

static inline bool hprof_user_is_64bit(struct pt_regs *regs)
{
	return !compat_user_mode(regs);
}

static __always_inline struct hprof_unwind_frame hprof_user_leaf(struct pt_regs *regs)
{
	/* An exec leaves the system call's number behind, but clears the registers. */
	bool after_svc = unlikely(in_syscall(regs)) && regs->regs[8] == regs->syscallno;

	return (struct hprof_unwind_frame){ regs->pc, regs->sp, regs->regs[29],
					    after_svc ? HPROF_COPY_CALLER : 0 };
}

static inline u64 hprof_user_link(struct pt_regs *regs)
{
	return regs->regs[HPROF_UNWIND_ARM64_LINK];
}

static __always_inline void hprof_walk_start(struct hprof_unwind *walk, struct pt_regs *regs)
{
	if (unlikely(!hprof_user_is_64bit(regs))) {
		hprof_unwind_start(walk, HPROF_UNWIND_I386, regs->pc, 0, 0); /* it has no tables */
		return;
	}
	/* x0 to x30 and SP, which is DWARF's order. */
	memcpy(walk->registers, &regs->user_regs, sizeof(walk->registers));
	walk->vector_granules = thread_get_sve_vl(&current->thread) / 8;
	hprof_unwind_start(walk, HPROF_UNWIND_ARM64, regs->pc, U32_MAX,
			   hprof_user_leaf(regs).flags);
}

/* Only the trace from here is exported. It has the interrupted PC, after the handler's frames. */
static inline u32 hprof_kernel_frames(struct pt_regs *regs, u64 *frames)
{
	u32 count = stack_trace_save((unsigned long *)frames,
				     HPROF_MAX_KERNEL_FRAMES + HPROF_HANDLER_FRAMES, 0);
	u32 from = 0, to = 1;

	while (from < count && frames[from] != regs->pc)
		from++;
	frames[0] = regs->pc;
	while (++from < count && to < HPROF_MAX_KERNEL_FRAMES)
		frames[to++] = frames[from] - 1;
	return to;
}

#endif /* HPROF_STACK_ARM64_H */
