// SPDX-License-Identifier: GPL-2.0-only
/* Jobs that start threads and processes, and that use up or close descriptors. */
#include <sched.h>
#include <spawn.h>
#include <sys/resource.h>
#include <threads.h>

#include "job.h"

WORKER(in_thread)
WORKER(in_iso_thread)
WORKER(in_fork)
WORKER(in_bare_fork)
WORKER(by_execve)
WORKER(by_execle)
WORKER(by_execlp)
WORKER(by_fexecve)
WORKER(by_vfork)
WORKER(by_spawn)
WORKER(by_system)
WORKER(by_popen)

static void *run_briefly(void *unused)
{
	WORK(0.002);
	return unused;
}

static void *run_named(void *unused)
{
	pthread_setname_np(pthread_self(), "named");
	in_thread();
	return unused;
}

static int run_iso(void *unused)
{
	in_iso_thread();
	return unused ? 0 : 7;
}

static void many_threads(void)
{
	pthread_t threads[100];
	thrd_t iso;
	int result;

	for (int round = 0; round < 3; round++) {
		for (int i = 0; i < 100; i++)
			threads[i] = start_thread(run_briefly);
		for (int i = 0; i < 100; i++)
			pthread_join(threads[i], NULL);
	}
	pthread_join(start_thread(run_named), NULL);
	CHECK(thrd_create(&iso, run_iso, NULL) == thrd_success);
	CHECK(thrd_join(iso, &result) == thrd_success && result == 7);
}

static void run_in_child(pid_t child, void (*work)(void))
{
	if (!child) {
		work();
		_exit(EXIT_SUCCESS);
	}
	await_success(child);
}

static void *allocate(void *unused)
{
	for (size_t size = 1;; size = size * 3 % 500009) {
		void *block = malloc(size);

		OPAQUE(block);
		free(block);
	}
	return unused;
}

static void allocate_once(void)
{
	free(strdup(self));
}

static void forks(void)
{
	run_in_child(fork(), in_fork);
	run_in_child(_Fork(), in_bare_fork);
	start_thread(allocate);
	for (int i = 0; i < 40; i++)
		run_in_child(fork(), allocate_once);
}

/* Copying the page tables takes many periods. On an old kernel, a signal makes it start again. */
static void forks_slowly(void)
{
	size_t size = 256 << 20;
	char *memory = guarded_memory(size);

	madvise(memory, size, MADV_NOHUGEPAGE);
	for (size_t at = 0; at < size; at += 4096)
		memory[at] = !memory[at] && !at;
	WORK(1);
	run_in_child(fork(), allocate_once);
	WORK(1);
	run_in_child((pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0), allocate_once);
}

static void starts_programs(void)
{
	char *none[] = { NULL }, *preloading[] = { "LD_PRELOAD=libm.so.6", NULL }, command[4200];
	char *name = (char *)self;
	pid_t child;

	await_success(fork() ?: execve(self, (char *[]){ name, "execve", NULL }, none));
	await_success(fork() ?: execle(self, self, "execle", NULL, preloading));
	await_success(
		fork() ?: fexecve(open(self, O_RDONLY), (char *[]){ name, "fexecve", NULL }, none));
	CHECK(!posix_spawn(&child, self, NULL, NULL, (char *[]){ name, "spawn", NULL }, none));
	await_success(child);
	CHECK(posix_spawnp(&child, "no-such-program", NULL, NULL, none, none) == ENOENT);

	clearenv();
	setenv("PATH", "/nowhere:.:/bin", true);
	await_success(fork() ?: execlp(basename(self), self, "execlp", NULL));
	child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
	if (!child)
		_exit(execl(self, self, "vfork", NULL));
	await_success(child);
	snprintf(command, sizeof(command), "'%s' system && exit 3", self);
	CHECK(WEXITSTATUS(system(command)) == 3);
	snprintf(command, sizeof(command), "'%s' popen", self);
	CHECK(!pclose(popen(command, "r")));
	CHECK(!getenv("LD_PRELOAD"));
}

/* Without the C library's exec, nothing sees that the environment has gone. */
static void execs_directly(void)
{
	const char *arguments[] = { self, "execve", NULL };

	await_success(fork() ?: (pid_t)syscall(SYS_execve, self, arguments, NULL));
}

static void keeps_own_preload(void)
{
	CHECK(!strncmp(getenv("LD_PRELOAD"), "libm.so.6", strlen("libm.so.6")));
	by_execle();
}

/* Afterwards every number is a pipe of the job's, from which nothing may be read. */
static void closes_descriptors(void)
{
	int fds[2], first = open("/dev/null", O_RDONLY);
	char byte;

	CHECK(first == 3);
	closefrom(first);
	CHECK(!pipe2(fds, O_NONBLOCK) && write(fds[1], "x", 1) == 1);
	for (int fd = 5; fd < 1100; fd++)
		dup2(fds[0], fd);
	WORK(1);
	for (int fd = 5; fd < 1000; fd++)
		CHECK(fcntl(fd, F_GETFD) == 0);
	CHECK(read(fds[0], &byte, 1) == 1);
	closefrom(first);
}

static void has_no_descriptors(void)
{
	CHECK(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 3, 3 }));
	closefrom(3);
	pthread_join(start_thread(run_named), NULL);
}

/* This fails in a process with a second thread, which the sampler must therefore not add. */
static void stays_alone(void)
{
	CHECK(!unshare(CLONE_THREAD));
}

const struct job jobs[] = {
	{ "many-threads", many_threads },
	{ "forks", forks },
	{ "forks-slowly", forks_slowly },
	{ "starts-programs", starts_programs },
	{ "execs-directly", execs_directly },
	{ "closes-descriptors", closes_descriptors },
	{ "has-no-descriptors", has_no_descriptors },
	{ "stays-alone", stays_alone },
	{ "execve", by_execve },
	{ "execle", keeps_own_preload },
	{ "execlp", by_execlp },
	{ "fexecve", by_fexecve },
	{ "vfork", by_vfork },
	{ "spawn", by_spawn },
	{ "system", by_system },
	{ "popen", by_popen },
	{},
};
