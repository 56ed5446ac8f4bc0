// SPDX-License-Identifier: GPL-2.0-only
/* Spends its time in code that is mapped from a file that is not ELF. */
#include <fcntl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define CODE_SIZE 128

static void spin(void)
{
	for (int i = 0; i < 10000000; i++)
		__asm__ volatile("");
}

int main(void)
{
	int fd = open("code.bin", O_RDWR | O_CREAT | O_TRUNC, 0700);

	if (write(fd, spin, CODE_SIZE) != CODE_SIZE)
		return 1;

	void (*copy)(void) = mmap(NULL, CODE_SIZE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);

	if (copy == MAP_FAILED)
		return 1;
	while (clock() < CLOCKS_PER_SEC / 5)
		copy();
	return 0;
}
