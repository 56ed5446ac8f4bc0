/* SPDX-License-Identifier: GPL-2.0-only */
/* Shares the sampling signal and the alternate stack with the job, which sees only its own use. */
#pragma once

#include "runtime/thread.h"

bool signals_install(void);

/* The mask that the job believes in, given the thread's real one. */
uint64_t signals_job_mask(const struct thread *thread, uint64_t mask);

/* With all signals blocked. `mask` is the one that the thread will go on with. */
void signals_adopt_thread(struct thread *thread, uint64_t *mask);
void signals_release_thread(const struct thread *thread);
