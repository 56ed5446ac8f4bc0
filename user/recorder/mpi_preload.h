/* SPDX-License-Identifier: GPL-2.0-only */
/* Gives a command the MPI wrappers. */
#pragma once

#include "recorder/environment.h"
#include "source/launcher.h"

/* A directory, yet to be made, that all ranks of a job name alike: see runtime/pmpi/meeting.h. */
#define MPI_MEETING_VARIABLE "HPROF_INTERNAL_MEETING"
#define MPI_JOB_VARIABLE "HPROF_INTERNAL_JOB" /* its identity, in hexadecimal */

enum mpi_choice {
	WRAP_IF_LAUNCHED, /* as a rank, or if the command is itself a launcher */
	WRAP_ALWAYS,
	WRAP_NEVER,
};

/* `experiment` is the job's directory, or NULL. */
MUST_CHECK struct error *mpi_preload(struct environment *environment, enum mpi_choice choice,
				     const char *program, const struct job *job,
				     const char *experiment);
