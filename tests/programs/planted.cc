// SPDX-License-Identifier: GPL-2.0-only
/* One fault for each argument, for hprof explain. Tests find the guilty lines by their comments. */
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <fcntl.h>
#include <mutex>
#include <stdexcept>
#include <sys/mman.h>
#include <thread>
#include <unistd.h>
#include <vector>

#define PLANTED __attribute__((noipa)) static void
#define KEEP(value) asm volatile("" : : "g"(value) : "memory")

enum {
	SIZE = 2048,
	ROUNDS = 2000
};

static float a[SIZE], b[SIZE];
static volatile size_t large = 1 << 20;
static volatile double half = 0.5;

PLANTED scalar()
{
	for (int round = 0; round < 100; round++) {
		for (int i = 1; i < SIZE; i++)	    /* scalar head */
			a[i] = a[i - 1] * 0.5f + 1; /* scalar body */
		KEEP(a);
	}
}

PLANTED vector()
{
	for (int round = 0; round < ROUNDS; round++) {
		for (int i = 0; i < SIZE; i++)			/* vector head */
			b[i] = (b[i] * 0.5f + 1) * 0.5f + a[i]; /* vector body */
		KEEP(b);
	}
}

PLANTED allocator()
{
	for (int round = 0; round < 10 * ROUNDS; round++)
		KEEP(std::vector<int>(1 + round % 2).data()); /* allocator */
}

PLANTED copies()
{
	static char from[1 << 20], to[1 << 20];

	for (int round = 0; round < 20; round++) {
		KEEP(from);
		KEEP(memcpy(to, from, large)); /* copies */
	}
}

PLANTED maths()
{
	for (int round = 0; round < 10 * ROUNDS; round++)
		half = std::pow(half, 0.999) * 0.999; /* maths */
}

PLANTED exceptions()
{
	for (int round = 0; round < ROUNDS; round++)
		try {
			throw std::runtime_error("planted"); /* exceptions */
		} catch (const std::exception &) {
		}
}

PLANTED formatting()
{
	char text[64];

	for (int round = 0; round < ROUNDS; round++)
		KEEP(snprintf(text, sizeof(text), "%.17g", round * 1.1)); /* formatting */
}

PLANTED locks()
{
	static std::mutex mutex;

	for (int round = 0; round < 10 * ROUNDS; round++) {
		mutex.lock();	/* locks */
		mutex.unlock(); /* locks too */
	}
}

PLANTED loader()
{
	KEEP(dlclose(dlopen("libz.so.1", RTLD_NOW))); /* loader */
}

PLANTED system_calls()
{
	static int fd = open("/dev/zero", O_RDONLY);
	static char bytes[1 << 16];

	for (int round = 0; round < 100; round++)
		KEEP(read(fd, bytes, sizeof(bytes))); /* system_calls */
}

PLANTED page_faults()
{
	auto *pages = (volatile char *)mmap(NULL, large, PROT_READ | PROT_WRITE,
					    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (size_t at = 0, end = large; at < end; at += 4096)
		pages[at] = 1; /* page_faults */
	munmap((void *)pages, large);
}

/* By the thread's own clock, so that a busy machine changes nothing. */
static void repeat(void (*step)(), double seconds)
{
	timespec now;

	do {
		step();
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	} while (now.tv_sec + now.tv_nsec / 1e9 < seconds);
}

static void run_team(double first_seconds, double other_seconds)
{
	static pthread_barrier_t barrier;
	std::vector<std::thread> team;

	pthread_barrier_init(&barrier, NULL, 4);
	for (int i = 0; i < 4; i++)
		team.emplace_back([=] {
			repeat(scalar, 0.01);
			pthread_barrier_wait(&barrier);
			repeat(scalar, i ? other_seconds : first_seconds);
		});
	for (auto &thread : team)
		thread.join();
}

int main(int argc, char **argv)
{
#define STEP(name)          \
	{                   \
#name, name \
	}
	static const struct {
		const char *name;
		void (*run)();
	} steps[] = { STEP(scalar), STEP(vector),	STEP(allocator),  STEP(copies),
		      STEP(maths),  STEP(exceptions),	STEP(formatting), STEP(locks),
		      STEP(loader), STEP(system_calls), STEP(page_faults) };
	double seconds = 0;

	for (int i = 1; i < argc; i++) {
		if (!strcmp(argv[i], "uneven"))
			run_team(0.25, 0.03);
		if (!strcmp(argv[i], "even"))
			run_team(0.08, 0.08);
		for (const auto &step : steps)
			if (!strcmp(argv[i], step.name))
				repeat(step.run, seconds += argc > 2 ? 0.05 : 0.2);
	}
}
