/* SPDX-License-Identifier: GPL-2.0-only */
/* This process's board: see recorder/board_protocol.h. */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>

#include "recorder/board_protocol.h"
#include "runtime/system.h"

#define load_relaxed(place) __atomic_load_n(place, __ATOMIC_RELAXED)
#define store_relaxed(place, value) __atomic_store_n(place, value, __ATOMIC_RELAXED)

struct lane;

/* A fork finds all of this zeroed, however it was made. */
struct process {
	uint32_t incarnation; /* 0 until there is a board, and another in each fork */
	bool has_failed;
	pthread_mutex_t lock;
	struct lane *idle_lanes, *last_idle_lane; /* of threads that have ended, oldest first */
	uint64_t file_size;
};

extern struct process *process;
extern struct board *board; /* it stays at one address, also in forks */

/* For a scope that calls the C library, or takes the lock. */
struct caller_state {
	int error, cancel_state;
};

static inline struct caller_state caller_save(void)
{
	struct caller_state state = { .error = errno };

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state.cancel_state);
	return state;
}

static inline void caller_restore(const struct caller_state *state)
{
	pthread_setcancelstate(state->cancel_state, NULL);
	errno = state->error;
}

#define SPARE_CALLER()                                                                      \
	__attribute__((cleanup(caller_restore), unused)) const struct caller_state caller = \
		caller_save()

/* Makes the board if there is none, and offers it to a recorder. False if there can be none. */
bool process_attach(void);

/* With the lock. Appends a lane to the board's file, and maps its ring twice in a row; or NULL. */
void *process_map_lane(size_t ring_bytes, uint64_t *offset);

/* Zeroed memory of which only what is touched counts, or NULL. */
void *process_reserve(size_t size);

/* Moves a descriptor to where a program does not expect its own. */
int process_hide_fd(int fd);

/* Has the recorder look at the rings. One that has died is forgotten. */
void process_wake_recorder(void);

void process_ask_recorder(enum board_request request);
