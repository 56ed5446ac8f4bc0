/* SPDX-License-Identifier: GPL-2.0-only */
/* What recordings say of MPI, by process: a process's rank may be told only after its first call.
 */
#pragma once

#include "profile/interned.h"
#include "profile/mpi_summary.h"

struct mpi_process {
	uint32_t run, pid;

	bool has_rank;
	struct recording_rank rank;
	const char *host;
	uint64_t duration_ns;
	uint32_t caller; /* the last thread that was seen to call MPI */
};

struct call_tally {
	const char *name;
	uint64_t process;

	uint64_t measures[MPI_MEASURES];
};

struct peer_tally {
	uint32_t process, peer;

	uint64_t sends, sent, receives, received;
};

/* Zeroed, it is empty. Its strings are the summary's. */
struct mpi_tallies {
	INTERNED(struct mpi_process) processes;
	INTERNED(struct call_tally) calls;
	INTERNED(struct peer_tally) peers;
};

/* Also gives the summary its notes, and the warnings about files. */
MUST_CHECK struct error *mpi_tallies_read(struct mpi_tallies *tallies, struct mpi_summary *summary,
					  const char *const *paths, size_t count,
					  const struct input_formats *formats);

MUST_CHECK struct error *mpi_summary_warn(struct mpi_summary *summary, const char *text);

/* Also serves as SCOPED(mpi_tallies_free). */
void mpi_tallies_free(struct mpi_tallies *tallies);
