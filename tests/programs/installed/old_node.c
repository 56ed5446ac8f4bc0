// SPDX-License-Identifier: GPL-2.0-only
/* Does what the preloaded runtime steps into, and prints the version of its C library. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <hprof/region.h>

#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))
#define SPIN_NS 200000000

/* As Rust's standard library probes for it. */
extern ssize_t getrandom(void *bytes, size_t size, unsigned int flags) __attribute__((weak));

static void *volatile kept;

static __attribute__((noipa)) void spin(void)
{
	struct timespec used;

	do {
		for (volatile int i = 0; i < 100000; i++)
			continue;
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	} while (!used.tv_sec && used.tv_nsec < SPIN_NS);
}

static __attribute__((noipa)) void *in_thread(void *argument)
{
	HPROF_REGION("threaded");

	spin();
	kept = malloc(123456);
	return argument;
}

static __attribute__((noipa)) int after_exec(void)
{
	spin();
	return 0;
}

int main(int argc, char **argv)
{
	pthread_t thread;
	int status;

	if (argc > 1)
		return after_exec();
	CHECK(!getrandom || getrandom(&status, 1, 0) == 1 || errno == ENOSYS);
	CHECK(dlopen("libm.so.6", RTLD_NOW) && !usleep(1000));
	CHECK(!pthread_create(&thread, NULL, in_thread, NULL) && !pthread_join(thread, NULL));
	if (!fork())
		CHECK(!execl(argv[0], argv[0], "again", NULL));
	CHECK(wait(&status) > 0 && !status);
	puts(gnu_get_libc_version());
	return 0;
}
