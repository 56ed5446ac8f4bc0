/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Asynchronous reads, writes and waits for one thread: through io_uring, or through poll() where
 * the host forbids that or HPROF_NO_IO_URING is set.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct loop;

/*
 * One operation. It and its bytes stay valid until `done` is called or it is cancelled.
 * `result` is a byte count, poll events or a negative errno. `done` may submit it again.
 */
struct loop_request {
	struct error *(*done)(struct loop_request *request, long result);

	/* The loop's own. */
	bool in_flight;
	int operation, fd;
	void *bytes;
	size_t size;
	int64_t offset;
};

/* `requests` is the most that will be in flight at once; more only cost time. */
MUST_CHECK struct error *loop_open(unsigned int requests, struct loop **loop);
bool loop_uses_io_uring(const struct loop *loop);

MUST_CHECK struct error *loop_read(struct loop *loop, struct loop_request *request, int fd,
				   void *bytes, size_t size);

#define LOOP_NO_OFFSET INT64_C(-1)

/*
 * Give an offset wherever the file has them. After a short write, as on a full disk, io_uring
 * may leave the file's own position behind, and what came next would overwrite it unnoticed.
 */
MUST_CHECK struct error *loop_write(struct loop *loop, struct loop_request *request, int fd,
				    const void *bytes, size_t size, int64_t offset);

/* Completes once, when `fd` is readable or hung up. */
MUST_CHECK struct error *loop_await(struct loop *loop, struct loop_request *request, int fd);

/*
 * Waits until something completes or CLOCK_MONOTONIC reaches the deadline, and calls each `done`.
 * Stops at the first error that one returns. Not to be called from a `done`.
 */
MUST_CHECK struct error *loop_run(struct loop *loop, uint64_t deadline_ns);

/* Ends the request, if it is in flight, without calling its `done`. What it read is dropped. */
void loop_cancel(struct loop *loop, struct loop_request *request);

/* Every request has completed or been cancelled. */
void loop_close(struct loop *loop);
DEFINE_DROP(loop, struct loop, loop_close)
