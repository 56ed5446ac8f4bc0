// SPDX-License-Identifier: GPL-2.0-only
/* Functions so short that their time goes into prologues and epilogues. */
#include <string.h>

#include "work.h"

#ifdef __aarch64__
#define CALLEE_SAVED "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27", "x28"
#elif defined(__x86_64__)
#define CALLEE_SAVED "rbx", "r12", "r13", "r14", "r15"
#else
#define CALLEE_SAVED "ebx", "esi", "edi"
#endif

#define REPEAT(call)                    \
	FOR_TURNS(1)                    \
	for (int i = 0; i < 10000; i++) \
	call

OWN_FRAME void tiny(char *bytes)
{
	OPAQUE(bytes);
}

OWN_FRAME void saves_registers(void)
{
	char bytes[200];

	__asm__ volatile("" : : : CALLEE_SAVED);
	tiny(bytes);
}

OWN_FRAME void grows(int size)
{
	char bytes[size];

	bytes[0] = 0;
	tiny(bytes);
	saves_registers();
}

/* With both kinds of local, x86 finds its caller through an expression. */
OWN_FRAME void realigns(int size)
{
	_Alignas(256) char aligned[256];
	char bytes[size];

	aligned[0] = bytes[0] = 0;
	tiny(aligned);
	tiny(bytes);
}

OWN_FRAME void prologues(void)
{
	REPEAT(grows(i % 64 + 1));
}

OWN_FRAME void realigned(void)
{
	REPEAT(realigns(i % 64 + 1));
}

OWN_FRAME void clocks(void)
{
	struct timespec now;

	REPEAT(clock_gettime(CLOCK_MONOTONIC_COARSE, &now));
}

int main(int argc, char **argv)
{
	for (int round = 0; round < 3 && argc > 1; round++) {
		if (!strcmp(argv[1], "prologues"))
			prologues();
		else if (!strcmp(argv[1], "realigned"))
			realigned();
		else
			clocks();
	}
	return 0;
}
