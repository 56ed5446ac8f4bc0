// SPDX-License-Identifier: GPL-2.0-only
/* For each line "first N" or "second N", takes exactly N page faults in that function. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

__attribute__((noipa)) static void first(volatile char *pages, size_t size, size_t step)
{
	for (size_t at = 0; at < size; at += step)
		pages[at] = 1;
}

__attribute__((noipa)) static void second(volatile char *pages, size_t size, size_t step)
{
	for (size_t at = 0; at < size; at += step)
		pages[at] = 2;
}

int main(void)
{
	const size_t step = sysconf(_SC_PAGESIZE);
	char name[16];
	size_t count;

	setlinebuf(stdout);
	puts("ready");
	while (scanf("%15s %zu", name, &count) == 2) {
		char *pages = mmap(NULL, count * step, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		madvise(pages, count * step, MADV_NOHUGEPAGE);
		(strcmp(name, "first") ? second : first)(pages, count * step, step);
		munmap(pages, count * step);
		puts("done");
	}
	return 0;
}
