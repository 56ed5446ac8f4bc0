// SPDX-License-Identifier: GPL-2.0-only
/* Each rank sends 4 * (rank + 1) bytes to the next. Then rank 1 may abort, exit or be killed. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
	const char *end = argc > 1 ? argv[1] : "";
	int rank, size, sum, out[64] = { 0 }, in[64];

	MPI_Init(NULL, NULL);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	*out = rank + 1;

	/* This would also take any message that the wrappers sent. */
	MPI_Sendrecv(out, rank + 1, MPI_INT, (rank + 1) % size, 0, in, 64, MPI_INT, MPI_ANY_SOURCE,
		     MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	MPI_Allreduce(in, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	if (rank == 1 && !strcmp(end, "abort"))
		MPI_Abort(MPI_COMM_WORLD, 7);
	if (rank == 1 && !strcmp(end, "exit"))
		exit(3);
	if (rank == 1 && !strcmp(end, "kill"))
		raise(SIGKILL);
	MPI_Barrier(MPI_COMM_WORLD);
	if (!rank)
		printf("sum %d\n", sum);
	fflush(stdout);
	return MPI_Finalize();
}
