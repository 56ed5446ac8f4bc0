// SPDX-License-Identifier: GPL-2.0-only
/* Two OpenMP threads. Either one works while the other waits, or one hands itself iterations. */
#include <omp.h>
#include <string.h>
#include <time.h>

static double cpu_seconds(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* Until both threads have had a CPU for a while, however a busy machine shares them out. */
__attribute__((noinline)) static void work(void)
{
	const double enough = cpu_seconds(CLOCK_THREAD_CPUTIME_ID) + 0.05;

	for (double own = 0;
	     own < enough || (own < 20 && cpu_seconds(CLOCK_PROCESS_CPUTIME_ID) - own < 0.1);
	     own = cpu_seconds(CLOCK_THREAD_CPUTIME_ID))
		for (volatile int i = 0; i < 100000; i++)
			;
}

int main(int argc, char **argv)
{
	if (argc > 1 && !strcmp(argv[1], "dynamic")) {
#pragma omp parallel num_threads(1)
		while (cpu_seconds(CLOCK_THREAD_CPUTIME_ID) < 0.1) {
#pragma omp for schedule(dynamic) nowait
			for (int i = 0; i < 100000; i++)
				__asm__ volatile("");
		}
		return 0;
	}
#pragma omp parallel num_threads(2)
	if (!omp_get_thread_num())
		work();
	return 0;
}
