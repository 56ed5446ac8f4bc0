/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Time off the CPU. A wait's stack is known at its start and its length at its end, which may be
 * segments later, so it keeps its addresses and the spaces that give them meaning.
 */
#pragma once

#include "recorder/ledgers.h"
#include "recorder/stacks.h"
#include "recorder/tasks.h"

struct waits {
	struct tasks *tasks;
	struct stacks *stacks;
	uint64_t unpaired; /* waits whose end was lost: they weigh nothing */
};

/* Where a thread was when it was sampled. */
struct place {
	struct call_path *user, *kernel;
	struct space *user_space, *kernel_space;
	enum hprof_stop stop;
};

MUST_CHECK struct error *waits_begin(struct waits *waits, struct thread *thread,
				     const struct hprof_sample *sample, const struct place *place);

/* Replays a WAKEUP or SWITCH_IN record. */
MUST_CHECK struct error *waits_replay(struct waits *waits, const struct hprof_switch *record);

/* Sampling pauses: no wait goes on beyond this time. */
MUST_CHECK struct error *waits_close_all(struct waits *waits, uint64_t time_ns);

/* A file ends: it gets each wait up to this time, and the next file gets the rest. */
MUST_CHECK struct error *waits_split_all(struct waits *waits, uint64_t time_ns,
					 struct ledgers *ledgers);

/* Frees what a thread has. If it is alive and waiting, it has been waiting until `end_ns`. */
MUST_CHECK struct error *waits_end_thread(struct waits *waits, struct thread *thread,
					  uint64_t end_ns);
