/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The copies of one hprof command that mpirun or srun has started. They meet in a hidden directory
 * that all of them can reach, and need no MPI. NULL stands for a process that is alone.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define PEERS_MAX 4096 /* each reads a file of every other in each round */

#define PEERS_DIRECTORY_VARIABLE "HPROF_MEETING_DIR"
#define PEERS_TIMEOUT_VARIABLE "HPROF_PEER_TIMEOUT"

struct peers;

/* Waits for all. They meet in the directory `place`, or beside that file, or else in this one. */
MUST_CHECK struct error *peers_join(const char *place, struct peers **peers);

uint32_t peers_index(const struct peers *peers);
uint32_t peers_count(const struct peers *peers);

/* All call it together. It appends to in[i] what peer i has in out[index]. Never when alone. */
MUST_CHECK struct error *peers_exchange(void *peers, const struct buffer *out, struct buffer *in);

/* For more than fits in memory: a file of that peer's, which others open after an exchange. */
MUST_CHECK struct error *peers_open_file(struct peers *peers, uint32_t owner, int *fd);

/*
 * Takes this process's outcome, and frees `peers`. The first to fail gets its error back. The
 * others get one with the code ECANCELED, which is not to be shown, and only when the first has
 * exited, as a launcher kills a job as soon as a rank fails. Peer 0 succeeds only if all do.
 */
MUST_CHECK struct error *peers_leave(struct peers *peers, struct error *outcome);
