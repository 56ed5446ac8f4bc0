// SPDX-License-Identifier: GPL-2.0-only
/* Spends 60, 30 and 10 parts of its CPU time on three marked lines. */
#include <time.h>

#define STEPS 200000
#define PART_MS 4

/* One line of source, whatever the compiler makes of it. */
#define SPIN()                                   \
	for (long left = STEPS; left; left--)    \
	__asm__ volatile("" : "+r"(left) : : "memory")

__attribute__((noipa)) static long used_ms(void)
{
	struct timespec used;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return used.tv_sec * 1000 + used.tv_nsec / 1000000;
}

static inline __attribute__((always_inline)) void inner(void)
{
	SPIN(); /* sixty: größe */
}

__attribute__((noipa)) void heavy(void)
{
	for (long end = used_ms() + 60 * PART_MS; used_ms() < end;)
		inner(); /* the call of inner */
}

__attribute__((noipa)) void light(void)
{
	for (long end = used_ms() + 30 * PART_MS; used_ms() < end;)
		SPIN(); /* thirty */
	for (long end = used_ms() + 10 * PART_MS; used_ms() < end;)
		SPIN(); /* ten */
}

int main(void)
{
	heavy();
	light();
	return 0;
}
