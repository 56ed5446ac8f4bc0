// SPDX-License-Identifier: GPL-2.0-only
/* A fixed amount of work at the bottom of a stack of 32 frames. */
#include "timing.h"

/* Above them are main(), two frames of the C library and _start. */
#define RECURSIVE_FRAMES 28
#define DESCENTS 40000
#define STEPS 20000

static volatile uint64_t sink;

__attribute__((noinline)) static void descend(int frames)
{
	if (frames > 1) {
		descend(frames - 1);
		sink++; /* keeps the call from becoming a jump */
		return;
	}
	for (int step = 0; step < STEPS; step++)
		sink += step;
}

int main(void)
{
	int64_t start_ns = start_after_pause();

	for (volatile long left = rounds(DESCENTS); left; left--) /* one call site */
		descend(RECURSIVE_FRAMES);
	print_elapsed(start_ns);
	return 0;
}
