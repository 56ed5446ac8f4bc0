/* SPDX-License-Identifier: GPL-2.0-only */
/* Work that may hang, as on a dead file system, in a process that need not be waited for. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

/* In place of a descriptor. */
#define CHILD_NOTHING (-1)
#define CHILD_PIPE (-2) /* to the parent, for child_listen() */

#define CHILD_MAX_SAID (16 * MIB) /* more is dropped */

/* The child's standard streams. It has no other descriptor. */
struct child_streams {
	int input, output, errors;
};

/* Zeroed, there is none. */
struct child {
	pid_t pid;
	int pipe;
	int status; /* once it has ended: its exit status, or -1 */
	struct buffer said;
};

/*
 * Forks a process that exits with what `work` returns. It outlasts the signals that ask a whole job
 * to end, and dies with the calling thread.
 */
MUST_CHECK struct error *child_start(struct child *child, struct child_streams streams,
				     int (*work)(void *context), void *context);

/*
 * Gathers what it says until it ends (true), or until the deadline on CLOCK_MONOTONIC passes or
 * `interrupt_fd` can be read (false). That may be -1.
 */
bool child_listen(struct child *child, uint64_t deadline_ns, int interrupt_fd);

/* Kills it unless it has ended. Also serves as SCOPED(child_free). */
void child_free(struct child *child);

/* For a process just forked: closes this descriptor, and all above it. */
void child_close_from(int first);
