// SPDX-License-Identifier: GPL-2.0-only
/* The parts take turns many times, so that a change in the machine's speed falls on all alike. */
#include "cmd/doctor_workload.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"

#define CPU_TIME_NS (1500 * NS_PER_MS)
#define TURNS_FOR_A_PERCENT 10000
#define INSTRUCTIONS_IN_A_TURN 2

static __attribute__((noinline)) void spin(uint64_t turns)
{
#if defined(__x86_64__)
	__asm__ volatile(".p2align 4\n1: dec %0\njnz 1b" : "+r"(turns) : : "cc");
#else
	__asm__ volatile(".p2align 4\n1: subs %0, %0, 1\nb.ne 1b" : "+r"(turns) : : "cc");
#endif
}

/*
 * The linker exports these, so that they keep their names in a stripped hprof. What follows the
 * call keeps the frame on the stack, and the three from being merged.
 */
#define DEFINE_PART(number)                                                    \
	__attribute__((noinline)) void hprof_workload_##number(uint64_t turns) \
	{                                                                      \
		spin(turns);                                                   \
		__asm__ volatile("" : : "r"(number));                          \
	}

DEFINE_PART(1)
DEFINE_PART(2)
DEFINE_PART(3)

const struct workload_part workload_parts[WORKLOAD_PARTS] = {
	{ "hprof_workload_1", hprof_workload_1, 60 },
	{ "hprof_workload_2", hprof_workload_2, 30 },
	{ "hprof_workload_3", hprof_workload_3, 10 },
};

static uint64_t user_time_ns(void)
{
	struct rusage usage = { 0 };

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_utime.tv_sec * NS_PER_S + usage.ru_utime.tv_usec * NS_PER_US;
}

int workload_main(void)
{
	uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID), start_user_ns = user_time_ns();
	struct workload_account account = { 0 };

	while (account.cpu_ns < CPU_TIME_NS) {
		/* Rounds differ in length, so that no sampling period can keep step with them. */
		uint64_t unit = TURNS_FOR_A_PERCENT + random() % TURNS_FOR_A_PERCENT;

		for (int i = 0; i < WORKLOAD_PARTS; i++) {
			uint64_t turns = unit * workload_parts[i].percent;

			workload_parts[i].run(turns);
			account.instructions += turns * INSTRUCTIONS_IN_A_TURN;
		}
		account.cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
	}
	account.user_ns = user_time_ns() - start_user_ns;
	return write(STDOUT_FILENO, &account, sizeof(account)) != sizeof(account);
}
