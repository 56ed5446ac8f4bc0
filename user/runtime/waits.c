// SPDX-License-Identifier: GPL-2.0-only
/*
 * Stands in for the calls that a signal ends early in spite of SA_RESTART, with EINTR or a short
 * count, and pauses the clock timer around them. Under any other driver each is just a jump.
 */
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
	uint64_t outer_sp;
};

static bool parks(const struct thread *thread)
{
	return recorder.settings.driver == SIGNAL_DRIVER_WALL_TIMERS && thread->driver &&
	       link_is_ours();
}

static void begin_wait(struct wait *wait)
{
	struct thread *thread = current;

	wait->outer_sp = timer_pause(thread, (uint64_t)wait);
	if (parks(thread)) {
		BLOCK_SIGNALS_FOR_SCOPE();
		if (thread->driver)
			sampler_park(thread, &wait->at);
	}
}

static void end_wait(const struct wait *wait)
{
	struct thread *thread = current;

	if (parks(thread)) {
		BLOCK_SIGNALS_FOR_SCOPE();
		if (thread->driver)
			sampler_unpark(thread, &wait->at);
	}
	timer_resume(thread, wait->outer_sp);
}

/* It is inlined, so that a parked stack ends in a function with the name of the call. */
static __always_inline long call_paused(any_function *next, PARAMETERS)
{
	struct wait wait;

	registers_here(&wait.at);
	begin_wait(&wait);

	long result = next(ARGUMENTS);

	end_wait(&wait);
	return result;
}

#define WAIT_IF(name, condition)                                                \
	EXPORT any_function wait_in_##name __asm__(#name);                      \
	long wait_in_##name(PARAMETERS)                                         \
	{                                                                       \
		any_function *next = next_function(NEXT_ENTRY(name));           \
                                                                                \
		if (current && current->driver == &timer_driver && (condition)) \
			return call_paused(next, ARGUMENTS);                    \
		return next(ARGUMENTS);                                         \
	}

#define WAIT(name) WAIT_IF(name, true)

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

WAIT(poll)
WAIT(__poll_chk)
WAIT(ppoll)
WAIT(__ppoll_chk)
WAIT(select)
WAIT(pselect)
WAIT(epoll_wait)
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

WAIT(read)
WAIT(__read_chk)
WAIT(readv)
WAIT(write)
WAIT(writev)
WAIT(sendfile)
WAIT(sendfile64)
WAIT(splice)
WAIT(copy_file_range)
WAIT(getrandom)
WAIT(tcdrain)

WAIT(accept)
WAIT(accept4)
WAIT(connect)
WAIT(recv)
WAIT(__recv_chk)
WAIT(recvfrom)
WAIT(__recvfrom_chk)
WAIT(recvmsg)
WAIT(recvmmsg)
WAIT(send)
WAIT(sendto)
WAIT(sendmsg)
WAIT(sendmmsg)

/* A child that starts on another stack cannot return through a wrapper. */
WAIT_IF(syscall, !machine_syscall_forks(a) && a != SYS_gettid)
