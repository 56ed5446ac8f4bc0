/* SPDX-License-Identifier: GPL-2.0-only */
/* Writes the recording's chunks to its file in order, without waiting for the disk. */
#pragma once

#include "base/buffer.h"
#include "base/loop.h"
#include "recorder/series.h"

struct output {
	struct loop *loop;
	struct series *series;
	int64_t start; /* in the file; negative for a pipe */

	struct buffer pending; /* the caller appends here, then calls output_send() */
	uint64_t written;

	/* ENOSPC, EDQUOT or EFBIG, from a write that found no room until the backlog has gone. */
	int full;
	bool made_room; /* an old file was deleted after the last such write */

	struct loop_request request;
	struct buffer sending;
	size_t sent;
};

/* For the series' file, which is created first if there is none. */
void output_init(struct output *output, struct loop *loop, struct series *series);

/* A full disk is no error: the bytes wait, and the next call tries them again. */
MUST_CHECK struct error *output_send(struct output *output);

/* Bytes that have not reached the file yet. */
size_t output_backlog(const struct output *output);

/* Whether nothing more will be written until output_send() tries again. */
bool output_is_stuck(const struct output *output);

/* Once stuck: ends the file with these bytes at `offset`, if they fit there. It blocks. */
MUST_CHECK bool output_replace_end(struct output *output, uint64_t offset,
				   const struct buffer *end);

/* What to tell the user of an errno value from a write. */
RETURNS_ERROR struct error *output_error(const struct output *output, int code);

/* Drops the backlog. The file stays open. */
void output_free(struct output *output);
