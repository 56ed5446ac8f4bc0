/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The part of a recording that goes into one file: its writer, its ledger and its way to the disk.
 *
 * While the disk is full, chunks wait in memory. Past a limit, new ones are dropped. A file that
 * must end before there is room is taken back to an earlier chunk, to fit a last one in. Either way
 * its ledger counts the samples that are missing.
 */
#pragma once

#include "recorder/describe.h"
#include "recorder/ledgers.h"
#include "recorder/output.h"

/* All that it points to outlives the part. */
struct part_setup {
	struct loop *loop;
	struct source *source;
	const struct source_request *request;
	const struct run_labels *labels; /* with a `part`, files are numbered */
	struct series *series;
	size_t max_backlog;
};

/* The end of a chunk, from which the file could go on. */
struct part_mark {
	uint64_t offset;
	struct writer_position position;
	struct sample_tally *kept;
};

struct part {
	struct part_setup setup;
	uint32_t number;	   /* from 1 */
	uint64_t start_ns, end_ns; /* the latter is 0 until it is known */

	struct writer *writer;
	struct ledgers ledgers;
	struct output output;
	struct recording_pause pause; /* the latest change, if it has a time */
	bool has_ledger;	      /* the source has been started */
	bool segment_has_ledger;

	struct part_mark latest;
	VECTOR(struct part_mark)
	marks; /* a few that have reached the disk, and those on their way */
	bool dropping;
	bool is_void; /* the file had not even room for a ledger, and is gone */
	uint64_t earlier_bytes;
};

/* Whatever the outcome, it is to be freed. */
MUST_CHECK struct error *part_open_first(struct part *part, const struct part_setup *setup);
void part_free(struct part *part);

void part_set_pause(struct part *part, struct recording_pause pause);

/* Of the file, with what is on its way there. */
uint64_t part_size(const struct part *part);

/* `new_segment` says that the writer's numbers start again. */
MUST_CHECK struct error *part_flush(struct part *part, enum writer_flush how, bool *new_segment);

/* After the last flush, until `closed`: sees the backlog to the disk, and finishes the file. */
MUST_CHECK struct error *part_close(struct part *part, bool is_last, bool *closed);

/* Once closed: the next file starts where this one ended, with a new writer. */
MUST_CHECK struct error *part_open_next(struct part *part);
