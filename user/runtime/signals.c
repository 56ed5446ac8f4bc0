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

/* The kernel and the C library take these out of any mask. */
#define NEVER_BLOCKED                                                         \
	(SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(__SIGRTMIN) | \
	 SIGNAL_BIT(__SIGRTMIN + 1))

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

/*
 * A handler's return, siglongjmp() and a raw system call set the mask unseen. The sign of it is
 * that a signal which was blocked along with the sampling signal no longer is.
 */
static uint64_t believed_mask(uint64_t asked, uint64_t real)
{
	return asked & ~real & ~SAMPLING_BIT & ~NEVER_BLOCKED ? real
							      : real | (asked & SAMPLING_BIT);
}

uint64_t signals_job_mask(const struct thread *thread, uint64_t mask)
{
	return believed_mask(thread->job_mask, mask);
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
	if (current && signals_job_mask(current, mask) != mask && link_is_ours()) {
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
	struct sigaction old, action = {
		.sa_sigaction = on_signal,
		.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART,
	};

	/* Unlike sigfillset(), this also holds back the signal that cancels a thread. */
	*word_of(&action.sa_mask) = ALL_SIGNALS;
	if (NEXT(sigaction)(SAMPLING_SIGNAL, &action, &old))
		return false;
	if (old.sa_sigaction != on_signal)
		set_job_action(&old);
	installed = true;
	return true;
}

/* Handlers are sampled whatever their mask, unless they may run on a stack without the room. */
static void choose_mask(struct sigaction *action)
{
	if (action->sa_flags & SA_ONSTACK && load_acquire(&cramped_stack_seen))
		*word_of(&action->sa_mask) |= SAMPLING_BIT;
	else
		*word_of(&action->sa_mask) &= ~SAMPLING_BIT;
}

/* The child of a vfork() or a raw clone() is not sampled, and has the real signal to itself. */
static int replace_job_action(const struct sigaction *action, struct sigaction *old)
{
	struct sigaction before = { .sa_sigaction = on_signal };
	bool ours = link_is_ours();

	if (!ours && NEXT(sigaction)(SAMPLING_SIGNAL, action, &before))
		return -1;
	if (before.sa_sigaction == on_signal)
		before = job_action();
	if (ours && action)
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
	return replace_job_action(&action, &old) ? SIG_ERR : old.sa_handler;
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

	uint64_t named = set ? set->__val[0] : 0, last = thread->job_mask;
	sigset_t chosen, real;

	sigemptyset(&chosen);
	*word_of(&chosen) = how == SIG_UNBLOCK ? named : named & ~SAMPLING_BIT;
	/* One of the job's own that is pending comes before the call returns. */
	if (set && (how == SIG_SETMASK ? ~named : how == SIG_UNBLOCK ? named : 0) & SAMPLING_BIT)
		thread->job_mask = 0;

	int result = next(how, set ? &chosen : NULL, &real);

	if (result)
		return result;

	uint64_t before = believed_mask(last, *word_of(&real));

	if (old)
		*word_of(old) = before;
	if (set)
		thread->job_mask = how == SIG_SETMASK ? named
				   : how == SIG_BLOCK ? before | named
						      : before & ~named;
	if (!thread->driver && last & ~thread->job_mask & SAMPLING_BIT) {
		BLOCK_SIGNALS_FOR_SCOPE();
		sampler_start(thread);
	}
	return 0;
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
static void choose_stack(struct thread *thread, const stack_t *wanted)
{
	int job_errno = errno;
	size_t frame = getauxval(AT_MINSIGSTKSZ) ?: LARGEST_UNREPORTED_FRAME;

	thread->job_stack =
		wanted->ss_flags & SS_DISABLE ? (stack_t){ .ss_flags = SS_DISABLE } : *wanted;
	if (thread->job_stack.ss_size < frame + HANDLER_BYTES)
		sys(sigaltstack, &((stack_t){ thread->signal_stack, 0, thread->signal_stack_size }),
		    NULL);
	else if (wanted->ss_size < ROOMY_STACK)
		keep_samples_off_stack();
	errno = job_errno;
}

EXPORT int sigaltstack(const stack_t *stack, stack_t *old)
{
	struct thread *thread = current;

	if (!thread || !link_is_ours())
		return NEXT(sigaltstack)(stack, old);

	BLOCK_SIGNALS_FOR_SCOPE();
	stack_t before;

	if (NEXT(sigaltstack)(stack, &before))
		return -1;
	if (before.ss_sp == thread->signal_stack)
		before = thread->job_stack;
	if (stack)
		choose_stack(thread, stack);
	if (old)
		*old = before;
	return 0;
}

void signals_adopt_thread(struct thread *thread, uint64_t *mask)
{
	stack_t stack = { .ss_flags = SS_DISABLE };

	thread->job_mask = signals_job_mask(thread, *mask);
	*mask &= ~SAMPLING_BIT;
	sys(sigaltstack, NULL, &stack);
	choose_stack(thread, &stack);
}

void signals_release_thread(const struct thread *thread)
{
	stack_t stack = { 0 };

	if (!sys(sigaltstack, NULL, &stack) && stack.ss_sp == thread->signal_stack)
		sys(sigaltstack, &(stack_t){ .ss_flags = SS_DISABLE }, NULL);
}
