/* SPDX-License-Identifier: GPL-2.0-only */
/* The x86-64 side of stack_arch.h. */
#ifndef HPROF_STACK_X86_H
#define HPROF_STACK_X86_H

#include <linux/nospec.h>
#include <asm/cpu_entry_area.h>
#include <asm/desc.h>
#include <asm/unwind.h>

#include "compat/extable.h"

/* An NMI may arrive in the middle of a switch, or while the kernel has borrowed another mm. */
static inline bool hprof_user_memory_is_loaded(void)
{
	return read_cr3_pa() == __pa(current->mm->pgd);
}

static __always_inline void hprof_user_open(void)
{
	stac();
}

static __always_inline void hprof_user_close(void)
{
	clac();
}

/* clang-format off */
#define HPROF_MOV(reg, value, address) ({						\
	asm volatile("1:	mov	(%1), " reg "\n"					\
		     "2:\n"								\
		     _ASM_EXTABLE_TYPE_REG(1b, 2b, EX_TYPE_EFAULT_REG, /* address */%1)	\
		     : "=r" (value), "+r" (address));					\
})
/* clang-format on */

/* A guard page follows TASK_SIZE_MAX, so a word that starts below it cannot reach the kernel. */
static __always_inline bool hprof_user_read(u64 address, unsigned int size, u64 *word)
{
	unsigned long limit = TASK_SIZE_MAX;

	if (unlikely(address >= limit))
		return false;
	/* Without five-level paging it is a constant, and too wide for the mask's instruction. */
	OPTIMIZER_HIDE_VAR(limit);
	address = array_index_nospec(address, limit);
	if (size == sizeof(u32))
		HPROF_MOV("%k0", *word, address);
	else
		HPROF_MOV("%q0", *word, address);
	return (s64)address >= 0;
}

static __always_inline bool hprof_user_holds(u64 address, u64 code)
{
	u64 word;

	return hprof_user_read(address, sizeof(word), &word) && word == code;
}

/* An NMI may find the entry code on the user's stack, on its trampoline, or still pushing. */
static inline bool hprof_user_regs_are_saved(const struct pt_regs *interrupted)
{
	const struct entry_stack *trampoline = cpu_entry_stack(smp_processor_id());
	unsigned long sp = interrupted->sp;

	return sp >= TASK_SIZE_MAX && sp - (unsigned long)trampoline > sizeof(*trampoline) &&
	       sp - (unsigned long)task_pt_regs(current) - 1 >= sizeof(struct pt_regs);
}

static inline u64 hprof_pointer_auth_mask(void)
{
	return 0;
}

/* As of the last switch. A 32-bit thread has it in a segment descriptor. */
static inline u64 hprof_thread_pointer(void)
{
	return current->thread.fsbase ?: get_desc_base(&current->thread.tls_array[0]);
}

static inline void hprof_walk_start_i386(struct hprof_unwind *walk, const struct pt_regs *regs)
{
	u64 *to = walk->registers;

	to[0] = (u32)regs->ax;
	to[1] = (u32)regs->cx;
	to[2] = (u32)regs->dx;
	to[3] = (u32)regs->bx;
	to[4] = (u32)regs->sp;
	to[5] = (u32)regs->bp;
	to[6] = (u32)regs->si;
	to[7] = (u32)regs->di;
	hprof_unwind_start(walk, HPROF_UNWIND_I386, (u32)regs->ip, GENMASK(7, 0), 0);
}

static inline bool hprof_user_is_64bit(struct pt_regs *regs)
{
	return user_64bit_mode(regs);
}

static __always_inline struct hprof_unwind_frame hprof_user_leaf(struct pt_regs *regs)
{
	/* SYSCALL leaves its return address in RCX. Exec and signal delivery then change RIP. */
	bool after_syscall = (long)regs->orig_ax >= 0 && regs->cx == regs->ip;

	return (struct hprof_unwind_frame){ regs->ip, regs->sp, regs->bp,
					    after_syscall ? HPROF_COPY_CALLER : 0 };
}

static inline u64 hprof_user_link(struct pt_regs *regs)
{
	return 0;
}

static __always_inline void hprof_walk_start(struct hprof_unwind *walk, struct pt_regs *regs)
{
	u64 *to = walk->registers;

	if (unlikely(!hprof_user_is_64bit(regs))) {
		hprof_walk_start_i386(walk, regs);
		return;
	}
	to[0] = regs->ax;
	to[1] = regs->dx;
	to[2] = regs->cx;
	to[3] = regs->bx;
	to[4] = regs->si;
	to[5] = regs->di;
	to[6] = regs->bp;
	to[7] = regs->sp;
	to[8] = regs->r8;
	to[9] = regs->r9;
	to[10] = regs->r10;
	to[11] = regs->r11;
	to[12] = regs->r12;
	to[13] = regs->r13;
	to[14] = regs->r14;
	to[15] = regs->r15;
	hprof_unwind_start(walk, HPROF_UNWIND_X86_64, regs->ip, GENMASK(15, 0),
			   hprof_user_leaf(regs).flags);
}

static inline u32 hprof_kernel_frames(struct pt_regs *regs, u64 *frames)
{
	struct unwind_state state;
	u32 count = 1;

	frames[0] = regs->ip;
	for (unwind_start(&state, current, regs, NULL);
	     !unwind_done(&state) && count < HPROF_MAX_KERNEL_FRAMES; unwind_next_frame(&state)) {
		unsigned long address = unwind_get_return_address(&state);

		if (!address)
			break;
		/* A frame that has registers was interrupted, and made no call. */
		frames[count++] = address - !unwind_get_entry_regs(&state, NULL);
	}
	return count;
}

#endif /* HPROF_STACK_X86_H */
