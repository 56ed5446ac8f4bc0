// SPDX-License-Identifier: GPL-2.0-only
/* Registers and stacks of x86-64 and arm64. */
#include "runtime/machine.h"

#include "base/macros.h"

#ifdef __aarch64__

void registers_from_context(struct registers *registers, const ucontext_t *context)
{
	for (unsigned int i = 0; i < MACHINE_SP; i++)
		registers->values[i] = context->uc_mcontext.regs[i];
	registers->values[MACHINE_SP] = context->uc_mcontext.sp;
	registers->pc = context->uc_mcontext.pc;
	registers->known = ~0U;
}

uint64_t machine_pointer_auth_mask(void)
{
	const uint64_t user_bits = (UINT64_C(1) << 55) - 1;
	register uint64_t link __asm__("x30") = user_bits;

	/* XPACLRI, which a CPU without pointer authentication skips. */
	__asm__("hint #7" : "+r"(link));
	return user_bits ^ link;
}

MACHINE_FUNCTION(machine_call_on_stack, ".hidden",
		 "stp x29, x30, [sp, #-16]!\n"
		 "mov x29, sp\n"
		 ".cfi_def_cfa 29, 16\n.cfi_offset 29, -16\n.cfi_offset 30, -8\n"
		 "mov sp, x2\n"
		 "blr x1\n"
		 "mov sp, x29\n"
		 "ldp x29, x30, [sp], #16\n"
		 ".cfi_def_cfa sp, 0\n.cfi_restore 29\n.cfi_restore 30\n"
		 "ret\n");

#else

void registers_from_context(struct registers *registers, const ucontext_t *context)
{
	static const uint8_t by_dwarf_number[] = {
		REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP,
		REG_R8,	 REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
	};

	for (unsigned int i = 0; i < ARRAY_SIZE(by_dwarf_number); i++)
		registers->values[i] = context->uc_mcontext.gregs[by_dwarf_number[i]];
	registers->pc = context->uc_mcontext.gregs[REG_RIP];
	registers->known = (1U << ARRAY_SIZE(by_dwarf_number)) - 1;
}

uint64_t machine_pointer_auth_mask(void)
{
	return 0;
}

MACHINE_FUNCTION(machine_call_on_stack, ".hidden",
		 "push %rbp\n"
		 "mov %rsp, %rbp\n"
		 ".cfi_def_cfa %rbp, 16\n.cfi_offset %rbp, -16\n"
		 "mov %rdx, %rsp\n"
		 "call *%rsi\n"
		 "leave\n"
		 ".cfi_def_cfa %rsp, 8\n.cfi_restore %rbp\n"
		 "ret\n");

#endif
