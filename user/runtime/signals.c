// SPDX-License-Identifier: GPL-2.0-only
/* The handler, and the stand-ins for the functions that could take its signal or stack away. */
#include "runtime/signals.h"

#include <errno.h>
#include <string.h>
#include <sys/auxv.h>

#include "runtime/link.h"
#include "runtime/next.h"
#include "runtime/sampler.h"
#include "runtime/system.h"

#define SAMPLING_BIT SIGNAL_BIT(SAMPLING_SIGNAL)

/* What the handler needs beyond the kernel's frame, before it moves to a stack of its own. */
#define HANDLER_BYTES 512
#define LARGEST_UNREPORTED_FRAME 5120

/* An alternate stack of this size holds one of the job's handlers and a sample on top of it. */
#define ROOMY_STACK (64 * KIB)

static bool installed;

/* The job's action. It is replaced, never changed, since another thread may be reading it. */
static struct sigaction job_actions[8];
static unsigned int job_action_at, job_actions_made;

/* For each signal, whether the job's action has the sampling signal in its mask. */
static bool job_masks[NSIG];
static bool cramped_stack_seen;

static uint64_t *word_of(sigset_t *set)
{
	return &set->__val[0];
}

static struct sigaction job_action(void)
{
	return job_actions[load_acquire(&job_action_at)];
}

static void set_job_action(const struct sigaction *action)
{
	unsigned int at = (fetch_add(&job_actions_made, 1) + 1) % ARRAY_SIZE(job_actions);

	job_actions[at] = *action;
	store_release(&job_action_at, at);
}

/* The job has blocked its own signal, so that must really be blocked, and be pending again. */
static void hold_for_job(struct thread *thread, siginfo_t *info, ucontext_t *context)
{
	sampler_stop(thread);
	link_report_own(SIGNAL_TROUBLE_SIGNAL_TAKEN);
	*word_of(&context->uc_sigmask) |= SAMPLING_BIT;
	if (info->si_code == SI_TKILL)
		sys(rt_tgsigqueueinfo, recorder.pid, thread->tid, SAMPLING_SIGNAL, info);
	else
		sys(rt_sigqueueinfo, thread->tid, SAMPLING_SIGNAL, info);
}

static __attribute_noinline__ void pass_to_job(siginfo_t *info, ucontext_t *context)
{
	uint64_t mask = *word_of(&context->uc_sigmask);
	struct sigaction action = job_action();

	/* If it came although it is really blocked, the job let it in with sigsuspend(). */
	if (current && current->job_blocks && !(mask & SAMPLING_BIT) && link_is_ours()) {
		hold_for_job(current, info, context);
		return;
	}
	if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN)
		return;
	if (action.sa_flags & SA_RESETHAND)
		set_job_action(&(struct sigaction){ .sa_handler = SIG_DFL });
	sys_mask(SIG_SETMASK, mask | *word_of(&action.sa_mask) |
				      (action.sa_flags & SA_NODEFER ? 0 : SAMPLING_BIT));
	action.sa_sigaction(SAMPLING_SIGNAL, info, context);
}

static void on_signal(UNUSED int number, siginfo_t *info, void *context)
{
	if (!event_sent(info) && !timer_sent(info))
		pass_to_job(info, context);
	else if (current && current->driver)
		sampler_signalled(current, info, context);
}

bool signals_install(void)
{
	struct sigaction action = {
		.sa_sigaction = on_signal,
		.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART,
	};

	/* Unlike sigfillset(), this also holds back the signal that cancels a thread. */
	*word_of(&action.sa_mask) = ALL_SIGNALS;
	installed = !NEXT(sigaction)(SAMPLING_SIGNAL, &action, &job_actions[0]);
	return installed;
}

static long use_own_stack(const struct thread *thread)
{
	const stack_t stack = { .ss_sp = thread->signal_stack, .ss_size = THREAD_SIGNAL_STACK };

	return sys(sigaltstack, &stack, NULL);
}

void signals_adopt_thread(struct thread *thread, uint64_t *mask)
{
	thread->job_blocks |= !!(*mask & SAMPLING_BIT);
	*mask &= ~SAMPLING_BIT;
	sys(sigaltstack, NULL, &thread->job_stack);
	if (thread->job_stack.ss_flags & SS_DISABLE)
		use_own_stack(thread);
}

void signals_release_thread(const struct thread *thread)
{
	stack_t stack = { 0 };

	if (!sys(sigaltstack, NULL, &stack) && stack.ss_sp == thread->signal_stack)
		sys(sigaltstack, &(stack_t){ .ss_flags = SS_DISABLE }, NULL);
}

/* Handlers are sampled whatever their mask, unless they may run on a stack without the room. */
static void choose_mask(struct sigaction *action)
{
	if (action->sa_flags & SA_ONSTACK && load_acquire(&cramped_stack_seen))
		*word_of(&action->sa_mask) |= SAMPLING_BIT;
	else
		*word_of(&action->sa_mask) &= ~SAMPLING_BIT;
}

static int replace_job_action(const struct sigaction *action, struct sigaction *old)
{
	struct sigaction before = job_action();

	if (action && link_is_ours())
		set_job_action(action);
	if (old)
		*old = before;
	return 0;
}

EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
	if (!installed || number < 1 || number >= NSIG)
		return NEXT(sigaction)(number, action, old);
	if (number == SAMPLING_SIGNAL)
		return replace_job_action(action, old);

	bool was_masked = job_masks[number], masked = false;
	struct sigaction chosen;

	if (action) {
		chosen = *action;
		masked = *word_of(&chosen.sa_mask) & SAMPLING_BIT;
		choose_mask(&chosen);
	}
	if (NEXT(sigaction)(number, action ? &chosen : NULL, old))
		return -1;
	if (action && masked != was_masked && link_is_ours())
		job_masks[number] = masked;
	if (old)
		*word_of(&old->sa_mask) =
			(*word_of(&old->sa_mask) & ~SAMPLING_BIT) | (was_masked ? SAMPLING_BIT : 0);
	return 0;
}

static sighandler_t set_handler(sighandler_t (*next)(int, sighandler_t), int number,
				sighandler_t handler, int flags)
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = flags }, old;

	if (!installed || number != SAMPLING_SIGNAL || handler == SIG_ERR)
		return next(number, handler);
	replace_job_action(&action, &old);
	return old.sa_handler;
}

EXPORT sighandler_t signal(int number, sighandler_t handler)
{
	return set_handler(NEXT(signal), number, handler, SA_RESTART);
}

EXPORT sighandler_t sysv_signal(int number, sighandler_t handler)
{
	return set_handler(NEXT(sysv_signal), number, handler, (int)(SA_RESETHAND | SA_NODEFER));
}

/* What signal() means in strict ISO C. */
EXPORT __typeof__(sysv_signal) iso_signal __asm__("__sysv_signal")
	__attribute__((alias("sysv_signal"), nothrow, leaf));

/* The sampling signal stays unblocked, and the job reads back what it asked for. */
static int change_mask(__typeof__(&sigprocmask) next, int how, const sigset_t *set, sigset_t *old)
{
	struct thread *thread = current;

	if (!thread || !link_is_ours())
		return next(how, set, old);

	bool blocked = thread->job_blocks, named = false;
	sigset_t chosen;

	if (set) {
		chosen = *set;
		named = *word_of(&chosen) & SAMPLING_BIT;
		if (how != SIG_UNBLOCK)
			*word_of(&chosen) &= ~SAMPLING_BIT;
		if (how == SIG_SETMASK || (named && (how == SIG_BLOCK || how == SIG_UNBLOCK)))
			thread->job_blocks = named && how != SIG_UNBLOCK;
	}

	int result = next(how, set ? &chosen : NULL, old);

	if (!result && old && blocked)
		*word_of(old) |= SAMPLING_BIT;
	if (blocked && !thread->job_blocks && !thread->driver) {
		BLOCK_SIGNALS_FOR_SCOPE();
		sampler_start(thread);
	}
	return result;
}

EXPORT int sigprocmask(int how, const sigset_t *set, sigset_t *old)
{
	return change_mask(NEXT(sigprocmask), how, set, old);
}

EXPORT int pthread_sigmask(int how, const sigset_t *set, sigset_t *old)
{
	return change_mask(NEXT(pthread_sigmask), how, set, old);
}

static void keep_samples_off_stack(void)
{
	struct sigaction action;

	if (exchange(&cramped_stack_seen, true))
		return;
	for (int number = 1; number < NSIG; number++) {
		if (number == SAMPLING_SIGNAL || NEXT(sigaction)(number, NULL, &action) ||
		    !(action.sa_flags & SA_ONSTACK))
			continue;
		choose_mask(&action);
		NEXT(sigaction)(number, &action, NULL);
	}
}

/* The job's stack is the real one if a sample fits on it, and otherwise the runtime's is. */
EXPORT int sigaltstack(const stack_t *stack, stack_t *old)
{
	struct thread *thread = current;

	if (!thread || !link_is_ours())
		return NEXT(sigaltstack)(stack, old);

	BLOCK_SIGNALS_FOR_SCOPE();
	stack_t wanted = stack ? *stack : thread->job_stack, before;
	int job_errno = errno;

	if (NEXT(sigaltstack)(stack, &before))
		return -1;
	if (old)
		*old = before.ss_sp == thread->signal_stack ? thread->job_stack : before;
	if (!stack)
		return 0;
	thread->job_stack = wanted;
	if (wanted.ss_flags & SS_DISABLE)
		thread->job_stack = (stack_t){ .ss_flags = SS_DISABLE };
	if (thread->job_stack.ss_size <
	    (getauxval(AT_MINSIGSTKSZ) ?: LARGEST_UNREPORTED_FRAME) + HANDLER_BYTES)
		use_own_stack(thread);
	else if (wanted.ss_size < ROOMY_STACK)
		keep_samples_off_stack();
	errno = job_errno;
	return 0;
}
