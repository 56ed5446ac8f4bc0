/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns a source's records into a recording. */
#pragma once

#include "recorder/describe.h"
#include "recorder/ledgers.h"
#include "recorder/resolver.h"

struct recorder;

/* All of it outlives the recorder. */
struct recorder_setup {
	struct loop *loop;
	struct source *source;
	const struct source_request *request;
	struct resolver *resolver;
	const struct run_labels *labels;
	bool embed;
	uint64_t flush_ns; /* 0, or how often to flush if that is more than once a second */
	int fd;
	const char *path;
};

struct recorder_summary {
	uint64_t samples, incomplete_stacks, bytes;
	enum hprof_stop commonest_cut; /* if there are incomplete stacks */
	uint64_t gaps;		       /* in the records of tasks and mappings */
	struct ledger_sum ledger;
	unsigned int files_left_out; /* in spite of `embed` */
	const char *first_left_out;  /* why, or NULL; it lasts as long as the recorder */
};

/* It reads the kernel's symbols first, if the source samples the kernel. */
MUST_CHECK struct error *recorder_open(const struct recorder_setup *setup,
				       struct recorder **recorder);

/* Attaches the source, as its attach() says of `command`, and starts it. */
MUST_CHECK struct error *recorder_start(struct recorder *recorder, pid_t command);

/* Runs the loop once, for a tenth of a second at most, and records what has arrived. */
MUST_CHECK struct error *recorder_step(struct recorder *recorder, uint64_t deadline_ns);

/* Stops the source and completes the file. */
MUST_CHECK struct error *recorder_finish(struct recorder *recorder,
					 struct recorder_summary *summary);

/* From the loop: recorder_finish() is to wait for no more images. Said twice, for nothing. */
void recorder_hurry(struct recorder *recorder);

/* Stops the source if recorder_finish() has not. */
void recorder_close(struct recorder *recorder);
