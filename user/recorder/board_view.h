/* SPDX-License-Identifier: GPL-2.0-only */
/* A process's board, as the recorder that owns it sees it. Nothing on it is trusted. */
#pragma once

#include "recorder/region_book.h"

/* For what is on a board. */
#define read_once(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define write_once(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)

struct track;

struct lane_view {
	struct board_slot *slot;
	uint64_t offset;   /* of the stack, which the ring follows */
	size_t ring_bytes; /* 0 until both have been read */
	uint64_t tail;
	uint64_t lost, waited_ns; /* as last read */
	uint32_t owner;
	bool is_broken;

	/* The caller's. */
	struct track *track; /* that of `owner`, or NULL */
	bool is_counted;
};

struct board_view {
	struct board *board;
	int fd;
	uint64_t inode;
	uint32_t pid, session;
	uid_t user;
	bool is_foreign; /* its IDs are those of another PID namespace */

	VECTOR(struct lane_view) lanes;
	VECTOR(uint32_t) regions; /* the book's number for the board's N is item N - 1 */
	size_t definitions_read;

	/* The caller's. */
	struct link link;
	uint64_t gone_ns; /* 0, or since when its process is known to have ended or exec'd */
	size_t track_count;
	bool is_cut_off; /* it is still held, so that it is not adopted again */
};

/* Whether `fd`, which may be O_PATH, is a memfd. It asks no file system that could hang. */
bool board_identify(int fd, uint64_t *inode);

/* False while that process is still making or offering it, and for one that it inherited. */
bool board_is_ready(int fd, uint32_t pid);

/*
 * Maps and locks the board, which does not yet know of it. The code is EWOULDBLOCK if another
 * recorder has it, and EPROTO if it is no board of this version.
 */
MUST_CHECK struct error *board_view_open(int fd, uint32_t pid, struct board_view **view);

/* Empties the rings, and has the threads write them from now on. */
MUST_CHECK struct error *board_view_listen(struct board_view *view,
					   const struct board_settings *settings);

/* Notices lanes that are new. */
MUST_CHECK struct error *board_view_update(struct board_view *view);

/* 0 if the lane's thread has gone, and cannot be told in the recorder's namespace. */
uint32_t board_view_tid(const struct board_view *view, const struct lane_view *lane);

/* Moves the ring up to `head` into `to`, or for NULL drops that. A lane that makes no sense is
 * marked as broken. */
MUST_CHECK struct error *board_view_drain(struct board_view *view, struct lane_view *lane,
					  uint64_t head, struct buffer *to);

/* Appends a RING_SYNC with the regions that the lane shows, unless there are none. */
void board_view_put_stack(struct board_view *view, struct lane_view *lane, uint64_t time_ns,
			  struct buffer *to);

/* Reads the definitions that are new, up to one that makes no sense. */
MUST_CHECK struct error *board_view_read_regions(struct board_view *view, struct region_book *book);

/* Also tells the threads to stop. */
void board_view_close(struct board_view *view);
DEFINE_DROP(board_view, struct board_view, board_view_close)
