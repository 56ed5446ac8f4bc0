/* SPDX-License-Identifier: GPL-2.0-only */
/* One thread's events, from when they leave its ring until their turn among the samples. */
#pragma once

#include "recorder/board_view.h"
#include "recorder/visits.h"

struct track {
	struct visits visits;
	struct board_view *view; /* NULL for a script's marks, which have the book's numbers */

	struct buffer queue; /* whole events, as the ring has them */
	size_t taken;	     /* bytes at its start that have been replayed */
	uint64_t queued_ns;  /* nothing in it is later, whatever it claims */

	uint64_t clock_ns, last_request; /* what the next event is told from */
	bool has_begun;			 /* with a RING_SYNC of this session */
	bool has_ended;			 /* with its RING_END */
	bool is_broken;
	uint32_t kept_plus_one; /* as in its slot: if what follows the queue is being dropped */

	/* The caller's. */
	struct link link;
	struct track *next; /* of the same thread ID, and later */
	size_t lane;
	uint64_t left_ns; /* 0, or since when no more events can come */
};

static inline size_t track_queued(const struct track *track)
{
	return track->queue.size - track->taken;
}

/* Drops what has been replayed, if that is worth it. For before the queue grows. */
void track_compact(struct track *track);

#define TRACK_SLICE_BYTES (32 * KIB)

/*
 * Replays the queued events up to that time, but stops once it has taken a slice. After one that
 * makes no sense, it drops them all.
 */
MUST_CHECK struct error *track_replay(struct track *track, uint64_t until_ns);

/* Queues the beginning or the end of a script's region. */
MUST_CHECK struct error *track_mark(struct track *track, const struct board_message *mark,
				    uint32_t region, uint64_t time_ns);

void track_free(struct track *track);
