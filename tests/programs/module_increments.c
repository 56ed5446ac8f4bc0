// SPDX-License-Identifier: GPL-2.0-only
/*
 *	module_increments THREADS SWITCHES [COMMAND...]
 *
 * Each thread raises the software increment through witness.ko and gives up its CPU, until it has
 * had that many context switches. Now and then it moves to the other of two CPUs. It prints its ID,
 * its increments and its switches. A child meanwhile raises a few, and then runs the command.
 */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define INCREMENT "/sys/module/witness/parameters/increment"
#define MAX_THREADS 16
#define ROUNDS_ON_A_CPU 250

static long wanted_switches;

static long switches(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw + usage.ru_nivcsw;
}

static void move_to(long cpu)
{
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	if (sched_setaffinity(0, sizeof(only), &only))
		err(1, "CPU %ld", cpu);
}

static void *work(void *argument)
{
	int witness = open(INCREMENT, O_WRONLY | O_CLOEXEC);
	long number = (long)argument, raised = 0, had = 0;

	for (long round = 0; had < wanted_switches; round++) {
		char digit = (char)('1' + (number + round * number) % 9);

		if (round % ROUNDS_ON_A_CPU == 0)
			move_to((number + round / ROUNDS_ON_A_CPU) % 2);
		if (pwrite(witness, &digit, 1, 0) != 1)
			err(1, INCREMENT);
		raised += digit - '0';
		sched_yield();

		long before = had;

		had = switches();
		if (had == before)
			usleep(20);
	}
	dprintf(STDOUT_FILENO, "%d %ld %ld\n", gettid(), raised, had);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[MAX_THREADS];
	long count = argc < 3 ? 0 : atol(argv[1]);
	int status = 0;

	if (count < 1 || count > MAX_THREADS)
		errx(2, "usage: THREADS SWITCHES [COMMAND...]");
	wanted_switches = atol(argv[2]);
	if (argv[3] && !fork()) {
		wanted_switches = 10;
		work(NULL);
		execv(argv[3], argv + 3);
		err(1, "%s", argv[3]);
	}
	for (long i = 1; i < count; i++)
		pthread_create(&threads[i], NULL, work, (void *)i);
	work(NULL);
	for (long i = 1; i < count; i++)
		pthread_join(threads[i], NULL);
	wait(&status);
	return !!status;
}
