// SPDX-License-Identifier: GPL-2.0-only
/* Repeats four equal beats in exactly 1 ms of CPU time, which every round sampling rate divides. */
#include "work.h"

#define BEAT_NS 250000

/* Jitter takes a few samples to move their phase, so chance evens out more slowly than usual. */
#define TURNS 60

#define BEAT(name)                         \
	OWN_FRAME void name(int64_t until) \
	{                                  \
		UNTIL(until)               \
		COUNT_DOWN(5000);          \
	}

BEAT(beat_1)
BEAT(beat_2)
BEAT(beat_3)
BEAT(beat_4)

int main(void)
{
	int64_t due = used_ns(), end = due + TURNS * turn_ns;

	while (due < end) {
		beat_1(due += BEAT_NS);
		beat_2(due += BEAT_NS);
		beat_3(due += BEAT_NS);
		beat_4(due += BEAT_NS);
	}
	return 0;
}
