// SPDX-License-Identifier: GPL-2.0-only
/* Two threads fault in known pages of two aligned regions, whose addresses it prints. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define REGION (64UL << 20)
#define PLACE_IN_PAGE 0x48

static long page_size;

__attribute__((noipa)) static void write_pages(volatile char *region)
{
	for (long page = 0; page < 300; page++)
		region[page * page_size + PLACE_IN_PAGE] = 1;
}

__attribute__((noipa)) static void *read_pages(void *region)
{
	prctl(PR_SET_NAME, "reader");
	for (long page = 0; page < 500; page++)
		(void)((volatile char *)region)[page * page_size + PLACE_IN_PAGE];
	return NULL;
}

int main(void)
{
	char *room =
		mmap(NULL, 3 * REGION, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *first = room + (-(uintptr_t)room & (REGION - 1));
	pthread_t reader;

	if (room == MAP_FAILED)
		return 1;
	madvise(room, 3 * REGION, MADV_NOHUGEPAGE);
	page_size = sysconf(_SC_PAGESIZE);
	write_pages(first);
	if (pthread_create(&reader, NULL, read_pages, first + REGION) || pthread_join(reader, NULL))
		return 1;
	printf("%p %p\n", first, first + REGION);
	return 0;
}
