/* SPDX-License-Identifier: GPL-2.0-only */
/* A workload times itself, so that a profiler's start and end stay out of the measurement. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static inline int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* What a profiler does once for each program, such as reading its tables, is no cost of a sample.
 */
static inline int64_t start_after_pause(void)
{
	nanosleep(&(struct timespec){ .tv_nsec = 200000000 }, NULL);
	return now_ns();
}

/* $WORK_PERCENT shortens a run. */
static inline long rounds(long in_full)
{
	const char *percent = getenv("WORK_PERCENT");

	return percent ? in_full * strtol(percent, NULL, 10) / 100 : in_full;
}

static inline void print_elapsed(int64_t start_ns)
{
	printf("elapsed %lld\n", (long long)(now_ns() - start_ns));
}
