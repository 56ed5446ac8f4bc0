/* SPDX-License-Identifier: GPL-2.0-only */
/* Adds up what the ranks of a job recorded, so that the last to finish can speak for all. */
#pragma once

#include "recorder/recorder.h"
#include "source/launcher.h"

/* Of one rank, and then of more and more. */
struct job_tally {
	struct recorder_summary summary;
	uint64_t ranks, ranks_noted;
	uint64_t urgent;    /* ranks whose note is */
	char source[16];    /* "mixed" if they differ */
	char note[512];	    /* of one rank's source, and an urgent one if there is any */
	char moved_to[256]; /* the name that some rank gave to an earlier experiment, or "" */
};

/*
 * False if the tally was handed on to a rank that finishes later. Otherwise it is that of all
 * ranks, or of fewer if the file system failed. It never waits.
 */
bool job_tally_gather(int directory_fd, const struct job *job, struct job_tally *tally);
