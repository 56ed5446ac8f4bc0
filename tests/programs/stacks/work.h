/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Spends CPU time in known frames, for tests/stack_kinds.py. Time comes in turns of
 * $STACKS_TURN_MS, and a program first sleeps for $STACKS_DELAY_MS.
 */
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#ifdef __clang__
#define OWN_FRAME __attribute__((noinline, used, disable_tail_calls))
#else
#define OWN_FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif
#define NO_FRAME inline __attribute__((always_inline))

/* Makes the compiler believe that a value is read and changed. */
#define OPAQUE(value) __asm__ volatile("" : "+r"(value) : : "memory")

static int64_t turn_ns = 50000000;

__attribute__((constructor)) static void read_settings(void)
{
	const char *turn = getenv("STACKS_TURN_MS"), *delay = getenv("STACKS_DELAY_MS");

	if (turn)
		turn_ns = strtoll(turn, NULL, 10) * 1000000;
	for (long left = delay ? strtol(delay, NULL, 10) : 0; left > 0; left -= 10)
		usleep(10000);
}

__attribute__((noinline, unused)) static int64_t used_ns(void)
{
	struct timespec used;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return used.tv_sec * INT64_C(1000000000) + used.tv_nsec;
}

/* Macros, so that the time is the user's own. */
#define COUNT_DOWN(steps)                            \
	for (long left_ = (steps); left_; left_--) { \
		OPAQUE(left_);                       \
	}
#define UNTIL(end_ns) for (int64_t end_ = (end_ns); used_ns() < end_;)
#define FOR_TURNS(turns) UNTIL(used_ns() + (int64_t)((turns) * (double)turn_ns))
#define WORK(turns) FOR_TURNS(turns) COUNT_DOWN(100000)
