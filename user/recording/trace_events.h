/* SPDX-License-Identifier: GPL-2.0-only */
/* A chunk's timed events as columns. Times are apart, since all else repeats itself. */
#pragma once

#include "recording/chunk.h"
#include "recording/model.h"

/* What an event is told from. Zeroed at the start of a chunk. */
struct trace_history {
	uint64_t time_ns, iteration, request;
	uint32_t thread;
};

/* Zeroed, it is empty. */
struct trace_encoder {
	size_t count;
	struct trace_history last;
	uint64_t earliest_ns, latest_ns; /* if there are events */
	struct buffer codes, times;
};

void trace_encoder_put(struct trace_encoder *encoder, const struct recording_trace_event *event);
void trace_encoder_add_columns(const struct trace_encoder *encoder, struct chunk_builder *chunk);
void trace_encoder_reset(struct trace_encoder *encoder);
void trace_encoder_free(struct trace_encoder *encoder);

/* The next event, whose thread, region and frame are unchecked. A bad one fails a column's cursor.
 */
void trace_decode(struct trace_history *last, struct columns *columns,
		  struct recording_trace_event *event);
