// SPDX-License-Identifier: GPL-2.0-only
/* To preload: a counter that has counted something takes a millisecond to read. */
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t read(int fd, void *bytes, size_t size)
{
	ssize_t got = syscall(SYS_read, fd, bytes, size);

	if (size == sizeof(uint64_t) && got > 0 && *(uint64_t *)bytes)
		usleep(1000);
	return got;
}
