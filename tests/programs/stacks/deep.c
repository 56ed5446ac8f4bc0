// SPDX-License-Identifier: GPL-2.0-only
/* Usage: deep FRAMES. Two callers share that many frames, at the same addresses. */
#include "work.h"

#ifndef FRAME_BYTES
#define FRAME_BYTES 0
#endif

OWN_FRAME void left_floor(void)
{
	WORK(0.25);
}

OWN_FRAME void right_floor(void)
{
	WORK(0.25);
}

static void (*bottom)(void);

/* NOLINTNEXTLINE(misc-no-recursion) */
OWN_FRAME void recurse(long frames)
{
#if FRAME_BYTES
	char bytes[FRAME_BYTES], *address = bytes;

	OPAQUE(address);
#endif
	if (frames > 1)
		recurse(frames - 1);
	else
		bottom();
}

OWN_FRAME void left(long frames)
{
	bottom = left_floor;
	recurse(frames);
}

OWN_FRAME void right(long frames)
{
	bottom = right_floor;
	recurse(frames);
}

int main(int argc, char **argv)
{
	for (int round = 0; round < 4 && argc > 1; round++) {
		left(strtol(argv[1], NULL, 10));
		right(strtol(argv[1], NULL, 10));
	}
	return 0;
}
