// SPDX-License-Identifier: GPL-2.0-only
/* Runs with stack and frame pointers that lead nowhere. */
#include "work.h"

OWN_FRAME void spin_astray(uintptr_t pointer)
{
	long steps = 1000000;
	uintptr_t sp, fp;

#ifdef __aarch64__
	__asm__ volatile("mov %0, sp; mov %1, x29; mov sp, %3; mov x29, %3\n"
			 "1: subs %2, %2, 1; b.ne 1b\n"
			 "mov sp, %0; mov x29, %1"
			 : "=&r"(sp), "=&r"(fp), "+&r"(steps)
			 : "r"(pointer)
			 : "cc");
#else
	__asm__ volatile("mov %%rsp, %0; mov %%rbp, %1; mov %3, %%rsp; mov %3, %%rbp\n"
			 "1: dec %2; jnz 1b\n"
			 "mov %0, %%rsp; mov %1, %%rbp"
			 : "=&r"(sp), "=&r"(fp), "+&r"(steps)
			 : "r"(pointer)
			 : "cc");
#endif
	used_ns(); /* so that the return address is on the stack */
}

OWN_FRAME void afterwards(void)
{
	WORK(1);
}

int main(void)
{
	static const uintptr_t pointers[] = { 0, 0x1230, 0xffff800000001000, 0x8000000000000000,
					      0xfffffffffffffff0 };

	for (size_t i = 0; i < sizeof(pointers) / sizeof(*pointers); i++)
		FOR_TURNS(0.3)
	spin_astray(pointers[i]);
	afterwards();
	return 0;
}
