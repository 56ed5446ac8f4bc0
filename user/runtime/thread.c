// SPDX-License-Identifier: GPL-2.0-only
/* The start of the runtime, and the lives of threads and forked processes. */
#include "runtime/thread.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <threads.h>

#include "runtime/link.h"
#include "runtime/maps.h"
#include "runtime/next.h"
#include "runtime/sampler.h"
#include "runtime/signals.h"
#include "runtime/system.h"

#define MAX_MAIN_STACK GIB

#define SIGNAL_STACK (8 * MIB)
#define FRUGAL_SIGNAL_STACK (256 * KIB)

/* The loader's: just above the frame of _start. */
extern void *main_stack_top __asm__("__libc_stack_end");

__thread struct thread *current;

/* The list only grows, so it needs no lock. */
static struct thread *threads;
static pthread_key_t exit_key;
static bool sampling;

static bool is_limited(int resource)
{
	struct rlimit limit = { 0 };

	sys(prlimit64, 0, resource, NULL, &limit);
	return limit.rlim_cur != RLIM_INFINITY;
}

/*
 * A handler of the job's with SA_ONSTACK runs on the signal stack even if the job never gave it
 * one, and expects the room of an ordinary stack. That costs only address space.
 */
static size_t signal_stack_size(void)
{
	return is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA) ? FRUGAL_SIGNAL_STACK
								: SIGNAL_STACK;
}

/* From the lowest address: a guard, the signal stack, the work stack, the struct. */
static struct thread *create_thread(void)
{
	size_t stack_size = signal_stack_size();
	size_t guard = getauxval(AT_PAGESZ);
	size_t size = guard + stack_size + THREAD_WORK_STACK + sizeof(struct thread);
	uint8_t *memory = sys_map(size, PROT_READ | PROT_WRITE,
				  MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1);

	if (!memory)
		return NULL;
	sys(madvise, memory, size, MADV_NOHUGEPAGE);
	sys(mprotect, memory, guard, PROT_NONE);

	struct thread *thread = (void *)(memory + size - sizeof(*thread));

	thread->signal_stack = memory + guard;
	thread->signal_stack_size = stack_size;
	thread->work_stack_top = (uint8_t *)thread;
	thread->in_use = true;
	thread->next = load_acquire(&threads);
	while (!__atomic_compare_exchange_n(&threads, &thread->next, thread, false,
					    __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
		;
	return thread;
}

static struct thread *claim_thread(void)
{
	struct thread *thread = load_acquire(&threads);

	while (thread && (load_acquire(&thread->in_use) || exchange(&thread->in_use, true)))
		thread = thread->next;
	thread = thread ?: create_thread();
	if (!thread)
		link_report_own(SIGNAL_TROUBLE_NO_THREAD);
	return thread;
}

static void begin_thread(struct thread *thread, uint64_t stack_top)
{
	BLOCK_SIGNALS_FOR_SCOPE();

	current = thread;
	thread->exit_rounds = 0;
	pthread_setspecific(exit_key, thread);
	capture_init(&thread->capture, stack_top - MIN(thread->stack_size, stack_top), stack_top);
	signals_adopt_thread(thread, &outer_mask);
	sampler_introduce(thread);
	sampler_start(thread);
}

/* It puts itself off to the last round, so that the job's own destructors are sampled. */
static void end_thread(void *argument)
{
	struct thread *thread = argument;

	if (++thread->exit_rounds < PTHREAD_DESTRUCTOR_ITERATIONS) {
		pthread_setspecific(exit_key, thread);
		return;
	}
	if (!link_is_ours())
		return;

	BLOCK_SIGNALS_FOR_SCOPE();

	sampler_retire(thread);
	signals_release_thread(thread);
	current = NULL;
	store_release(&thread->in_use, false);
}

/* The C library keeps a thread's descriptor at the top of its stack. */
static __attribute_noinline__ void begin_new_thread(struct thread *thread)
{
	begin_thread(thread, (uint64_t)pthread_self());
}

/* These end in a jump, and so leave no frame in the job's stacks. */
static void *run_thread(void *argument)
{
	struct thread *thread = argument;

	begin_new_thread(thread);
	return ((void *(*)(void *))thread->routine)(thread->argument);
}

static int run_iso_thread(void *argument)
{
	struct thread *thread = argument;

	begin_new_thread(thread);
	return ((thrd_start_t)thread->routine)(thread->argument);
}

static struct thread *prepare_thread(const pthread_attr_t *attr, void *routine, void *argument)
{
	struct thread *thread = runtime_start() && link_is_ours() ? claim_thread() : NULL;
	pthread_attr_t defaults;

	if (!thread)
		return NULL;
	thread->routine = routine;
	thread->argument = argument;
	thread->job_mask = current ? current->job_mask : 0;
	pthread_attr_init(&defaults);
	pthread_attr_getstacksize(attr ?: &defaults, &thread->stack_size);
	pthread_attr_destroy(&defaults);
	return thread;
}

EXPORT int pthread_create(pthread_t *id, const pthread_attr_t *attr, void *(*routine)(void *),
			  void *argument)
{
	struct thread *thread = prepare_thread(attr, routine, argument);
	int error =
		NEXT(pthread_create)(id, attr, thread ? run_thread : routine, thread ?: argument);

	if (error && thread)
		store_release(&thread->in_use, false);
	return error;
}

EXPORT int thrd_create(thrd_t *id, thrd_start_t routine, void *argument)
{
	struct thread *thread = prepare_thread(NULL, routine, argument);
	int result = NEXT(thrd_create)(id, thread ? run_iso_thread : routine, thread ?: argument);

	if (result != thrd_success && thread)
		store_release(&thread->in_use, false);
	return result;
}

static __thread bool blocked_before_fork __attribute__((tls_model("initial-exec")));

/* An old kernel starts a fork again at any signal. */
static void before_fork(void)
{
	blocked_before_fork = sys_mask(SIG_BLOCK, SAMPLING_BIT) & SAMPLING_BIT;
}

static void after_fork(void)
{
	if (!blocked_before_fork)
		sys_mask(SIG_UNBLOCK, SAMPLING_BIT);
}

/* Of the parent's timers, events and channels, a child inherits only the events' descriptors. */
static void begin_child(void)
{
	BLOCK_SIGNALS_FOR_SCOPE();

	for (struct thread *thread = threads; thread; thread = thread->next) {
		event_disown(&thread->event);
		thread->driver = NULL;
		thread->timers.precise = false;
		thread->channel.shared = NULL;
		thread->in_use = thread == current;
	}
	maps_after_fork();
	link_announce(recorder.pid);
	if (current && link_is_ours() && signals_install()) {
		sampler_introduce(current);
		sampler_start(current);
	}
}

static void after_fork_in_child(void)
{
	begin_child();
	after_fork();
}

/* fork() without the handlers of pthread_atfork(). */
EXPORT pid_t bare_fork(void) __asm__("_Fork");

pid_t bare_fork(void)
{
	pid_t (*next)(void) = next_function(NEXT_ENTRY(_Fork));

	if (!sampling)
		return next();
	before_fork();

	pid_t child = next();

	if (!child)
		begin_child();
	after_fork();
	return child;
}

static void begin_process(void)
{
	struct rlimit stack = { 0 };

	next_find_all();
	if (!link_open())
		return;
	link_announce(0);

	struct thread *thread = link_is_ours() ? claim_thread() : NULL;

	if (!thread || pthread_key_create(&exit_key, end_thread) ||
	    pthread_atfork(before_fork, after_fork, after_fork_in_child) || !signals_install())
		return;
	sampling = true;
	sys(prlimit64, 0, RLIMIT_STACK, NULL, &stack);
	thread->stack_size = MIN(stack.rlim_cur, MAX_MAIN_STACK);
	{
		/* Now, while the files are still there, and so that their tables come early. */
		BLOCK_SIGNALS_FOR_SCOPE();
		maps_refresh(sys_now_ns());
	}
	begin_thread(thread, (uint64_t)main_stack_top);
}

bool runtime_start(void)
{
	static bool started;

	if (!exchange(&started, true)) {
		int job_errno = errno;

		begin_process();
		errno = job_errno;
	}
	return sampling && link_is_up();
}

__attribute__((constructor)) static void at_start(void)
{
	runtime_start();
}
