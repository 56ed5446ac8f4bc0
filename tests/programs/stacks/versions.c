// SPDX-License-Identifier: GPL-2.0-only
/*
 * Built twice, with other names at the same addresses. Usage: versions early|late [REPLACEMENT].
 * With a replacement it deletes its own file at once, and later puts that in its place.
 */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include "work.h"

OWN_FRAME void EARLY(void)
{
	WORK(1);
}

OWN_FRAME void LATE(void)
{
	WORK(1);
}

int main(int argc, char **argv)
{
	if (argc > 2 && unlink(argv[0]))
		err(1, "%s", argv[0]);
	if (argc > 1 && !strcmp(argv[1], "early"))
		EARLY();
	if (argc > 2 && rename(argv[2], argv[0]))
		err(1, "%s", argv[2]);
	if (argc > 2 || (argc > 1 && !strcmp(argv[1], "late")))
		LATE();
	return 0;
}
