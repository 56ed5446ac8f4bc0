// SPDX-License-Identifier: GPL-2.0-only
/* Uses regions in the way that its first argument names. Each touch_*() faults a known number of
 * times. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <hprof/emit.h>
#include <hprof/region.h>

#define PAGE 4096

#define TOUCHER(name)                                                                    \
	__attribute__((noipa)) static void touch_##name(size_t pages)                    \
	{                                                                                \
		volatile char *memory = mmap(NULL, pages * PAGE, PROT_READ | PROT_WRITE, \
					     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);        \
                                                                                         \
		for (size_t i = 0; i < pages; i++)                                       \
			memory[i * PAGE] = 1;                                            \
		munmap((void *)memory, pages *PAGE);                                     \
	}

TOUCHER(outside)
TOUCHER(setup)
TOUCHER(event)
TOUCHER(fit)
TOUCHER(worker)
TOUCHER(child)

static long count;

static void *work(void *unused)
{
	HPROF_REGION("worker");

	touch_worker(25);
	return unused;
}

static void phases(void)
{
	pthread_t threads[2];

	touch_outside(10);
	hprof_region_begin("setup");
	touch_setup(30);
	for (int i = 0; i < 2; i++)
		pthread_create(&threads[i], NULL, work, NULL);
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	hprof_region_end("setup");
	for (int event = 100; event < 110; event++) {
		HPROF_REGION_ITERATION("event", event);

		touch_event(4);
		for (int i = 0; i < 3; i++) {
			HPROF_REGION_BEGIN("fit");
			touch_fit(2);
			HPROF_REGION_END("fit");
		}
		if (event == 107)
			usleep(50000);
	}
	touch_outside(10);
}

static void spin(void)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)
		for (volatile int i = 0; i < 100000; i++)
			continue;
}

__attribute__((noipa)) static void spin_in_first(void)
{
	spin();
	__asm__ volatile("");
}

__attribute__((noipa)) static void spin_in_second(void)
{
	spin();
	__asm__ volatile("nop");
}

static void spins(void)
{
	HPROF_REGION_BEGIN("first");
	spin_in_first();
	HPROF_REGION_END("first");
	HPROF_REGION_BEGIN("second");
	spin_in_second();
	HPROF_REGION_END("second");
}

static void visits(void)
{
	HPROF_REGION("all");

	for (long i = 0; i < count; i++) {
		HPROF_REGION("visit");
	}
}

static void threads(void)
{
	for (long i = 0; i < count; i++) {
		pthread_t thread;

		pthread_create(&thread, NULL, work, NULL);
		pthread_join(thread, NULL);
	}
}

static void unbalanced(void)
{
	hprof_region_end("stray");
	hprof_region_begin("outer");
	hprof_region_begin("inner");
	hprof_region_end("outer");
	hprof_region_begin("endless");
}

static void killed(void)
{
	HPROF_REGION("doomed");

	visits();
	raise(SIGKILL);
}

static void forks(void)
{
	HPROF_REGION("parent");

	for (int uses_regions = 0; uses_regions < 2; uses_regions++) {
		if (!fork()) {
			if (uses_regions)
				hprof_region_begin("child");
			touch_child(20);
			if (uses_regions)
				hprof_region_end("child");
			_exit(0);
		}
		wait(NULL);
	}
}

static void execs(void)
{
	hprof_region_begin("before");
	hprof_region_end("before");
	execl("/proc/self/exe", "phases", "visits", "5", NULL);
}

static void pauses(void)
{
	HPROF_REGION("all");

	for (int i = 0; i < 4; i++) {
		(i % 2 ? hprof_resume : hprof_pause)();
		printf("%d", hprof_is_recording());
		hprof_region_begin(i % 2 ? "seen" : "unseen");
		(i % 2 ? touch_event : touch_outside)(10);
		hprof_region_end(i % 2 ? "seen" : "unseen");
	}
}

static void await_line(const char *word)
{
	puts(word);
	fflush(stdout);
	getchar();
}

static void await_recorder(void)
{
	while (!hprof_is_recording())
		usleep(1000);
}

/* It has no event between the recorder's coming and its first samples. */
static void late(void)
{
	HPROF_REGION("outer");
	HPROF_REGION("inner");

	puts("inside");
	fflush(stdout);
	await_recorder();
	for (int i = 0; i < 60; i++) {
		touch_event(10);
		usleep(5000);
	}
	visits();
}

/* Its parent stops the recorder for the first part. */
static void flood(void)
{
	HPROF_REGION("flood");

	await_recorder();
	await_line("ready");
	visits();
	await_line("flooded");
	visits();
}

static void deep(void)
{
	for (long i = 0; i < count; i++)
		hprof_region_begin("deep");
	for (long i = 0; i < count; i++)
		hprof_region_end("deep");
	visits();
}

/* As wrappers and hooks do. A user's region begins in one function and ends in another. */
static void emits(void)
{
	static const int members[] = { 0, 2, 4, 7 };
	const uint32_t send = hprof_define_region(HPROF_REGION_MPI, "MPI_Send", NULL, 0);
	const uint32_t start = hprof_define_region(HPROF_REGION_FUNCTION, "start", "a.c", 3);

	hprof_emit_rank(2, 8, 99);
	hprof_emit_clock_offset(5, -7, 9);
	hprof_emit_communicator(77, "some", members, 4);
	hprof_emit_enter(start, NULL);
	hprof_region_begin("phase");
	hprof_emit_leave(start);
	for (int i = 0; i < 3; i++) {
		hprof_emit_enter(send, __builtin_return_address(0));
		hprof_emit_message(HPROF_TRACE_SEND,
				   &(struct hprof_message){ 77, i, 1000, .peer = 7, .tag = -i });
		hprof_emit_leave(send);
	}
	hprof_region_end("phase");
}

/* The library's descriptors become files of the program's own, which must stay as they are. */
static void closes(void)
{
	char byte;
	int ends[2];

	visits();
	closefrom(3);
	if (pipe2(ends, O_NONBLOCK) || write(ends[1], "x", 1) != 1)
		abort();
	for (int fd = 5; fd < 1100; fd++)
		dup2(ends[0], fd);
	errno = EDOM;
	visits();
	if (errno != EDOM)
		abort();
	count = 1;
	threads();
	if (read(ends[0], &byte, 1) != 1)
		abort();
}

int main(int argc, char **argv)
{
#define WAY(name)           \
	{                   \
#name, name \
	}
	static const struct {
		const char *name;
		void (*run)(void);
	} ways[] = { WAY(phases), WAY(spins), WAY(visits), WAY(threads), WAY(unbalanced),
		     WAY(killed), WAY(forks), WAY(execs),  WAY(pauses),	 WAY(late),
		     WAY(flood),  WAY(deep),  WAY(emits),  WAY(closes) };

	count = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
	for (size_t i = 0; i < sizeof(ways) / sizeof(*ways); i++)
		if (!strcmp(argv[1], ways[i].name))
			ways[i].run();
	return 0;
}
