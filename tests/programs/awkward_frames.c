// SPDX-License-Identifier: GPL-2.0-only
/* Runs once through frames that are hard to unwind, for a test that single-steps it. */
#include <alloca.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static volatile int size = 40;

static int compare(const void *a, const void *b)
{
	return *(const char *)a - *(const char *)b;
}

/* An aligned array beside one of unknown size makes gcc keep the CFA in memory. */
__attribute__((noinline)) static int realigned(int a, int b, int c, int d, int e, int f, int g)
{
	_Alignas(64) char aligned[64] = "stack";
	char *grown = alloca(size);

	snprintf(grown, size, "%s %d", aligned, a + b + c + d + e + f + g);
	qsort(grown, 5, 1, compare);
	return puts(grown);
}

__attribute__((cold, noinline)) static void complain(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
}

int main(int argc, char **argv)
{
	if (size)
		complain();
	/* This reaches the multiplications whose call-frame information glibc has wrong. */
	printf("%g\n", strtod("1.2345678901234567890123456789e300", argv));
	return realigned(argc, size, size, size, size, size, size) < 0;
}
