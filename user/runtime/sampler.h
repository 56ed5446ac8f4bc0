/* SPDX-License-Identifier: GPL-2.0-only */
/* Samples the calling thread. Everything here is called with all signals blocked. */
#pragma once

#include "runtime/thread.h"

void sampler_start(struct thread *thread);
void sampler_stop(struct thread *thread);

/* Tells the recorder of the thread, and that it has ended. */
void sampler_introduce(struct thread *thread);
void sampler_retire(struct thread *thread);

/* These three need next to none of the stack that they are called on. */
void sampler_signalled(struct thread *thread, const siginfo_t *info, const ucontext_t *context);

/* For the wall clock: the recorder samples a waiting thread by the stack that it leaves behind. */
void sampler_park(struct thread *thread, const struct registers *at);
void sampler_unpark(struct thread *thread, const struct registers *at);
