// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: relay RUNNERS PAGES. For attaching to: it has that many idle threads, as many chains in
 * which each thread starts the next and ends, and a child process. It prints a line when they all
 * run. On SIGUSR1 each of them takes exactly PAGES faults in touch_pages(), and ends.
 */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "work.h"

static atomic_bool *told;
static atomic_long unfinished;
static long pages;

OWN_FRAME void touch_pages(char *memory, long count, long page)
{
	for (long i = 0; i < count; i++)
		memory[i * page] = 1;
}

static void finish(void)
{
	long page = getpagesize();
	char *memory = mmap(NULL, pages * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(memory, pages * page, MADV_NOHUGEPAGE);
	touch_pages(memory, pages, page);
	unfinished--;
}

static void *stand_by(void *unused)
{
	while (!*told)
		usleep(10000);
	finish();
	return unused;
}

static void start(void *(*run)(void *))
{
	pthread_t thread;

	while (pthread_create(&thread, NULL, run, NULL))
		usleep(1000);
	pthread_detach(thread);
}

static void *hand_on(void *unused)
{
	usleep(3000);
	if (*told)
		finish();
	else
		start(hand_on);
	return unused;
}

static void tell(int number)
{
	*told = number;
}

int main(int argc, char **argv)
{
	long runners = argc > 2 ? strtol(argv[1], NULL, 10) : 0;

	pages = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
	told = mmap(NULL, sizeof(*told), PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	signal(SIGUSR1, tell);

	pid_t child = fork();

	touch_pages(NULL, 0, 0); /* its own code is to take no fault later */
	if (!child)
		return stand_by(NULL) != NULL;
	unfinished = 2 * runners;
	for (long i = 0; i < runners; i++) {
		start(stand_by);
		start(hand_on);
	}
	puts("running");
	fflush(stdout);
	while (unfinished)
		usleep(10000);
	return wait(NULL) != child; /* signal() has it restart */
}
