/* SPDX-License-Identifier: GPL-2.0-only */
/* hprof report --mpi */
#pragma once

#include "profile/mpi_summary.h"
#include "report/output.h"

enum mpi_table {
	MPI_OVERVIEW, /* all three, and in text only what fits a screen or two */
	MPI_CALL_TABLE,
	MPI_RANK_TABLE,
	MPI_MATRIX,
};

MUST_CHECK struct error *mpi_view_print(struct output *output, const struct mpi_summary *summary,
					const char *path, enum mpi_table table);
MUST_CHECK struct error *mpi_matrix_print(struct output *output, const struct mpi_summary *summary,
					  bool with_every_pair);
void mpi_view_print_json(struct output *output, const struct mpi_summary *summary, const char *path,
			 enum mpi_table table);

/* One table, which for the overview is that of the calls. */
void mpi_view_print_csv(struct output *output, const struct mpi_summary *summary,
			enum mpi_table table);

static inline uint64_t mpi_mean(const struct mpi_summary *summary, const struct rank_range *range)
{
	return (range->total + summary->ranks.count / 2) / summary->ranks.count;
}
