// SPDX-License-Identifier: GPL-2.0-only
/*
 * Stands in for the calls that a signal ends early in spite of SA_RESTART, with EINTR or a short
 * count, and keeps the clock timer away from them. Under a perf event each is just a jump.
 */
#include <errno.h>
#include <sys/signalfd.h>

#include "runtime/link.h"
#include "runtime/next.h"
#include "runtime/sampler.h"
#include "runtime/system.h"

/* On both architectures, this passes on the integers and pointers of any such function. */
#define PARAMETERS long a, long b, long c, long d, long e, long f, long g
#define ARGUMENTS a, b, c, d, e, f, g

typedef long any_function(PARAMETERS);

struct wait {
	struct registers at;
	bool wall;
	bool by_mask; /* the signal is blocked, which costs less than pausing the timer */
	bool was_blocked;
	uint64_t outer_sp;
};

/* Then a read() could take a blocked signal of the sampler's. */
static bool job_reads_signals;

EXPORT int signalfd(int fd, const sigset_t *mask, int flags)
{
	store_release(&job_reads_signals, true);
	return NEXT(signalfd)(fd, mask, flags);
}

static void begin_wait(struct wait *wait, bool may_mask)
{
	struct thread *thread = current;

	wait->wall = recorder.settings.driver == SIGNAL_DRIVER_WALL_TIMERS && link_is_ours();
	wait->by_mask = wait->wall && may_mask && !load_acquire(&job_reads_signals);
	if (!wait->by_mask)
		wait->outer_sp = timer_pause(thread, (uint64_t)wait);
	if (!wait->wall)
		return;

	BLOCK_SIGNALS_FOR_SCOPE();

	wait->was_blocked = outer_mask & SAMPLING_BIT;
	if (wait->by_mask)
		outer_mask |= SAMPLING_BIT;
	if (thread->driver)
		sampler_park(thread, &wait->at);
}

static void end_wait(const struct wait *wait)
{
	struct thread *thread = current;

	if (wait->wall) {
		BLOCK_SIGNALS_FOR_SCOPE();
		if (wait->by_mask && !wait->was_blocked)
			outer_mask &= ~SAMPLING_BIT;
		if (thread->driver)
			sampler_unpark(thread, &wait->at);
	}
	if (!wait->by_mask)
		timer_resume(thread, wait->outer_sp);
}

/* It is inlined, so that a parked stack ends in a function with the name of the call. */
static __always_inline long call_guarded(any_function *next, bool may_mask, PARAMETERS)
{
	struct wait wait;

	registers_here(&wait.at);
	begin_wait(&wait, may_mask);

	long result = next(ARGUMENTS);

	end_wait(&wait);
	return result;
}

/* A job that looks for a newer function than its C library has will find ours. */
static long not_implemented(void)
{
	errno = ENOSYS;
	return -1;
}

#define GUARD(name, may_mask, condition)                                        \
	EXPORT any_function wait_in_##name __asm__(#name);                      \
	long wait_in_##name(PARAMETERS)                                         \
	{                                                                       \
		any_function *next = next_function(NEXT_ENTRY(name));           \
                                                                                \
		if (unlikely(!next))                                            \
			return not_implemented();                               \
		if (current && current->driver == &timer_driver && (condition)) \
			return call_guarded(next, may_mask, ARGUMENTS);         \
		return next(ARGUMENTS);                                         \
	}

/* A call that may take signals or set a mask, or that a handler may well jump out of. */
#define WAIT(name) GUARD(name, false, true)

/* One that often returns at once. */
#define IO(name) GUARD(name, true, true)

WAIT(sleep)
WAIT(usleep)
WAIT(nanosleep)
WAIT(clock_nanosleep)
WAIT(thrd_sleep)
WAIT(pause)
WAIT(sigsuspend)
WAIT(sigwait)
WAIT(sigwaitinfo)
WAIT(sigtimedwait)

IO(poll)
IO(__poll_chk)
WAIT(ppoll)
WAIT(__ppoll_chk)
IO(select)
WAIT(pselect)
IO(epoll_wait)
WAIT(epoll_pwait)
WAIT(epoll_pwait2)

WAIT(sem_timedwait)
WAIT(sem_clockwait)
WAIT(semop)
WAIT(semtimedop)
WAIT(msgrcv)
WAIT(msgsnd)
WAIT(aio_suspend)
WAIT(aio_suspend64)

/* In shared memory, older kernels undo one of these and fail it at any signal. */
WAIT(fallocate)
WAIT(fallocate64)
WAIT(posix_fallocate)
WAIT(posix_fallocate64)

IO(read)
IO(__read_chk)
IO(readv)
IO(write)
IO(writev)
IO(sendfile)
IO(sendfile64)
IO(splice)
IO(copy_file_range)
IO(getrandom)
IO(tcdrain)

IO(accept)
IO(accept4)
IO(connect)
IO(recv)
IO(__recv_chk)
IO(recvfrom)
IO(__recvfrom_chk)
IO(recvmsg)
IO(recvmmsg)
IO(send)
IO(sendto)
IO(sendmsg)
IO(sendmmsg)

/* A child that starts on another stack cannot return through a wrapper. */
GUARD(syscall, a == SYS_futex, !machine_syscall_forks(a) && a != SYS_gettid)
