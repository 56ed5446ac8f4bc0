// SPDX-License-Identifier: GPL-2.0-only
/* A program with an allocator inside it, which no library can stand in for. */
#include <stdlib.h>

extern void *c_library_malloc(size_t size) __asm__("__libc_malloc");

void *malloc(size_t size)
{
	return c_library_malloc(size);
}

int main(void)
{
	return 0;
}
