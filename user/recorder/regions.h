/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The regions of all recorded processes.
 *
 * Events wait in their thread's track, and are replayed when something needs them: a sample of that
 * thread, a change to its process, or the replay's moving past them. A sample's thread has
 * published all that came before it, so no track ever holds the samples up.
 */
#pragma once

#include "recorder/track.h"

/* Zeroed, it has nothing to do. */
struct regions {
	struct region_book book;
	struct board_settings settings;

	struct list boards, tracks;
	struct map boards_by_inode, boards_by_pid;
	struct map by_thread; /* the first track of each */
	size_t queued_bytes, lane_count, max_boards;
	size_t replayed_bytes; /* since the rings were last drained */
	uint64_t census_ns;    /* when to look for processes that have gone */

	/* Set the first for a recording of the whole machine, whose samples come first. */
	bool rations_others;
	struct map rations; /* by user: the time at which its ration is whole again */

	uint64_t lost, waited_ns; /* since this file began */
	struct error *failure;	  /* of a sample's look-up, which cannot return one */
};

/* Its arguments outlive it. `socket` is where threads can wake the recorder. */
void regions_init(struct regions *regions, struct tasks *tasks, struct stacks *stacks,
		  const struct trace_request *request, const char *socket, bool waits);

/* Takes a process's board, unless it has it. A refusal is noted, and is no error. */
MUST_CHECK struct error *regions_adopt(struct regions *regions, int fd, uint32_t pid);

static inline bool regions_has_board(const struct regions *regions, uint32_t pid)
{
	return map_get(&regions->boards_by_pid, pid, 0);
}

bool regions_has_marks(const struct regions *regions, uint32_t pid);

/* A script's BOARD_BEGIN or BOARD_END, now. */
MUST_CHECK struct error *regions_mark(struct regions *regions, uint32_t pid,
				      const struct board_message *message);

/* Makes room in the rings, as far as there is memory to queue their events. */
MUST_CHECK struct error *regions_drain(struct regions *regions);

/* Whether a sample's path depends on its time, as it does if the thread has a track. */
bool regions_find_path(struct regions *regions, const struct thread *thread, uint64_t time_ns,
		       uint32_t *path);

/* Around tasks_replay() of any record. */
MUST_CHECK struct error *regions_before(struct regions *regions, const struct hprof_record *record);
void regions_after(struct regions *regions, const struct hprof_record *record);

/* Every record up to that time has been replayed. */
MUST_CHECK struct error *regions_replay(struct regions *regions, uint64_t until_ns);

/* After regions_replay() to that time. While suspended, nothing is summed or written. */
MUST_CHECK struct error *regions_suspend(struct regions *regions, bool suspended, uint64_t time_ns);

/* What programs are told, which is ahead of the replay. */
void regions_show_pause(struct regions *regions, bool paused);

/* Before a flush. With `is_last`, at the end of a file, they are suspended. */
MUST_CHECK struct error *regions_write_sums(struct regions *regions, uint64_t time_ns,
					    bool is_last);

/* The recording ends: what belongs to processes that have gone is closed as theirs. */
MUST_CHECK struct error *regions_end(struct regions *regions, uint64_t time_ns);

void regions_free(struct regions *regions);
