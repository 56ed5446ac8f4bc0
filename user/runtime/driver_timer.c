// SPDX-License-Identifier: GPL-2.0-only
/*
 * Signals from two one-shot POSIX timers.
 *
 * The CPU timer fires only while the thread runs, but only on the scheduler's tick: too rarely,
 * and in step with any rhythm of whole milliseconds. The clock timer fires at any time, also in a
 * system call, so waits.c pauses it. It serves the wall clock, and CPU time in a thread that has
 * not slept for a while.
 */
#include <errno.h>
#include <sys/resource.h>

#include "runtime/link.h"
#include "runtime/system.h"
#include "runtime/thread.h"

#define BUSY_NS (20 * NS_PER_MS)
#define MAX_BACKOFF 20

/* A period grows by this part of the time for which a thread has been blocked in one place. */
#define BLOCKED_PER_SLACK 16
#define MAX_SLACK_NS (20 * NS_PER_MS)

/* Pausing the clock timer more often than this would slow the job. */
#define MIN_NS_PER_PAUSE (100 * NS_PER_US)

/* Their addresses tell these timers' signals from the job's. */
static const char cpu_mark, clock_mark;

/* The job waits in a way that waits.c cannot see. */
static bool job_was_interrupted;

bool timer_sent(const siginfo_t *info)
{
	return info->si_code == SI_TIMER &&
	       (info->si_value.sival_ptr == &cpu_mark || info->si_value.sival_ptr == &clock_mark);
}

static bool is_wall(void)
{
	return recorder.settings.driver == SIGNAL_DRIVER_WALL_TIMERS;
}

static uint64_t tick_ns(void)
{
	struct timespec tick = { 0 };

	sys(clock_getres, CLOCK_MONOTONIC_COARSE, &tick);
	return timespec_ns(tick);
}

static bool create(const struct thread *thread, clockid_t clock, const char *mark, int *timer)
{
	struct sigevent event = {
		.sigev_value.sival_ptr = (void *)mark,
		.sigev_signo = SAMPLING_SIGNAL,
		.sigev_notify = SIGEV_THREAD_ID,
		._sigev_un._tid = thread->tid,
	};

	return !sys(timer_create, clock, &event, timer);
}

static void set(int timer, int flags, uint64_t ns)
{
	struct itimerspec setting = { .it_value = ns_timespec(ns) };

	sys(timer_settime, timer, flags, &setting, NULL);
}

static bool timer_rearm(struct thread *thread)
{
	struct timer_state *timers = &thread->timers;
	uint64_t period = (driver_next_period(thread) + timers->slack_ns) << timers->backoff;

	/* Beside the clock timer, the CPU timer only finds a thread that has left that one paused.
	 */
	set(timers->cpu_timer, 0, timers->precise ? 4 * period : period);
	if (timers->precise) {
		timers->due_ns = sys_now_ns() + period;
		if (!timers->wait_sp)
			set(timers->clock_timer, TIMER_ABSTIME, timers->due_ns);
	}
	return true;
}

static long count_sleeps(void)
{
	struct rusage usage = { 0 };

	sys(getrusage, RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw;
}

static bool timer_start(struct thread *thread)
{
	struct timer_state *timers = &thread->timers;
	uint64_t cpu_ns = sys_clock_ns(CLOCK_THREAD_CPUTIME_ID);

	*timers = (struct timer_state){
		.precise = is_wall(),
		.cpu_ns = cpu_ns,
		/* The first tick comes half a tick early on average, which short threads would
		   lose. */
		.paid_ns = cpu_ns - tick_ns() / 2,
		.awake_ns = cpu_ns,
		.sleeps = count_sleeps(),
	};
	if (!create(thread, CLOCK_THREAD_CPUTIME_ID, &cpu_mark, &timers->cpu_timer))
		return false;
	if (!create(thread, CLOCK_MONOTONIC, &clock_mark, &timers->clock_timer)) {
		sys(timer_delete, timers->cpu_timer);
		return false;
	}
	store_release(&thread->channel.shared->reported_ns, sys_now_ns());
	return timer_rearm(thread);
}

static bool is_syscall(struct thread *thread, uint64_t address)
{
	uint32_t code = 0;

	memory_forget(&thread->capture.memory);
	return memory_read(&thread->capture.memory, address, MACHINE_SYSCALL_SIZE, &code) &&
	       code == MACHINE_SYSCALL_CODE;
}

/* An old kernel starts a fork again at any signal, so the period grows until the fork fits. */
static void back_off_from_fork(struct thread *thread, const struct registers *at)
{
	struct timer_state *timers = &thread->timers;

	if (!machine_syscall_forks(at->values[MACHINE_SYSCALL_NUMBER]) ||
	    !is_syscall(thread, at->pc)) {
		timers->backoff = 0;
	} else if (timers->backoff < MAX_BACKOFF) {
		timers->backoff++;
		thread->channel.shared->counts.backoffs++;
	}
}

/* Each sample wakes a thread that waits for a lock, and idle threads must not fill the CPUs. */
static void slow_down_if_blocked(struct thread *thread, const struct registers *at, uint64_t now_ns)
{
	struct timer_state *timers = &thread->timers;

	if (at->pc != timers->blocked_pc || at->values[MACHINE_SP] != timers->blocked_sp ||
	    !is_syscall(thread, at->pc))
		timers->blocked_ns = now_ns;
	timers->blocked_pc = at->pc;
	timers->blocked_sp = at->values[MACHINE_SP];
	timers->slack_ns = MIN((now_ns - timers->blocked_ns) / BLOCKED_PER_SLACK, MAX_SLACK_NS);
}

/* Chooses the timer for CPU time. False if the signal found the thread asleep. */
static bool follow_activity(struct thread *thread, bool by_clock, const struct registers *at)
{
	struct timer_state *timers = &thread->timers;
	uint64_t before_ns = timers->cpu_ns;
	long sleeps = count_sleeps();
	bool slept = sleeps != timers->sleeps, was_precise = timers->precise;

	if (by_clock && at->values[MACHINE_SYSCALL_RESULT] == (uint64_t)-EINTR &&
	    is_syscall(thread, at->pc - MACHINE_SYSCALL_SIZE))
		store_release(&job_was_interrupted, true);
	timers->sleeps = sleeps;
	timers->cpu_ns = sys_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	if (slept || timers->waits > 1 + (timers->cpu_ns - before_ns) / MIN_NS_PER_PAUSE)
		timers->awake_ns = timers->cpu_ns;
	timers->waits = 0;
	timers->precise = timers->cpu_ns - timers->awake_ns >= BUSY_NS &&
			  recorder.settings.jitter && !load_acquire(&job_was_interrupted);
	if (was_precise && !timers->precise)
		set(timers->clock_timer, 0, 0);
	return !(by_clock && slept);
}

static bool timer_fired(struct thread *thread, const siginfo_t *info, const struct registers *at)
{
	struct timer_state *timers = &thread->timers;
	bool by_clock = info->si_value.sival_ptr == &clock_mark;
	uint64_t now_ns = sys_now_ns();

	/* One that was blocked comes after the timer has been set again. */
	if (!timer_sent(info) || (by_clock && now_ns < timers->due_ns))
		return false;
	/* The job has left a wait by longjmp(). */
	if (timers->wait_sp && at->values[MACHINE_SP] > timers->wait_sp &&
	    memory_on_stack(&thread->capture.memory, at->values[MACHINE_SP]))
		timers->wait_sp = 0;
	back_off_from_fork(thread, at);
	if (is_wall())
		slow_down_if_blocked(thread, at, now_ns);
	if (is_wall() || follow_activity(thread, by_clock, at))
		return true;
	timer_rearm(thread);
	return false;
}

static struct overflow timer_weigh(struct thread *thread)
{
	struct timer_state *timers = &thread->timers;
	uint64_t weight = timers->cpu_ns - timers->paid_ns;

	timers->paid_ns = timers->cpu_ns;
	if (is_wall()) {
		uint64_t now_ns = sys_now_ns();
		uint64_t reported_ns = exchange(&thread->channel.shared->reported_ns, now_ns);

		weight = now_ns - MIN(reported_ns, now_ns);
	}
	return (struct overflow){ weight, signal_coalesced(weight, recorder.settings.period) };
}

static void timer_stop(struct thread *thread)
{
	struct timer_state *timers = &thread->timers;

	sys(timer_delete, timers->cpu_timer);
	sys(timer_delete, timers->clock_timer);
	timers->precise = false;
	timers->cpu_ns = sys_clock_ns(CLOCK_THREAD_CPUTIME_ID);

	struct overflow left = timer_weigh(thread);

	if (left.weight > 2 * (recorder.settings.period + tick_ns()))
		channel_lose(&thread->channel, HPROF_LOSS_STOPPED, 1 + (uint64_t)left.coalesced,
			     left.weight);
}

uint64_t timer_pause(struct thread *thread, uint64_t sp)
{
	struct timer_state *timers = &thread->timers;
	uint64_t outer_sp = timers->wait_sp > sp ? timers->wait_sp : 0;

	store_release(&timers->wait_sp, sp);
	timers->waits++;
	if (load_acquire(&timers->precise) && link_is_ours())
		set(timers->clock_timer, 0, 0);
	return outer_sp;
}

void timer_resume(struct thread *thread, uint64_t outer_sp)
{
	struct timer_state *timers = &thread->timers;

	store_release(&timers->wait_sp, outer_sp);
	if (!outer_sp && load_acquire(&timers->precise) && link_is_ours())
		set(timers->clock_timer, TIMER_ABSTIME, timers->due_ns);
}

const struct driver timer_driver = { timer_start, timer_fired, timer_weigh, timer_rearm,
				     timer_stop };
