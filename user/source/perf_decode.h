/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns the records in perf's rings into those of <hprof/records.h>, and counts them. */
#pragma once

#include <linux/perf_event.h>

#include "base/cursor.h"
#include "base/map.h"
#include "base/vector.h"
#include "source/files.h"
#include "source/source.h"

/* Every sample has these. It may have ADDR, PERIOD, CALLCHAIN, and REGS_USER with STACK_USER. */
#define PERF_SAMPLE_BASICS \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)

/* One event on one CPU. */
struct perf_tally {
	uint64_t period; /* the weight of a sample that does not state one */
	uint64_t stored, weight, throttles;
};

/* A ring holds samples, or else the side band: mappings and tasks, each followed by its time. */
struct perf_stream {
	bool side_band;
	uint16_t cpu;
	uint64_t time_ns;	 /* of its last record */
	int64_t clock_offset_ns; /* of our time namespace, which the kernel leaves out */
	uint64_t lost;		 /* as far as the kernel has announced it */
	bool overran;		 /* the ring has been full, and no record has come since */
	struct perf_tally tallies[HPROF_MAX_EVENTS];
	VECTOR(uint64_t) last_path; /* outermost first: what `kept_frames` may refer to */
};

struct perf_decoder {
	struct files *files;
	uint64_t sample_types[HPROF_MAX_EVENTS];
	struct map events; /* from a counter's ID to its event's index + 1 */

	/* Whether a thread may have both inherited a counter and been given one. */
	bool twins;
	struct map chosen; /* which of its twins is listened to */
	struct map births; /* tells apart the threads that have had one ID */

	struct source_sink *walker; /* if not NULL, it is offered each stack where that lies */

	struct map sampled; /* processes that were sampled lately */
	bool has_seen_exec;
	struct buffer records;
};

/* Appends to `records` whatever one record of the kernel's stands for. */
MUST_CHECK struct error *perf_decode(struct perf_decoder *decoder, struct perf_stream *stream,
				     struct cursor record);

/* The ring has been full since its last record. The kernel says so only along with the next. */
void perf_decode_overrun(struct perf_decoder *decoder, struct perf_stream *stream);

void perf_decode_watermark(struct perf_decoder *decoder, struct perf_stream *stream,
			   uint64_t time_ns);

/* The time of a sample, or 0 for any other record. */
uint64_t perf_sample_time(struct cursor record);

void perf_stream_free(struct perf_stream *stream);
void perf_decoder_free(struct perf_decoder *decoder);
