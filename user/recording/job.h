/* SPDX-License-Identifier: GPL-2.0-only */
/* A job is the ranks that one launcher started. Their files share an experiment directory. */
#pragma once

#include <inttypes.h>

#include "base/buffer.h"
#include "base/error.h"
#include "recording/model.h"

/* The tags of a rank's run. They hold for all its processes, whether or not these use MPI. */
#define RANK_TAG "hprof.rank"
#define RANKS_TAG "hprof.ranks"
#define JOB_TAG "hprof.job"

#define JOB_FORMAT "%016" PRIx64

/* What is in an experiment directory. */
#define EXPERIMENT_RANK_PREFIX "rank-"
#define EXPERIMENT_RANK_FORMAT EXPERIMENT_RANK_PREFIX "%" PRIu32 ".hprof"
#define EXPERIMENT_CONFIGURATION "hprof.cfg"
#define EXPERIMENT_FILTER "hprof.filter"

/* The first line of the configuration. */
struct experiment_header {
	uint64_t job;
	uint32_t size;
	uint32_t turn; /* from 1: a job's script may record one command after another */
};

void experiment_put_header(struct buffer *to, const struct experiment_header *header);

/* False if the directory is no experiment. */
bool experiment_read_header(int directory_fd, struct experiment_header *header);

/* Whether a file of that name describes an experiment, and so is no recording. */
bool experiment_is_description(const char *name);

/* NULL, or the warning for an experiment that lacks the files of some ranks. */
MUST_CHECK struct error *experiment_check_ranks(const char *directory, char *const *paths,
						size_t count);

/* False if the run has no such tags. The PID is 0. */
bool job_rank_of_run(const struct recording_run *run, struct recording_rank *rank);
