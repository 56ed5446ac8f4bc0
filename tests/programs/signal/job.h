/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Jobs that are hard on a sampler inside them. `PROGRAM NAME` runs one. Each checks that it sees
 * what it would see alone, and then works in afterwards(), to show that it is still sampled.
 */
#pragma once

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "../stacks/work.h"

#define CHECK(condition) \
	((condition) ? (void)0 : err(EXIT_FAILURE, "line %d: %s", __LINE__, #condition))

/* A thread that often reads its CPU clock is preempted there, and may never meet a tick. */
#ifdef __x86_64__
#define STEPS_PER_LOOK 30000000
#else
#define STEPS_PER_LOOK 3000000
#endif

#define WORKER(name)                        \
	OWN_FRAME static void name(void)    \
	{                                   \
		FOR_TURNS(1)                \
		COUNT_DOWN(STEPS_PER_LOOK); \
	}

WORKER(afterwards)

struct job {
	const char *name;
	void (*run)(void);
};

static const char *self;

/* Ends with an empty entry. */
extern const struct job jobs[];

OWN_FRAME int main(int argc, char **argv)
{
	self = argv[0];
	for (const struct job *job = jobs; argc > 1 && job->name; job++) {
		if (!strcmp(job->name, argv[1])) {
			job->run();
			afterwards();
			return EXIT_SUCCESS;
		}
	}
	errx(EXIT_FAILURE, "no such job");
}

static inline void handle(int number, void (*handler)(int), int flags)
{
	struct sigaction action = {};

	action.sa_handler = handler;
	action.sa_flags = flags;
	sigfillset(&action.sa_mask);
	CHECK(!sigaction(number, &action, NULL));
}

static inline pthread_t start_thread(void *(*routine)(void *))
{
	pthread_t thread;

	CHECK(!pthread_create(&thread, NULL, routine, NULL));
	return thread;
}

static inline void await_success(pid_t child)
{
	int status;

	CHECK(child > 0 && waitpid(child, &status, 0) == child && !status);
}

/* With an unreadable page on either side. */
static inline char *guarded_memory(size_t size)
{
	size_t page = getpagesize(), rounded = (size + page - 1) / page * page;
	char *memory = (char *)mmap(NULL, rounded + 2 * page, PROT_NONE,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(memory != MAP_FAILED && !mprotect(memory + page, rounded, PROT_READ | PROT_WRITE));
	return memory + page;
}
