/* SPDX-License-Identifier: GPL-2.0-only */
/* Writes the recording's chunks to its file in order, without waiting for the disk. */
#pragma once

#include "base/buffer.h"
#include "base/loop.h"

struct output {
	struct loop *loop;
	int fd;
	const char *path;
	int64_t start; /* in the file; negative for a pipe */

	struct buffer pending; /* the caller appends here, then calls output_send() */
	uint64_t written;

	struct loop_request request;
	struct buffer sending;
	size_t sent;
};

void output_init(struct output *output, struct loop *loop, int fd, const char *path);
MUST_CHECK struct error *output_send(struct output *output);

/* Bytes that have not reached the file yet. */
size_t output_backlog(const struct output *output);

/* Drops the backlog. The descriptor stays open. */
void output_free(struct output *output);
