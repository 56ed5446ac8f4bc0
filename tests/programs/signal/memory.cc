// SPDX-License-Identifier: GPL-2.0-only
/* Jobs with odd stacks, and jobs that keep the loader and the C++ unwinder busy. */
#include <dlfcn.h>
#include <stdexcept>
#include <ucontext.h>

#include "job.h"

extern "C" {

OWN_FRAME static void in_coroutine(void)
{
	COUNT_DOWN(100000);
}

/* Far too small for a signal's frame. */
static void small_stack(void)
{
	static ucontext_t home, coroutine;
	char *stack = guarded_memory(256);

	FOR_TURNS(1)
	{
		getcontext(&coroutine);
		coroutine.uc_stack = { stack, 0, 256 };
		coroutine.uc_link = &home;
		makecontext(&coroutine, in_coroutine, 0);
		CHECK(!swapcontext(&home, &coroutine));
	}
}

OWN_FRAME static void with_stack_pointer(uintptr_t wild)
{
	long steps = 100000;
	uintptr_t saved;

#ifdef __aarch64__
	__asm__ volatile("mov %0, sp\nmov sp, %2\n1: subs %1, %1, #1\nb.ne 1b\nmov sp, %0"
			 : "=&r"(saved), "+r"(steps)
			 : "r"(wild)
			 : "cc");
#else
	__asm__ volatile("mov %%rsp, %0\nmov %2, %%rsp\n1: dec %1\njnz 1b\nmov %0, %%rsp"
			 : "=&r"(saved), "+r"(steps)
			 : "r"(wild)
			 : "cc");
#endif
	errno = 0;
}

static void wild_stack(void)
{
	char *garbage = guarded_memory(4096);
	int empty = memfd_create("empty", 0);
	const uintptr_t places[] = {
		0,
		(uintptr_t)-16,
		(uintptr_t)1 << 62,
		(uintptr_t)garbage - 64,
		(uintptr_t)garbage + 64,
		(uintptr_t)mmap(NULL, 4096, PROT_READ, MAP_SHARED, empty, 0), /* SIGBUS */
		((uintptr_t)&empty & -16) - (4 << 20),
	};

	memset(garbage, 0x5a, 4096);
	FOR_TURNS(2)
	for (uintptr_t place : places)
		with_stack_pointer(place);
}

OWN_FRAME static void in_throw(int depth)
{
	std::string held(100, 'x');

	if (!depth)
		throw std::runtime_error(held);
	in_throw(depth - 1);
}

static void *throw_often(void *unused)
{
	FOR_TURNS(2)
	{
		try {
			errno = EDOM;
			COUNT_DOWN(1000);
			CHECK(errno == EDOM);
			in_throw(5);
		} catch (const std::runtime_error &) {
		}
	}
	return unused;
}

static NO_FRAME void run_plugin(const char *name, double turns, bool deletes)
{
	void *library = dlopen(name, RTLD_NOW);

	CHECK(library && !dlerror() && (!deletes || !unlink(name)));
	((void (*)(double))dlsym(library, "entry"))(turns);
	CHECK(!dlclose(library));
}

OWN_FRAME static void uses_alpha(void)
{
	/* Only this program's RUNPATH leads to it. */
	run_plugin("libalpha.so", 0.02, false);
}

OWN_FRAME static void uses_beta(void)
{
	run_plugin("$ORIGIN/libbeta.so", 0.02, false);
}

static void loads_and_throws(void)
{
	pthread_t thrower = start_thread(throw_often);

	for (int i = 0; i < 50; i++) {
		uses_alpha();
		uses_beta();
	}
	pthread_join(thrower, NULL);
}

static void deletes_library(void)
{
	CHECK(!system("cp libplugin.so unpacked.so"));
	run_plugin("./unpacked.so", 1, true);
}

/* Finds the channel by its name, and fills it with noise while it is in use. */
static void scribbles(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[4096], *rest;

	while (fgets(line, sizeof(line), maps)) {
		if (!strstr(line, "memfd:hprof"))
			continue;

		uint64_t *start = (uint64_t *)strtoull(line, &rest, 16), noise = 1;
		uint64_t *end = (uint64_t *)strtoull(rest + 1, NULL, 16);

		FOR_TURNS(1)
		for (volatile uint64_t *word = start; word < end; word++)
			*word = noise = noise * 6364136223846793005U + 1;
	}
}
}

const struct job jobs[] = {
	{ "small-stack", small_stack },
	{ "wild-stack", wild_stack },
	{ "loads-and-throws", loads_and_throws },
	{ "deletes-library", deletes_library },
	{ "scribbles", scribbles },
	{},
};
