// SPDX-License-Identifier: GPL-2.0-only
/* Usage: spread DESCENTS. Shares that work among threads, one bound to each CPU. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "timing.h"

#define MAX_THREADS 64
#define MAX_FRAMES 40
#define TURNS 50
#define STEPS 400

static __thread volatile uint64_t sink;
static long descents_each;

__attribute__((noinline)) static void descend(long frames)
{
	if (frames > 1) {
		descend(frames - 1);
		sink++; /* keeps the call from becoming a jump */
		return;
	}
	for (int turn = 0; turn < TURNS; turn++) {
		for (int step = 0; step < STEPS; step++)
			sink += step;
		/* Gives the next emulated CPU its turn. Left alone, QEMU starves the later ones. */
		__asm__ volatile("yield");
	}
}

static void *work(void *unused)
{
	for (long descent = 0; descent < descents_each; descent++)
		descend(descent * 7 % MAX_FRAMES);
	return unused;
}

int main(int argc, char **argv)
{
	long cpus = sysconf(_SC_NPROCESSORS_ONLN);
	pthread_t threads[MAX_THREADS];

	if (argc != 2 || cpus > MAX_THREADS)
		return 2;
	descents_each = strtol(argv[1], NULL, 10) / cpus;

	int64_t start_ns = start_after_pause();

	for (long cpu = 0; cpu < cpus; cpu++) {
		pthread_attr_t attributes;
		cpu_set_t only;

		CPU_ZERO(&only);
		CPU_SET(cpu, &only);
		pthread_attr_init(&attributes);
		pthread_attr_setaffinity_np(&attributes, sizeof(only), &only);
		if (pthread_create(&threads[cpu], &attributes, work, NULL))
			return 1;
	}
	for (long cpu = 0; cpu < cpus; cpu++)
		pthread_join(threads[cpu], NULL);
	print_elapsed(start_ns);
	return 0;
}
