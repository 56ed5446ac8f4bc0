/* SPDX-License-Identifier: GPL-2.0-only */
/* The server's end of a sandboxed process, whose crash or greed costs one request. */
#pragma once

#include <sys/types.h>

#include "web/worker_protocol.h"

struct worker_limits {
	uint64_t memory_bytes;
	uint64_t time_ns; /* for one order */
	int abandon_fd;	  /* readable once the server stops */
};

/* Zeroed, there is none. */
struct worker {
	pid_t pid;
	int channel, leash;
};

/* The inputs stay the caller's. */
MUST_CHECK struct error *worker_start(struct worker *worker, const struct worker_limits *limits,
				      const int *inputs, size_t input_count);

/*
 * Fills the empty `reply`, or gives the worker's error. The worker has been stopped after these:
 * E2BIG if the job passes a limit, EBADMSG if it crashed, and EAGAIN if another try may succeed.
 */
MUST_CHECK struct error *worker_ask(struct worker *worker, const struct worker_limits *limits,
				    enum worker_order order, const char *first, const char *second,
				    struct buffer *reply);

void worker_stop(struct worker *worker);
