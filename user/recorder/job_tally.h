/* SPDX-License-Identifier: GPL-2.0-only */
/* Adds up what the ranks of a job recorded, so that the last to finish can speak for all. */
#pragma once

#include "recorder/recorder.h"
#include "source/launcher.h"

enum job_tally {
	JOB_TALLY_HANDED_ON, /* to a rank that finishes later */
	JOB_TALLY_COMPLETE,  /* the summary is now that of the whole job */
	JOB_TALLY_FAILED,    /* the rank has to speak for itself */
};

/* It never waits. `moved` says whether any rank moved an earlier experiment aside, and where. */
enum job_tally job_tally(int directory_fd, const struct job *job, struct recorder_summary *summary,
			 struct buffer *moved);
