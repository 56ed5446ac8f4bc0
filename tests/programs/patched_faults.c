// SPDX-License-Identifier: GPL-2.0-only
/*
 * Opens and closes a counter of page faults on CPU 0, while a child takes faults on CPU 1.
 * Prints in how many rounds the counter missed some.
 */
#define _GNU_SOURCE
#include <err.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ROUNDS 1000
#define PAGES 20
#define PAGE 4096

static void bind_to(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	if (sched_setaffinity(0, sizeof(set), &set))
		err(1, "CPU %d", cpu);
}

static void take_faults(void)
{
	char *pages = mmap(NULL, PAGES * PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (int i = 0; i < PAGES; i++)
		((volatile char *)pages)[i * PAGE] = 1;
	munmap(pages, PAGES * PAGE);
}

static long long count_faults(void)
{
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_PAGE_FAULTS,
	};
	int counter = syscall(SYS_perf_event_open, &attributes, -1, 0, -1, 0);
	long long count;

	take_faults();
	if (read(counter, &count, sizeof(count)) != sizeof(count))
		err(1, "the counter");
	close(counter);
	return count;
}

int main(void)
{
	pid_t child = fork();
	int missed = 0;

	if (child < 0)
		err(1, "fork");
	bind_to(!child);
	while (!child)
		take_faults();
	for (int round = 0; round < ROUNDS; round++)
		missed += count_faults() < PAGES;
	kill(child, SIGKILL);
	printf("%d\n", missed);
	return 0;
}
