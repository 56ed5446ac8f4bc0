// SPDX-License-Identifier: GPL-2.0-only
/* Splits its work 60/30/10 among three functions. Usage: shares MILLISECONDS of CPU time. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define STEPS 100000

static volatile unsigned long state = 1;

/* Each loop is on one line, so that a sample's line is known. */
__attribute__((noipa)) static void sixty(unsigned long x)
{
	for (long i = 0; i < 6 * STEPS; i++) x = x * x + 60; /* hot: sixty */
	state = x;
}

__attribute__((noipa)) static void thirty(unsigned long x)
{
	for (long i = 0; i < 3 * STEPS; i++) x = x * x + 30; /* hot: thirty */
	state = x;
}

__attribute__((noipa)) static void ten(unsigned long x)
{
	for (long i = 0; i < STEPS; i++) x = x * x + 10; /* hot: ten */
	state = x;
}

int main(int argc, char **argv)
{
	while (argc > 1 && clock() < atol(argv[1]) * (CLOCKS_PER_SEC / 1000)) {
		sixty(state);
		thirty(state);
		ten(state);
	}
	printf("%lu\n", state);
	return 0;
}
