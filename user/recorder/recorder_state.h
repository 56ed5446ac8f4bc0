/* SPDX-License-Identifier: GPL-2.0-only */
/* What recorder.c, which takes records in, shares with recorder_files.c, which ends files. */
#pragma once

#include "recorder/part.h"
#include "recorder/recorder.h"
#include "recorder/region_inbox.h"
#include "recorder/replay.h"
#include "recorder/unsettled.h"

/* A file ends in these steps. Meanwhile later records queue up, and sampling goes on. */
enum closing {
	CLOSING_NOT_BEGUN,
	CLOSING_REPLAY, /* of the records up to the file's end */
	CLOSING_NAMES,	/* of the images that they hit */
	CLOSING_EMBED,	/* with the last readings of perf maps, and kernel code */
	CLOSING_WRITE,
	CLOSING_DONE /* the last file has ended */
};

struct recorder {
	struct recorder_setup setup;
	struct source_sink sink;
	struct order order; /* the source's streams, and then one for scans */
	struct unsettled unsettled;
	struct replay replay;
	struct images images;
	struct embedder embedder;
	struct part part;
	struct loop_request results;
	struct region_inbox inbox;

	uint64_t tick_ns, flush_ns, rescan_ns, cut_ns; /* when the next is due */
	uint64_t flushed_ns;  /* 0 while a change of pause waits for a flush */
	uint64_t replayed_ns; /* no record up to then is left */
	uint64_t stopped_ns;  /* what is written later does not lengthen the run */
	pid_t preloading;     /* until sampling starts: this process, or a fork of it */
	bool sampling, paused;
	bool blocked; /* the oldest sample waits for an image */
	bool busy;    /* there is more to do at once */
	unsigned int hurry;
	VECTOR(struct recording_pause) pauses; /* that wait for their turn among the records */

	enum closing closing;
	bool cut_wanted, is_last_file, names_cut_short;
	uint64_t embedded_bytes; /* in this file */
	struct {
		uint64_t samples, gaps, unpaired;
	} before; /* this file began */
	bool gap_noted;
};

MUST_CHECK struct error *recorder_flush(struct recorder *recorder, enum writer_flush how);

/* Writes all that is due of the heaps. */
MUST_CHECK struct error *recorder_write_heaps(struct recorder *recorder);

/* Whether records may go on waiting for images. */
bool recorder_is_patient(const struct recorder *recorder);

/* The part has a new writer. */
void recorder_begin_file(struct recorder *recorder);

void recorder_note_gaps(struct recorder *recorder);
MUST_CHECK struct error *recorder_embed_piece(struct recorder *recorder);

/* After each replay: begins to end the file if that is due, and takes the steps that it can. */
MUST_CHECK struct error *recorder_tend_file(struct recorder *recorder);
