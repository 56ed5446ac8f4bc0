/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns a source's records into a recording. */
#pragma once

#include "recorder/describe.h"
#include "recorder/ledgers.h"
#include "recorder/resolver.h"
#include "recorder/series.h"
#include "recorder/trace_request.h"

struct recorder;

/* Past this the disk is too slow, and the rings count what they drop; or full, and we do. */
#define RECORDER_MAX_BACKLOG (16 * MIB)

/* All of it outlives the recorder. */
struct recorder_setup {
	struct loop *loop;
	struct source *source;
	const struct source_request *request;
	struct resolver *resolver;
	const struct run_labels *labels;
	bool embed;
	uint64_t live_ns; /* 0, or for a live view how often to flush. Then no image is kept */
	struct series *series;
	size_t max_backlog;

	/* NULL to leave regions out. The socket is named by region_inbox_name(). */
	const struct trace_request *trace;
	const char *region_socket;
	void (*warn)(
		const char *text); /* optional: is told of faults in regions as they are found */

	/* Optional. Files are numbered from 1. `path` is NULL for one that had no room at all. */
	void (*file_done)(void *context, uint32_t number, const char *path);
	void *context;
};

/* Of all files. */
struct recorder_summary {
	uint64_t samples, incomplete_stacks, bytes;
	enum hprof_stop commonest_cut; /* if there are incomplete stacks */
	uint64_t gaps;		       /* in the records of tasks and mappings */
	struct ledger_sum ledger;
	unsigned int files_left_out; /* in spite of `embed` */
	const char *first_left_out;  /* why, or NULL; it lasts as long as the recorder */

	const char *path; /* of the latest file, until the next step */
	uint32_t files, files_deleted;
	bool paused, stopped;
	int disk_full; /* 0, or the errno value that says so */
	bool last_file_void;
};

/* It reads the kernel's symbols first, if the source samples the kernel. */
MUST_CHECK struct error *recorder_open(const struct recorder_setup *setup,
				       struct recorder **recorder);

/* Attaches the source, as its attach() says of `command`, and starts it. */
MUST_CHECK struct error *recorder_start(struct recorder *recorder, pid_t command);

/* Runs the loop once, for a tenth of a second at most, and records what has arrived. */
MUST_CHECK struct error *recorder_step(struct recorder *recorder, uint64_t deadline_ns);

/* These two may be called from the loop. A refusal does the recording no harm. */
MUST_CHECK struct error *recorder_set_paused(struct recorder *recorder, bool paused);

/* Has the file of that `number` end with all that has been sampled so far. */
MUST_CHECK struct error *recorder_cut(struct recorder *recorder, uint32_t *number);

/* Stores a warning for whoever reads the file. */
void recorder_note(struct recorder *recorder, const char *text);

struct recorder_summary recorder_summarize(const struct recorder *recorder);

/* 0, or the errno value that says that the disk is full. Cheap. */
int recorder_disk_full(const struct recorder *recorder);

/* Stops the source and completes the file. */
MUST_CHECK struct error *recorder_finish(struct recorder *recorder,
					 struct recorder_summary *summary);

/* From the loop: recorder_finish() is to wait for no more images. Said twice, for nothing. */
void recorder_hurry(struct recorder *recorder);

/* Stops the source if recorder_finish() has not. */
void recorder_close(struct recorder *recorder);
