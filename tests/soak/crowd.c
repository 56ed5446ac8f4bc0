// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: crowd THREADS STRETCH_MS STRETCHES
 *
 * Threads that spin and nap at random, until the stretches have passed or SIGTERM comes. They are
 * also their own witness: the scheduler adds up a free-running clock for each at every switch.
 *
 * The output is a line of the threads' IDs. Then, at the start and after each stretch, a line of
 * CLOCK_MONOTONIC and the process's CPU time, and of each thread's CPU time, perf's task clock and
 * context switches. Times are in nanoseconds.
 */
#include <err.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define MAX_THREADS 256
#define LONGEST_BURST_NS 8000000
#define LONGEST_NAP_US 500

struct worker {
	pid_t tid;
	clockid_t clock;
	int task_clock, switches;
	unsigned int seed;
};

static sem_t started;

static long long read_ns(clockid_t clock)
{
	struct timespec time;

	if (clock_gettime(clock, &time))
		err(1, "clock_gettime");
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static int open_counter(pid_t tid, enum perf_sw_ids event)
{
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = PERF_TYPE_SOFTWARE,
		.config = event,
	};
	long counter = syscall(SYS_perf_event_open, &attributes, tid, -1, -1, 0);

	if (counter < 0)
		err(1, "perf_event_open");
	return (int)counter;
}

static long long read_counter(int counter)
{
	long long count;

	if (read(counter, &count, sizeof(count)) != sizeof(count))
		err(1, "reading a counter");
	return count;
}

/* Under -icount a NOP takes as long as any instruction, and QEMU translates it into nothing. */
static void spin_until(long long end_ns)
{
	while (read_ns(CLOCK_MONOTONIC) < end_ns)
		for (int i = 0; i < 2048; i++)
			__asm__ volatile(".rept 62; nop; .endr");
}

static void *work(void *argument)
{
	struct worker *worker = argument;

	worker->tid = gettid();
	sem_post(&started);
	for (;;) {
		spin_until(read_ns(CLOCK_MONOTONIC) + rand_r(&worker->seed) % LONGEST_BURST_NS);
		usleep(rand_r(&worker->seed) % LONGEST_NAP_US);
	}
	return NULL;
}

static void start(struct worker *worker)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, work, worker) ||
	    pthread_getcpuclockid(thread, &worker->clock))
		errx(1, "cannot start a thread");
	sem_wait(&started);
	worker->task_clock = open_counter(worker->tid, PERF_COUNT_SW_TASK_CLOCK);
	worker->switches = open_counter(worker->tid, PERF_COUNT_SW_CONTEXT_SWITCHES);
}

static void testify(const struct worker *workers, long count)
{
	long long now_ns = read_ns(CLOCK_MONOTONIC);

	printf("%lld %lld", now_ns, read_ns(CLOCK_PROCESS_CPUTIME_ID));
	for (long i = 0; i < count; i++)
		printf(" %lld %lld %lld", read_ns(workers[i].clock),
		       read_counter(workers[i].task_clock), read_counter(workers[i].switches));
	putchar('\n');
	fflush(stdout);
}

static long number(const char *text, long most)
{
	char *end;
	long value = strtol(text, &end, 10);

	if (*end || value < 1 || value > most)
		errx(2, "%s is not a number from 1 to %ld", text, most);
	return value;
}

int main(int argc, char **argv)
{
	static struct worker workers[MAX_THREADS];
	struct timespec stretch;
	long count, ms, left;
	sigset_t stop;

	if (argc != 4)
		errx(2, "usage: crowd THREADS STRETCH_MS STRETCHES");
	count = number(argv[1], MAX_THREADS);
	ms = number(argv[2], 1000000);
	left = number(argv[3], 1000000);
	stretch = (struct timespec){ ms / 1000, ms % 1000 * 1000000 };

	/* So that no worker runs on this CPU between two readings of one line. */
	if (sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK,
			       &(struct sched_param){ .sched_priority = 1 }))
		err(1, "sched_setscheduler");
	sigemptyset(&stop);
	sigaddset(&stop, SIGTERM);
	sigprocmask(SIG_BLOCK, &stop, NULL);
	sem_init(&started, 0, 0);
	for (long i = 0; i < count; i++) {
		workers[i].seed = i;
		start(&workers[i]);
		printf("%d%c", workers[i].tid, i + 1 < count ? ' ' : '\n');
	}
	for (testify(workers, count); left--; testify(workers, count))
		if (sigtimedwait(&stop, NULL, &stretch) == SIGTERM)
			left = 0;
	return 0;
}
