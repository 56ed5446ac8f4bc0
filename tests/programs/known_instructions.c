// SPDX-License-Identifier: GPL-2.0-only
/* On arm64, runs twice TURNS instructions besides its start and end. Usage: known_instructions TURNS */
#include <stdlib.h>

__attribute__((noipa)) static void count_down(unsigned long turns)
{
	__asm__ volatile("1: subs %0, %0, #1\n b.ne 1b" : "+r"(turns) : : "cc");
}

int main(int argc, char **argv)
{
	count_down(argc > 1 ? atol(argv[1]) : 1);
	return 0;
}
