// SPDX-License-Identifier: GPL-2.0-only
/*
 * These were macros before glibc 2.33. The runtime needs them, and has a syscall() and a
 * getrandom() of its own, so they stand apart. On our machines the kernel's struct is glibc's.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "runtime/machine.h"

static int outcome(long result)
{
	if (!result)
		return 0;
	errno = (int)-result;
	return -1;
}

int fstatat(int directory, const char *path, struct stat *status, int flags)
{
	return outcome(
		machine_syscall(SYS_newfstatat, directory, (long)path, (long)status, flags, 0, 0));
}

int stat(const char *path, struct stat *status)
{
	return fstatat(AT_FDCWD, path, status, 0);
}

int lstat(const char *path, struct stat *status)
{
	return fstatat(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
}

int fstat(int fd, struct stat *status)
{
	return outcome(machine_syscall(SYS_fstat, fd, (long)status, 0, 0, 0, 0));
}
