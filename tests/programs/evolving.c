// SPDX-License-Identifier: GPL-2.0-only
/* A small program with a history. Tests commit edits to it, and look for them in a warehouse. */
#include <hprof/region.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define APART __attribute__((noipa))

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void touch(size_t pages)
{
	const size_t page = sysconf(_SC_PAGESIZE);
	volatile char *memory = mmap(NULL, pages * page, PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		abort();
	madvise((void *)memory, pages * page, MADV_NOHUGEPAGE);
	for (size_t i = 0; i < pages; i++)
		memory[i * page] = 1;
}

static inline __attribute__((always_inline)) void work(unsigned long millions)
{
	unsigned long hash = sink;

	for (unsigned long i = 0; i < millions * 1000000; i++)
		hash = hash * 31 + (hash >> 7) + i;
	sink = hash;
}

static APART void parse(void)
{
	touch(200);
	work(8);
}

static APART void solve(void)
{
	touch(300);
	work(6);
}

static APART void format(void)
{
	touch(150);
	work(7);
}

static APART void save(void)
{
	touch(100);
	work(5);
	sink++;
}

int main(void)
{
	parse();
	hprof_region_begin("solving");
	solve();
	hprof_region_end("solving");
	format();
	save();
	return 0;
}
