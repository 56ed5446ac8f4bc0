// SPDX-License-Identifier: GPL-2.0-only
/*
 * Takes a known number of page faults. Usage: known_faults [-w] PAGES...
 * The main thread takes the first number, and a thread named worker-N each of the others. With -w
 * they all start, print "ready", and wait for the end of standard input first.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define MAX_THREADS 4096

static pthread_barrier_t go;

static void *touch(void *text)
{
	size_t pages = atol(text), page = getpagesize();
	char *memory = mmap(NULL, (pages + 1) * page, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		abort();
	madvise(memory, (pages + 1) * page, MADV_NOHUGEPAGE);
	pthread_barrier_wait(&go);
	for (size_t i = 0; i < pages; i++) {
		memory[i * page] = 1;
		/* Threads take turns, for the kernel to mix up their counters if it will. */
		if (i % 256 == 255)
			sched_yield();
	}
	return NULL;
}

int main(int argc, char **argv)
{
	static pthread_t threads[MAX_THREADS];
	int waits = argc > 1 && !strcmp(argv[1], "-w"), count = argc - 1 - waits;
	char **pages = argv + 1 + waits, name[32];

	if (count < 1 || count > MAX_THREADS)
		return 2;
	pthread_barrier_init(&go, NULL, count);
	for (int i = 1; i < count; i++) {
		if (pthread_create(&threads[i], NULL, touch, pages[i]))
			return 1;
		snprintf(name, sizeof(name), "worker-%d", i);
		pthread_setname_np(threads[i], name);
	}
	if (waits) {
		puts("ready");
		fflush(stdout);
		while (getchar() != EOF)
			;
	}
	touch(pages[0]);
	for (int i = 1; i < count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
