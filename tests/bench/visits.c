// SPDX-License-Identifier: GPL-2.0-only
/*
 * Visits an empty function argv[1] times: a region for hprof, and with -pg a call for uftrace. With
 * argv[2], it spins for up to that many rounds inside and between the visits.
 */
#include <stdlib.h>

#include <hprof/region.h>

static inline __attribute__((always_inline)) void spin(long most)
{
	for (volatile long left = random() % most; left; left--)
		continue;
}

__attribute__((noinline)) static void visit(void)
{
	HPROF_REGION("visit");

	__asm__ volatile("");
}

static void visit_unevenly(long most)
{
	spin(most);

	HPROF_REGION("visit");

	spin(most);
}

int main(int argc, char **argv)
{
	for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left; left--)
		argc > 2 ? visit_unevenly(strtol(argv[2], NULL, 10)) : visit();
	return 0;
}
