// SPDX-License-Identifier: GPL-2.0-only
/* Takes a page fault inside a system call and ends, before a recorder could look at its memory. */
#include <stddef.h>
#include <sys/mman.h>
#include <sys/utsname.h>

int main(void)
{
	struct utsname *untouched = mmap(NULL, sizeof(*untouched), PROT_READ | PROT_WRITE,
					 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return uname(untouched) != 0;
}
