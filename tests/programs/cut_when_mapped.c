// SPDX-License-Identifier: GPL-2.0-only
/* Preloaded, it cuts the file $CUT to one page as soon as that is mapped, as a writer might. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	__typeof__(mmap) *real = (__typeof__(mmap) *)dlsym(RTLD_NEXT, "mmap");
	void *bytes = real(address, size, protection, flags, fd, offset);
	const char *path = getenv("CUT");
	struct stat mapped, victim;

	if (path && !fstat(fd, &mapped) && !stat(path, &victim) && mapped.st_ino == victim.st_ino &&
	    truncate(path, getpagesize()))
		abort();
	return bytes;
}

void *mmap64(void *address, size_t size, int protection, int flags, int fd, off64_t offset)
{
	return mmap(address, size, protection, flags, fd, offset);
}
