// SPDX-License-Identifier: GPL-2.0-only
/* Visits an empty function argv[1] times: a region for hprof, and with -pg a call for uftrace. */
#include <stdlib.h>

#include <hprof/region.h>

__attribute__((noipa)) static void visit(void)
{
	HPROF_REGION("visit");
}

int main(int argc, char **argv)
{
	for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left; left--)
		visit();
	return 0;
}
