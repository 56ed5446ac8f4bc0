// SPDX-License-Identifier: GPL-2.0-only
/*
 * Preloaded, it counts the calls by which a process changes a file or speaks to its database.
 * With KILL_AT=N the process dies before the Nth, and with STOP_AFTER=NAME it stops after the first
 * call of that name.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

static long pass_on(const char *name, long a, long b, long c, long d)
{
	static long count, has_stopped;
	long (*real)(long, long, long, long) = dlsym(RTLD_NEXT, name);

	if (++count == strtol(getenv("KILL_AT") ?: "0", NULL, 10))
		raise(SIGKILL);

	long result = real(a, b, c, d);
	int code = errno;

	if (!strcmp(name, getenv("STOP_AFTER") ?: "") && !has_stopped++)
		raise(SIGSTOP);
	errno = code;
	return result;
}

#define WRAP(name)                                                       \
	long wrap_##name(long a, long b, long c, long d) __asm__(#name); \
	long wrap_##name(long a, long b, long c, long d)                 \
	{                                                                \
		return pass_on(#name, a, b, c, d);                       \
	}

WRAP(fsync)
WRAP(fdatasync)
WRAP(pwrite64)
WRAP(rename)
WRAP(unlink)
WRAP(unlinkat)
WRAP(send)
