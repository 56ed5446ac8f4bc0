// SPDX-License-Identifier: GPL-2.0-only
/* Jobs whose heaps are known to the byte. The first argument names one. */
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define SITE static __attribute__((noipa)) void

static void *volatile kept;
static volatile size_t too_much = SIZE_MAX / 2;
static char **words;

static void *keep(void *block)
{
	assert(block);
	return kept = block;
}

#define ONCE(name, call)          \
	SITE name(void)           \
	{                         \
		free(keep(call)); \
	}

ONCE(by_malloc, malloc(100))
ONCE(by_calloc, calloc(10, 20))
ONCE(by_aligned_alloc, aligned_alloc(64, 320))
ONCE(by_memalign, memalign(64, 400))
ONCE(by_valloc, valloc(500))
ONCE(by_reallocarray, reallocarray(NULL, 6, 100))
ONCE(by_realloc, realloc(keep(malloc(50)), 650))

SITE by_posix_memalign(void)
{
	void *block;

	assert(!posix_memalign(&block, 64, 800));
	free(keep(block));
}

SITE fails(void)
{
	void *block = keep(malloc(900)), *other;

	assert(!(kept = malloc(too_much)) && errno == ENOMEM);
	assert(!(kept = calloc(too_much, 4)) && !(kept = realloc(block, too_much)));
	assert(posix_memalign(&other, 3, 8) == EINVAL);
}

SITE leaks(void)
{
	keep(malloc(1000));
}

static void *freed_late;

SITE frees_at_exit(void)
{
	freed_late = keep(malloc(1100));
}

__attribute__((destructor)) static void at_exit(void)
{
	free(freed_late);
}

static void every_call(void)
{
	errno = EDOM;
	by_malloc();
	assert(errno == EDOM);
	by_calloc();
	by_aligned_alloc();
	by_memalign();
	by_valloc();
	by_reallocarray();
	by_realloc();
	by_posix_memalign();
	fails();
	leaks();
	frees_at_exit();
}

#define HOLDS(name)                          \
	SITE name(void **block, size_t size) \
	{                                    \
		*block = keep(malloc(size)); \
	}

HOLDS(before_peak)
HOLDS(throughout)
HOLDS(at_peak)
HOLDS(after_peak)

/* No function is at its own highest when the process is. */
static void peak(void)
{
	void *a, *b, *c;

	before_peak(&a, 5000000);
	free(a);
	throughout(&a, 2000000);
	at_peak(&b, 4000000);
	free(b);
	throughout(&c, 3000000);
	free(a);
	after_peak(&b, 1000000);
	free(c);
}

HOLDS(produces)

/* Blocks change threads, and their addresses are used again at once. */
static void *swaps(void *rounds)
{
	static void *shared;

	for (uintptr_t i = 0; i < (uintptr_t)rounds; i++) {
		void *block;

		produces(&block, 24);
		free(realloc(__atomic_exchange_n(&shared, block, __ATOMIC_ACQ_REL), 40));
	}
	return NULL;
}

static void threads(void)
{
	pthread_t ids[4];

	for (int i = 0; i < 4; i++)
		assert(!pthread_create(&ids[i], NULL, swaps, (void *)50000));
	for (int i = 0; i < 4; i++)
		pthread_join(ids[i], NULL);
}

static void brief_threads(void)
{
	for (int i = 0; i < 300; i++) {
		pthread_t id;

		assert(!pthread_create(&id, NULL, swaps, (void *)1));
		pthread_join(id, NULL);
	}
}

HOLDS(in_parent)
HOLDS(in_child)
HOLDS(before_exec)

static void await(pid_t child)
{
	int status;

	assert(waitpid(child, &status, 0) == child && !status);
}

static void processes(void)
{
	void *inherited, *own;
	pid_t child;

	in_parent(&inherited, 3000);
	if (!(child = fork())) {
		free(inherited);
		in_child(&own, 4000);
		_exit(0);
	}
	await(child);

	/* The C library does not hear of this one. */
	if (!(child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0))) {
		by_calloc();
		_exit(0);
	}
	await(child);
	before_exec(&own, 5000);
	execle(words[0], words[0], "peak", NULL, (char *[]){ NULL });
	abort();
}

static void killed(void)
{
	leaks();
	raise(SIGKILL);
}

static void quits(void)
{
	leaks();
	quick_exit(0);
}

/* Each library is loaded, and likely where the last one was. */
static void plug_ins(void)
{
	for (char **path = words + 2; *path; path++) {
		void *library = dlopen(*path, RTLD_NOW);

		assert(library);
		((void (*)(void))dlsym(library, "run"))();
		dlclose(library);
	}
}

HOLDS(small)
HOLDS(medium)
HOLDS(large)

/* A rhythm whose length is a power of two, as periods are. */
static void rhythm(void)
{
	void *block;

	for (long i = 0, rounds = atol(words[2]); i < rounds; i++) {
		small(&block, 16);
		free(block);
		medium(&block, 240);
		if (i % 16)
			free(block);
	}
	large(&block, 10000000);
}

static void outlives_recorder(void)
{
	void *block;

	leaks();
	kill(getppid(), SIGKILL);
	for (int i = 0; i < 100000; i++) {
		small(&block, 16);
		free(block);
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} jobs[] = {
		{ "every-call", every_call }, { "peak", peak },
		{ "threads", threads },	      { "brief-threads", brief_threads },
		{ "processes", processes },   { "killed", killed },
		{ "quits", quits },	      { "plug-ins", plug_ins },
		{ "rhythm", rhythm },	      { "outlives-recorder", outlives_recorder },
	};

	words = argv;
	for (size_t i = 0; argc > 1 && i < sizeof(jobs) / sizeof(*jobs); i++) {
		if (!strcmp(argv[1], jobs[i].name)) {
			jobs[i].run();
			return puts("done") < 0;
		}
	}
	return 2;
}
