/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A shortcut through the replay, which most samples take. A streak is the samples at the start of a
 * run that lie in user code, and differ from the first only in time, weight and frames.
 */
#pragma once

#include "recorder/replay.h"

static inline bool streak_may_begin(const struct replay *replay, const struct thread *thread,
				    const struct hprof_sample *sample)
{
	return !sample->record.flags && !sample->kernel_frames &&
	       !(replay->off_cpu_events >> sample->event & 1) &&
	       tasks_keeps_number(&replay->tasks, thread);
}

/* These two replay as many as they can, which may be none. */

/* The first has one frame and was not walked. They serve addresses that have been met before. */
void streak_replay_singles(struct replay *replay, struct order_run *run,
			   const struct thread *thread);

/* The first is whole. They serve stacks that share their root with the stream's last one. */
MUST_CHECK struct error *streak_replay_branches(struct replay *replay, struct order_run *run,
						const struct thread *thread);
