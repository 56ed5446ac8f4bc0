// SPDX-License-Identifier: GPL-2.0-only
/* Calls whose counts and nesting are known. The first argument chooses which. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <hprof/region.h>

#define APART __attribute__((noinline))

static volatile long sink;
static jmp_buf landing;

static inline long tiny(long x)
{
	return x * x % 7 + x / 3;
}

APART static long small(long x)
{
	return (x * 31 % 1009 + x / 13) % 101;
}

APART static void sweep(long count)
{
	for (long i = 0; i < count; i++)
		sink += tiny(i) + small(i);
}

APART static void fall(int depth)
{
	if (depth)
		fall(depth - 1);
	else if (sink >= 0)
		longjmp(landing, 1);
}

/* Its frame is larger than that of the calls which longjmp() has ended. */
APART static void recover(void)
{
	volatile char room[512];

	room[sink & 1] = 0;
	sink += room[sink & 1];
}

APART static void jump(void)
{
	for (volatile int i = 0; i < 100; i++) {
		if (!setjmp(landing))
			fall(2);
		if (i % 2)
			recover();
	}
}

static void handle(int number)
{
	sink += number;
}

APART static void interrupt(void)
{
	raise(SIGUSR1);
	recover();
}

APART static void quit(void)
{
	pthread_exit(NULL);
}

static void *work(void *unused)
{
	sweep(10);
	quit();
	return unused;
}

APART static void visit(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);

	if (!library || chdir("/"))
		abort();
	((void (*)(void))dlsym(library, "plugin"))();
	dlclose(library);
}

APART static long dive(long depth)
{
	return depth ? dive(depth - 1) + sink : 0;
}

APART static void dawdle(void)
{
	for (int left = rand() % 1000; left; left--)
		sink++;
}

int main(int argc, char **argv)
{
	char room[65536];
	pthread_t thread;

	errno = EDOM;
	if (!strcmp(argv[1], "sweep")) {
		for (int i = 0; i < 10; i++) {
			HPROF_REGION("time step");

			sweep(atol(argv[2]));
		}
		printf("%ld %d\n", sink, errno == EDOM);
	} else if (!strcmp(argv[1], "jump")) {
		jump();
	} else if (!strcmp(argv[1], "signal")) {
		sigaltstack(&(stack_t){ .ss_sp = room, .ss_size = sizeof(room) }, NULL);
		sigaction(SIGUSR1,
			  &(struct sigaction){ .sa_handler = handle, .sa_flags = SA_ONSTACK },
			  NULL);
		interrupt();
	} else if (!strcmp(argv[1], "spawn")) {
		pthread_create(&thread, NULL, work, NULL);
		pthread_join(thread, NULL);
		if (fork())
			wait(NULL);
		recover();
	} else if (!strcmp(argv[1], "dawdle")) {
		for (int i = 0; i < 100000; i++)
			dawdle();
	} else if (!strcmp(argv[1], "dive")) {
		dive(atol(argv[2]));
		recover();
	} else {
		for (int i = 2; i < argc; i++)
			visit(argv[i]);
	}
	return 0;
}
