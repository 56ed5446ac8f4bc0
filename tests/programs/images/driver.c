// SPDX-License-Identifier: GPL-2.0-only
/* Compiled twice and joined with ld -r, it has a kernel module's shape: WHICH names each copy. */
#include "marks.h"

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)

extern volatile int counter;

static INLINE void poke(void)
{
	counter++; /* in poke */
}

/* One name for two functions of different sizes. */
static OUT_OF_LINE void probe(void)
{
#if WHICH == 1
	__asm__ volatile("nop"); /* in the first probe */
#else
	__asm__ volatile(".rept 200; nop; .endr"); /* in the second probe */
#endif
}

__attribute__((section(".init.text"))) void JOIN(start, WHICH)(void)
{
	poke(); /* start calls */
	probe();
}
