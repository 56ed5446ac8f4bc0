/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The recorder behind `hprof top`: a child that writes its recording to a pipe, so that a slow
 * terminal never holds up the rings.
 */
#pragma once

#include "cmd/record_options.h"
#include "recorder/launch.h"

struct top_recorder {
	struct launch launch; /* `pid` and `status` are the recorder's */
	int stream;	      /* the recording */

	/* What it and the command would have written to the terminal, or -1; and the end of that.
	 */
	int chatter;
	struct buffer held;
	uint64_t dropped_bytes;
};

/* After launch_init(). With `takes_terminal` the child and the command are kept off it. */
MUST_CHECK struct error *top_recorder_start(struct top_recorder *recorder,
					    struct record_options *options, bool takes_terminal);

/* Adds what is waiting to `held`, without blocking. False if there was nothing. */
bool top_recorder_listen(struct top_recorder *recorder);

/* Replaces `line` by the last that is held, if there is one. */
void top_recorder_last_line(const struct top_recorder *recorder, struct buffer *line);

/* Writes what is held to the terminal, which is the user's again. */
void top_recorder_pass_on(struct top_recorder *recorder);

/* Whether it has ended by now. */
bool top_recorder_reap(struct top_recorder *recorder);

void top_recorder_free(struct top_recorder *recorder);
