/* SPDX-License-Identifier: GPL-2.0-only */
/* The MPI calls and messages of a job, from the sums that each of its recordings has. */
#pragma once

#include "base/strings.h"
#include "base/vector.h"
#include "profile/inputs.h"

enum mpi_measure {
	MEASURE_TIME,
	MEASURE_VISITS,
	MEASURE_SENT,
	MEASURE_RECEIVED,
	MPI_MEASURES
};

/* Over the recorded ranks. One that never made a call counts with 0. */
struct rank_range {
	uint64_t total, min, max;
	uint32_t min_rank, max_rank;
};

struct mpi_call {
	const char *name;
	uint32_t callers; /* so many ranks */
	struct rank_range measures[MPI_MEASURES];
};

struct mpi_rank {
	uint32_t rank;
	const char *host;
	uint64_t duration_ns; /* of its recording */
	uint64_t measures[MPI_MEASURES];
	uint64_t start_and_end_ns; /* the part of its time in MPI_Init and MPI_Finalize */
	bool has_finalized;
};

/* Point-to-point messages, as the sender counted them; if it was not recorded, the receiver. */
struct mpi_pair {
	uint32_t from, to;
	uint64_t messages, bytes;
};

/* Zeroed, it is empty. */
struct mpi_summary {
	uint32_t size;		       /* of the job */
	VECTOR(struct mpi_rank) ranks; /* those that were recorded, in order */
	VECTOR(struct mpi_call) calls; /* the longest first */
	struct mpi_call all;
	bool has_threads;	       /* a rank calls MPI from more than one */
	VECTOR(struct mpi_pair) pairs; /* by sender and receiver */
	VECTOR(const char *) notes, warnings;
	struct strings strings;
};

/* An input without MPI calls is an error. */
MUST_CHECK struct error *mpi_summary_read(struct mpi_summary *summary, const char *const *paths,
					  size_t count, const struct input_formats *formats);

/* Also serves as SCOPED(mpi_summary_free). */
void mpi_summary_free(struct mpi_summary *summary);
