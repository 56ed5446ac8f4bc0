// SPDX-License-Identifier: GPL-2.0-only
/* Jobs that use signals, the sampler's own among them. */
#include <setjmp.h>
#include <sys/auxv.h>
#include <sys/signalfd.h>

#include "job.h"

WORKER(in_handler)
WORKER(in_thread)

static volatile sig_atomic_t received[NSIG];

static void count(int number)
{
	received[number]++;
}

static void *work_masked(void *unused)
{
	sigset_t mask;

	CHECK(!pthread_sigmask(SIG_BLOCK, NULL, &mask) && sigismember(&mask, SIGURG));
	in_thread();
	return unused;
}

static void blocks_all(void)
{
	sigset_t all, mask;

	sigfillset(&all);
	CHECK(!sigprocmask(SIG_SETMASK, &all, &mask) && !sigismember(&mask, SIGURG));
	pthread_join(start_thread(work_masked), NULL);
	CHECK(!sigpending(&mask) && sigisemptyset(&mask));
}

static void handles_all(void)
{
	struct sigaction action;

	for (int number = 1; number <= SIGRTMAX; number++) {
		if (number == SIGKILL || number == SIGSTOP ||
		    (number > SIGSYS && number < SIGRTMIN))
			continue;
		CHECK(!sigaction(number, NULL, &action));
		CHECK(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN);
		handle(number, count, 0);
		CHECK(!sigaction(number, NULL, &action) && action.sa_handler == count);
		CHECK(sigismember(&action.sa_mask, SIGURG));
	}
	WORK(1);
	for (int number = 1; number < NSIG; number++)
		CHECK(!received[number]);
	CHECK(!raise(SIGURG) && !kill(getpid(), SIGURG) && received[SIGURG] == 2);
	CHECK(signal(SIGURG, SIG_IGN) == count && !raise(SIGURG) && received[SIGURG] == 2);
	CHECK(sysv_signal(SIGURG, count) == SIG_IGN && !raise(SIGURG) && received[SIGURG] == 3);
	CHECK(signal(SIGURG, SIG_DFL) == SIG_DFL);
}

static void profiles_itself(void)
{
	const struct itimerval often = { { 0, 1000 }, { 0, 1000 } };

	handle(SIGPROF, count, SA_RESTART);
	CHECK(!setitimer(ITIMER_PROF, &often, NULL));
	while (received[SIGPROF] < 5)
		COUNT_DOWN(1000);
}

static void waits_for_signals(void)
{
	const struct timespec briefly = { 0, 1000000 };
	struct signalfd_siginfo info;
	sigset_t all;
	int number;

	sigfillset(&all);
	CHECK(!sigprocmask(SIG_BLOCK, &all, NULL));

	int fd = signalfd(-1, &all, SFD_NONBLOCK);

	for (int i = 0; i < 20; i++) {
		WORK(0.05);
		CHECK(sigtimedwait(&all, NULL, &briefly) < 0 && errno == EAGAIN);
		CHECK(read(fd, &info, sizeof(info)) < 0 && errno == EAGAIN);
	}
	CHECK(!kill(getpid(), SIGUSR1) && !sigwait(&all, &number) && number == SIGUSR1);
}

static void blocks_own_sigurg(void)
{
	sigset_t urgent, none;
	int number;

	sigemptyset(&none);
	sigemptyset(&urgent);
	sigaddset(&urgent, SIGURG);
	handle(SIGURG, count, 0);
	CHECK(!sigprocmask(SIG_BLOCK, &urgent, NULL));
	CHECK(!kill(getpid(), SIGURG) && !sigwait(&urgent, &number) && !received[SIGURG]);
	CHECK(!raise(SIGURG) && !received[SIGURG]);
	CHECK(sigsuspend(&none) < 0 && received[SIGURG] == 1);
	CHECK(!raise(SIGURG) && received[SIGURG] == 1);
	CHECK(!sigprocmask(SIG_UNBLOCK, &urgent, NULL) && received[SIGURG] == 2);
}

/* As Go does: its threads start with all blocked, unblock by system call, and rely on SIGURG. */
static void unblocks_directly(void)
{
	const uint64_t none = 0;
	sigset_t mask;

	handle(SIGURG, count, 0);
	sigfillset(&mask);
	CHECK(!sigprocmask(SIG_SETMASK, &mask, NULL));
	CHECK(!syscall(SYS_rt_sigprocmask, SIG_SETMASK, &none, NULL, sizeof(none)));
	CHECK(!raise(SIGURG) && received[SIGURG] == 1);
	CHECK(!sigprocmask(SIG_BLOCK, NULL, &mask) && sigisemptyset(&mask));

	pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);

	if (!child)
		_exit(signal(SIGURG, SIG_IGN) != count || kill(getpid(), SIGURG) ||
		      received[SIGURG] != 1);
	await_success(child);
}

static stack_t alternate;

static void work_on_alternate(int number)
{
	CHECK((size_t)((char *)&number - (char *)alternate.ss_sp) < alternate.ss_size);
	in_handler();
}

static void use_alternate(size_t size)
{
	stack_t seen;

	alternate = (stack_t){ .ss_sp = guarded_memory(size), .ss_size = size };
	CHECK(!sigaltstack(&alternate, NULL));
	CHECK(!sigaltstack(NULL, &seen) && seen.ss_sp == alternate.ss_sp && seen.ss_size == size);
}

static void alternate_stack(void)
{
	stack_t seen;

	CHECK(!sigaltstack(NULL, &seen) && seen.ss_flags == SS_DISABLE);
	use_alternate(256 << 10);
	handle(SIGUSR1, work_on_alternate, SA_ONSTACK);
	raise(SIGUSR1);
	CHECK(!sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL));
	CHECK(!munmap(alternate.ss_sp, alternate.ss_size));
	CHECK(!sigaltstack(NULL, &seen) && seen.ss_flags == SS_DISABLE);
}

/* First one that holds the job's handler and nothing more, then the least that the kernel takes. */
static void cramped_stack(void)
{
	handle(SIGUSR1, work_on_alternate, SA_ONSTACK);
	use_alternate((getauxval(AT_MINSIGSTKSZ) ?: 5120) + 1024);
	WORK(1);
	raise(SIGUSR1);
	for (size_t size = 2048;; size += 64) {
		alternate = (stack_t){ .ss_sp = guarded_memory(size), .ss_size = size };
		if (!sigaltstack(&alternate, NULL))
			break;
	}
}

WORKER(in_large_frame)

OWN_FRAME static void use_megabytes(int number)
{
	volatile char bytes[2 << 20];

	for (long at = sizeof(bytes) - 1; at >= 0; at -= 4096)
		bytes[at] = number;
	in_large_frame();
}

/* With no alternate stack of the job's, these handlers expect the ordinary one. */
static void large_handlers(void)
{
	handle(SIGUSR1, use_megabytes, SA_ONSTACK);
	handle(SIGURG, use_megabytes, 0);
	raise(SIGUSR1);
	raise(SIGURG);
}

static sigjmp_buf escape;

static void jump_out(int number)
{
	siglongjmp(escape, number);
}

static void jumps_out_of_waits(void)
{
	const struct itimerval soon = { .it_value = { 0, 2000 } };

	handle(SIGALRM, jump_out, 0);
	for (volatile int i = 0; i < 5; i++) {
		WORK(0.5);
		if (!sigsetjmp(escape, true)) {
			CHECK(!setitimer(ITIMER_REAL, &soon, NULL));
			CHECK(!pause());
		}
	}
}

static void catches_faults(void)
{
	volatile char *unreadable = guarded_memory(1) - 1;

	handle(SIGSEGV, jump_out, SA_ONSTACK);
	FOR_TURNS(1)
	if (!sigsetjmp(escape, true))
		CHECK(*unreadable && false);
}

const struct job jobs[] = {
	{ "blocks-all", blocks_all },
	{ "handles-all", handles_all },
	{ "profiles-itself", profiles_itself },
	{ "waits-for-signals", waits_for_signals },
	{ "blocks-own-sigurg", blocks_own_sigurg },
	{ "unblocks-directly", unblocks_directly },
	{ "alternate-stack", alternate_stack },
	{ "cramped-stack", cramped_stack },
	{ "large-handlers", large_handlers },
	{ "jumps-out-of-waits", jumps_out_of_waits },
	{ "catches-faults", catches_faults },
	{},
};
