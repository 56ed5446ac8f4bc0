/* SPDX-License-Identifier: GPL-2.0-only */
/* What reader.c shares with trace_reader.c, which reads regions and messages. */
#pragma once

#include "base/map.h"
#include "recording/reader.h"
#include "recording/samples.h"
#include "recording/scanner.h"
#include "recording/stacks.h"

#define READER_BATCH 512

struct reader {
	const struct recording_visitor *visitor;
	void *context;
	bool visitor_failed;

	struct scanner scanner;
	struct columns columns;
	bool has_run, has_segment, chunk_has_samples, chunk_has_trace;

	/*
	 * After a gap, the rest of a segment's definitions cannot be decoded. Its samples still
	 * count: those that name a lost thread get `lost_thread`, and a lost stack becomes stack 0.
	 */
	uint32_t segment, thread_count, frame_count, lost_thread;
	bool definitions_lost;
	uint64_t nameless_samples;

	struct map regions, paths; /* from the file's numbers to the visitor's */

	struct stack_decoder stacks;
	struct sample_decoder samples;
	struct recording_sample batch[READER_BATCH];
	struct recording_trace_event events[READER_BATCH];
	struct recording_scope scopes[RECORDING_MAX_SCOPES];
	struct hprof_ranks *ranges; /* NULL, or room for a communicator's */
};

static inline struct error *visited(struct reader *reader, struct error *error)
{
	reader->visitor_failed = error;
	return error;
}

#define VISIT(reader, member, ...)                                                              \
	((reader)->visitor->member                                                              \
		 ? visited(reader, (reader)->visitor->member((reader)->context, ##__VA_ARGS__)) \
		 : NULL)

MUST_CHECK struct error *reader_check_body(const struct cursor *body, const char *what);

/* Each refuses a number that is not defined, unless damage explains it: then it has a stand-in. */
MUST_CHECK struct error *reader_check_thread(struct reader *reader, uint32_t *thread);
MUST_CHECK struct error *reader_find_path(struct reader *reader, uint32_t *path);

/* Skips a type that it does not know. */
MUST_CHECK struct error *reader_read_trace_record(struct reader *reader, uint64_t type,
						  struct cursor *body);
