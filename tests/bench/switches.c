// SPDX-License-Identifier: GPL-2.0-only
/* Usage: switches [only]. Prints the nanoseconds of a context switch, a fork and an exec. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "timing.h"

#define ROUND_TRIPS 2000
#define BATCH 100
#define CHILDREN 1000
#define SETTLE_SECONDS 2

static void require(int condition)
{
	if (!condition) {
		perror("switches");
		exit(1);
	}
}

static void reap(void)
{
	int status;

	require(wait(&status) > 0 && !status);
}

/*
 * On one CPU, each round trip is two switches between processes. A real-time policy makes them all
 * alike, and the shortest batch has no interrupt in it.
 */
static double time_switch(void)
{
	int there[2], back[2];
	int64_t shortest_ns = INT64_MAX;
	char token = 0;

	require(!pipe(there) && !pipe(back));
	require(!sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 }));
	if (!fork()) {
		for (int trip = 0; trip < ROUND_TRIPS; trip++)
			require(read(there[0], &token, 1) == 1 && write(back[1], &token, 1) == 1);
		_exit(0);
	}
	for (int batch = 0; batch < ROUND_TRIPS / BATCH; batch++) {
		int64_t start_ns = now_ns();

		for (int trip = 0; trip < BATCH; trip++)
			require(write(there[1], &token, 1) == 1 && read(back[0], &token, 1) == 1);

		int64_t elapsed_ns = now_ns() - start_ns;

		shortest_ns = elapsed_ns < shortest_ns ? elapsed_ns : shortest_ns;
	}
	reap();
	require(!sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){ 0 }));
	return (double)shortest_ns / (2 * BATCH);
}

/* Of every task, once the recorder has had time to catch up. */
static double busy_ns(void)
{
	char line[256];
	double busy = -1;

	sleep(SETTLE_SECONDS);

	FILE *statistics = fopen("/proc/schedstat", "r");

	require(statistics != NULL);
	while (busy < 0 && fgets(line, sizeof(line), statistics))
		/* NOLINTNEXTLINE(cert-err34-c) */
		sscanf(line, "cpu0 %*u %*u %*u %*u %*u %*u %lf", &busy);
	require(!fclose(statistics) && busy >= 0);
	return busy;
}

/* From the fork to the wait. The child execs `program`, unless that is NULL. */
static double time_child(const char *program)
{
	double earlier_ns = busy_ns(), start_ns = busy_ns();

	for (int child = 0; child < CHILDREN; child++) {
		if (!fork())
			_exit(program ? execl(program, program, "end", NULL) : 0);
		reap();
	}
	/* What goes on while nothing is forked is no cost of a fork. */
	return (busy_ns() - start_ns - (start_ns - earlier_ns)) / CHILDREN;
}

int main(int argc, char **argv)
{
	if (argc > 1 && !strcmp(argv[1], "end"))
		return 0;
	printf("switch %.2f\n", time_switch());
	fflush(stdout);
	if (argc > 1)
		return 0;
	printf("fork %.2f\n", time_child(NULL));
	fflush(stdout);
	printf("exec %.2f\n", time_child(argv[0]));
	return 0;
}
