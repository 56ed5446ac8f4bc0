// SPDX-License-Identifier: GPL-2.0-only
/* Chooses its code as it is loaded, as libraries do by the CPU. */
#include <stdio.h>

static int chosen(void)
{
	return 42;
}

static int (*choose(void))(void)
{
	return chosen;
}

int answer(void) __attribute__((ifunc("choose")));

__attribute__((constructor(101))) static void earliest(void)
{
	printf("%d\n", answer());
}

int main(void)
{
	return 0;
}
