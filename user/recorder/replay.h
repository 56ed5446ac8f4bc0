/* SPDX-License-Identifier: GPL-2.0-only */
/* Replays records in time order, so that each sample is resolved as of its own moment. */
#pragma once

#include "recorder/heaps.h"
#include "recorder/kernel.h"
#include "recorder/late.h"
#include "recorder/order.h"
#include "recorder/regions.h"
#include "recorder/thread_ledgers.h"
#include "recorder/waits.h"

struct replay {
	struct images *images;
	struct tasks tasks;
	struct kernel kernel;
	struct stacks stacks;
	struct waits waits;
	struct late_walker late;

	uint32_t off_cpu_events, address_events; /* a bit for each */
	unsigned int stream_count;
	struct call_path *last_paths; /* for each stream: what `kept_frames` refers to */
	struct call_path user_path, kernel_path;

	uint64_t time_ns;      /* everything older has been replayed */
	struct error *failure; /* of a thread's end, which cannot return one */

	uint64_t samples;
	uint64_t stops[HPROF_STOPS]; /* samples with a stack, by why it ends */
	uint64_t gaps;
	struct map unmapped; /* the processes that a gap has left to be rescanned; 0 for all */

	struct thread_ledgers thread_ledgers;
	struct regions regions;
	struct heaps heaps;
};

MUST_CHECK struct error *replay_init(struct replay *replay, struct images *images,
				     const struct source_request *request,
				     unsigned int stream_count);

/*
 * Replays some of the run's records. With `patient`, a sample that needs an unwind table or the
 * kernel's symbols stays in the run until they have been read, and `blocked` is set.
 */
MUST_CHECK struct error *replay_run(struct replay *replay, struct order_run *run, bool patient,
				    bool *blocked);

/* Frees what ended well before `time_ns`. */
MUST_CHECK struct error *replay_expire(struct replay *replay);

/* Ends every thread, and so every wait, at that time. */
MUST_CHECK struct error *replay_end(struct replay *replay, uint64_t end_ns);

/* Before the images and the writer are freed. */
void replay_free(struct replay *replay);
