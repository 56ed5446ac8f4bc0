// SPDX-License-Identifier: GPL-2.0-only
/* What hprof and its libraries call, and glibc 2.17 lacks. Only the tarball links it. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

int statx(int directory, const char *path, int flags, unsigned int mask, struct statx *status)
{
	return (int)syscall(SYS_statx, directory, path, flags, mask, status);
}

int renameat2(int from_directory, const char *from, int to_directory, const char *to,
	      unsigned int flags)
{
	return (int)syscall(SYS_renameat2, from_directory, from, to_directory, to, flags);
}

ssize_t copy_file_range(int from, off64_t *from_at, int to, off64_t *to_at, size_t size,
			unsigned int flags)
{
	return syscall(SYS_copy_file_range, from, from_at, to, to_at, size, flags);
}

int memfd_create(const char *name, unsigned int flags)
{
	return (int)syscall(SYS_memfd_create, name, flags);
}

ssize_t getrandom(void *bytes, size_t size, unsigned int flags)
{
	return syscall(SYS_getrandom, bytes, size, flags);
}

/* Expat salts its hash tables with it. The kernel may be older than getrandom(). */
void arc4random_buf(void *bytes, size_t size)
{
	if (getrandom(bytes, size, 0) == (ssize_t)size)
		return;

	const int fd = open("/dev/urandom", O_RDONLY | O_CLOEXEC);

	if (fd < 0 || read(fd, bytes, size) != (ssize_t)size)
		abort();
	close(fd);
}

pid_t gettid(void)
{
	return (pid_t)syscall(SYS_gettid);
}

int tgkill(pid_t process, pid_t thread, int number)
{
	return (int)syscall(SYS_tgkill, process, thread, number);
}

void *reallocarray(void *items, size_t count, size_t size)
{
	if (!__builtin_mul_overflow(count, size, &size))
		return realloc(items, size);
	errno = ENOMEM;
	return NULL;
}

void explicit_bzero(void *bytes, size_t size)
{
	memset(bytes, 0, size);
	__asm__ volatile("" : : "r"(bytes) : "memory");
}

const char *strerrordesc_np(int code)
{
	return strerror(code);
}

/* For conditions of the default clock. A step of the wall clock meanwhile moves the deadline. */
int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *lock, clockid_t clock,
			   const struct timespec *deadline)
{
	const long second = (long)NS_PER_S;
	struct timespec now, wall;

	clock_gettime(clock, &now);
	clock_gettime(CLOCK_REALTIME, &wall);

	const long nanoseconds = wall.tv_nsec + deadline->tv_nsec - now.tv_nsec + second;

	wall.tv_sec += deadline->tv_sec - now.tv_sec + nanoseconds / second - 1;
	wall.tv_nsec = nanoseconds % second;
	return pthread_cond_timedwait(condition, lock, &wall);
}
