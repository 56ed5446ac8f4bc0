/* SPDX-License-Identifier: GPL-2.0-only */
/* All that the runtime knows of x86-64 and arm64. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/cdefs.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include <hprof/records.h>

/* Where a walk starts. */
struct registers {
	uint64_t pc;
	uint64_t values[HPROF_REGISTERS]; /* by DWARF number */
	uint32_t known;			  /* a bit for each */
};

void registers_from_context(struct registers *registers, const ucontext_t *context);

/* The bits that pointer authentication sets in a return address. */
uint64_t machine_pointer_auth_mask(void);

/* `top` is aligned to 16 bytes. */
void machine_call_on_stack(void *argument, void (*function)(void *), void *top);

#ifdef __aarch64__

#define MACHINE_SP 31
#define MACHINE_SYSCALL_NUMBER 8
#define MACHINE_SYSCALL_RESULT 0
#define MACHINE_SYSCALL_CODE 0xd4000001
#define MACHINE_SYSCALL_SIZE 4

static __always_inline long machine_syscall(long number, long a, long b, long c, long d, long e,
					    long f)
{
	register long x8 __asm__("x8") = number;
	register long x0 __asm__("x0") = a;
	register long x1 __asm__("x1") = b;
	register long x2 __asm__("x2") = c;
	register long x3 __asm__("x3") = d;
	register long x4 __asm__("x4") = e;
	register long x5 __asm__("x5") = f;

	__asm__ volatile("svc #0"
			 : "+r"(x0)
			 : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
			 : "memory");
	return x0;
}

/* The registers that survive a call, in the function that this is written in. */
static __always_inline void registers_here(struct registers *registers)
{
	__asm__ volatile("stp x19, x20, [%1, #19 * 8]\n"
			 "stp x21, x22, [%1, #21 * 8]\n"
			 "stp x23, x24, [%1, #23 * 8]\n"
			 "stp x25, x26, [%1, #25 * 8]\n"
			 "stp x27, x28, [%1, #27 * 8]\n"
			 "stp x29, x30, [%1, #29 * 8]\n"
			 "mov %0, sp\n"
			 "str %0, [%1, #31 * 8]\n"
			 "adr %0, .\n"
			 : "=&r"(registers->pc)
			 : "r"(registers->values)
			 : "memory");
	registers->known = ~0U << 19;
}

#else

#define MACHINE_SP 7
#define MACHINE_SYSCALL_NUMBER 0
#define MACHINE_SYSCALL_RESULT 0
#define MACHINE_SYSCALL_CODE 0x050f
#define MACHINE_SYSCALL_SIZE 2

static __always_inline long machine_syscall(long number, long a, long b, long c, long d, long e,
					    long f)
{
	register long r10 __asm__("r10") = d;
	register long r8 __asm__("r8") = e;
	register long r9 __asm__("r9") = f;

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	return number;
}

/* The registers that survive a call, in the function that this is written in. */
static __always_inline void registers_here(struct registers *registers)
{
	__asm__ volatile("mov %%rbx, 3 * 8(%1)\n"
			 "mov %%rbp, 6 * 8(%1)\n"
			 "mov %%rsp, 7 * 8(%1)\n"
			 "mov %%r12, 12 * 8(%1)\n"
			 "mov %%r13, 13 * 8(%1)\n"
			 "mov %%r14, 14 * 8(%1)\n"
			 "mov %%r15, 15 * 8(%1)\n"
			 "1: lea 1b(%%rip), %0\n"
			 : "=&a"(registers->pc)
			 : "r"(registers->values)
			 : "memory");
	registers->known = 0xf0c8;
}

#endif

static inline bool machine_syscall_forks(uint64_t number)
{
#ifdef SYS_fork
	if (number == SYS_fork || number == SYS_vfork)
		return true;
#endif
	return number == SYS_clone || number == SYS_clone3;
}

/* Assembly for an exported function, or with ".hidden" one of the runtime's own. */
#define MACHINE_FUNCTION(name, visibility, body)                                               \
	__asm__(".pushsection .text\n.globl " #name "\n" visibility " " #name "\n.type " #name \
		", %function\n.p2align 4\n" #name ":\n.cfi_startproc\n" body                   \
		".cfi_endproc\n.size " #name ", . - " #name "\n.popsection")

/*
 * Exports `name`, which calls `hook` with its first two arguments and then jumps to the function
 * that the hook returns. That one gets three arguments, and sees the job as its caller.
 */
#ifdef __aarch64__
#define MACHINE_FORWARDER(name, hook)                                        \
	MACHINE_FUNCTION(name, ".globl",                                     \
			 "stp x0, x1, [sp, #-32]!\n.cfi_def_cfa_offset 32\n" \
			 "stp x2, x30, [sp, #16]\n.cfi_offset 30, -8\n"      \
			 "bl " #hook "\nmov x16, x0\n"                       \
			 "ldp x2, x30, [sp, #16]\n.cfi_restore 30\n"         \
			 "ldp x0, x1, [sp], #32\n.cfi_def_cfa_offset 0\nbr x16\n")
#else
#define MACHINE_PUSH(name) "push %" #name "\n.cfi_adjust_cfa_offset 8\n"
#define MACHINE_POP(name) "pop %" #name "\n.cfi_adjust_cfa_offset -8\n"
#define MACHINE_FORWARDER(name, hook)                                                  \
	MACHINE_FUNCTION(name, ".globl",                                               \
			 "endbr64\n" MACHINE_PUSH(rdi) MACHINE_PUSH(rsi)               \
				 MACHINE_PUSH(rdx) "call " #hook "\n" MACHINE_POP(rdx) \
					 MACHINE_POP(rsi) MACHINE_POP(rdi) "jmp *%rax\n")
#endif
