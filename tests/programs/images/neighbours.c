// SPDX-License-Identifier: GPL-2.0-only
/* A library whose local functions lie between exported ones. Build with -fno-toplevel-reorder. */
#include "marks.h"

volatile int counter;

void before(void)
{
	counter++;
}

static OUT_OF_LINE void local(void)
{
	MARK(local);
}

/* Assembly often gives no size. */
__asm__(".text\n"
	".globl unsized\n"
	".type unsized, %function\n"
	"unsized: .cfi_startproc\n"
	"nop\n"
	"inside_unsized: ret\n"
	".cfi_endproc");

static OUT_OF_LINE void after_unsized(void)
{
	counter += 3;
}

void __real_name(void)
{
	local();
	after_unsized();
}

__attribute__((weak, alias("__real_name"))) void plain_name(void);
