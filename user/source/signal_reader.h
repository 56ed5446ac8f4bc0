/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads a thread's channel, which the job may overwrite at any moment. */
#pragma once

#include "base/buffer.h"
#include "source/signal_protocol.h"

struct signal_totals {
	struct signal_counts counts;
	uint64_t stored, coalesced, weight;
};

struct signal_reader {
	/* The caller sets these, and zeroes the rest. */
	struct signal_channel *shared;
	const struct signal_settings *settings;
	uint32_t pid, inner_pid; /* as the recorder and the job see it */
	uint64_t opened_ns;
	uint32_t heap; /* the number of its process's */

	uint32_t tid;  /* of the thread that is using it, or 0 */
	bool broken;   /* it has been overwritten, and is no longer read */
	bool has_heap; /* it has had records of that */
	uint64_t tail;
	struct signal_counts counts; /* as last added to the totals */
	uint32_t last_count;
	uint64_t last_frames[HPROF_MAX_USER_FRAMES]; /* root first */
};

/* Appends valid records, each sample with all its frames, and adds to the totals. */
void signal_reader_drain(struct signal_reader *reader, struct buffer *records,
			 struct signal_totals *totals);

/* The same for a thread that is waiting, if a sample of the wall clock is due. A pause sheds it. */
void signal_reader_sample_parked(struct signal_reader *reader, uint64_t now_ns, bool paused,
				 struct buffer *records, struct signal_totals *totals);
