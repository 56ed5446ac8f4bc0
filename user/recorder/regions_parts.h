/* SPDX-License-Identifier: GPL-2.0-only */
/* What regions.c, which takes events in, shares with regions_replay.c. */
#pragma once

#include "recorder/regions.h"

/* In a key of `by_thread`, beside the PID. */
#define OF_MARKS (UINT64_C(1) << 32)

#define for_each_in(item, type, list)                                   \
	/* NOLINTNEXTLINE(bugprone-macro-parentheses) */                \
	for (type *item = list_item((list)->first, type, link), *next_; \
	     (item) && (next_ = list_item((item)->link.next, type, link), true); (item) = next_)

static inline struct track *first_track(const struct regions *regions, uint32_t tid,
					uint64_t subkey)
{
	return map_get_pointer(&regions->by_thread, tid, subkey);
}

MUST_CHECK struct error *regions_drain_lane(struct regions *regions, struct board_view *view,
					    struct lane_view *lane);
MUST_CHECK struct error *regions_drain_boards(struct regions *regions);

/* Lets go of the boards and marks of processes that have gone. */
MUST_CHECK struct error *regions_take_census(struct regions *regions);

/* Each frees it. A board has no tracks by then. */
void regions_remove_track(struct regions *regions, struct track *track);
void regions_remove_board(struct regions *regions, struct board_view *view);
