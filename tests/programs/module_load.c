// SPDX-License-Identifier: GPL-2.0-only
/*
 * Workloads for the module's tests, one after the other:
 *	spin MS		uses that much CPU time, in spin()
 *	calls MS	the same in system calls
 *	naps COUNT	sleeps for a millisecond, that often
 *	faults COUNT	touches that many new pages
 *	renames COUNT	names its thread "renamed", that often
 *	family MS	a thread and an orphaned grandchild each spin, under those names
 */
#define _GNU_SOURCE
#include <err.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long used_ms(void)
{
	struct timespec used;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return used.tv_sec * 1000 + used.tv_nsec / 1000000;
}

__attribute__((noinline)) static void spin(long ms)
{
	for (long end = used_ms() + ms; used_ms() < end;)
		for (long i = 0; i < 1000000; i++)
			__asm__ volatile("");
}

static void calls(long ms)
{
	for (long end = used_ms() + ms; used_ms() < end;)
		getppid();
}

static void naps(long count)
{
	while (count--)
		usleep(1000);
}

static void faults(long count)
{
	long page = sysconf(_SC_PAGESIZE);
	char *pages = mmap(NULL, count * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (pages == MAP_FAILED)
		err(1, "mmap");
	madvise(pages, count * page, MADV_NOHUGEPAGE);
	while (count--)
		pages[count * page] = 1;
}

static void renames(long count)
{
	while (count--)
		prctl(PR_SET_NAME, "renamed");
}

static void *spin_in_thread(void *ms)
{
	prctl(PR_SET_NAME, "thread");
	spin(*(long *)ms);
	return NULL;
}

static void family(long ms)
{
	pthread_t thread;

	prctl(PR_SET_CHILD_SUBREAPER, 1);
	if (!fork()) {
		if (!fork()) {
			prctl(PR_SET_NAME, "grandchild");
			spin(ms);
		}
		_exit(0);
	}
	pthread_create(&thread, NULL, spin_in_thread, &ms);
	pthread_join(thread, NULL);
	while (wait(NULL) > 0)
		;
}

static const struct {
	const char *name;
	void (*run)(long amount);
} workloads[] = {
	{ "spin", spin },     { "calls", calls },     { "naps", naps },
	{ "faults", faults }, { "renames", renames }, { "family", family },
};

int main(int argc, char **argv)
{
	for (int word = 1; word + 1 < argc; word += 2) {
		size_t i = 0;

		while (strcmp(argv[word], workloads[i].name) != 0)
			if (++i == sizeof(workloads) / sizeof(*workloads))
				errx(2, "no workload %s", argv[word]);
		workloads[i].run(atol(argv[word + 1]));
	}
	return 0;
}
