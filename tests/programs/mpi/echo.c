// SPDX-License-Identifier: GPL-2.0-only
/* One rank sends itself four bytes, ROUNDS times: three calls, and nothing to wait for. */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	MPI_Request request;
	int out = 0, in;

	MPI_Init(&argc, &argv);
	for (long rounds = strtol(argv[1], NULL, 10); rounds > 0; rounds--) {
		MPI_Irecv(&in, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
		MPI_Send(&out, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
		MPI_Wait(&request, MPI_STATUS_IGNORE);
	}
	return MPI_Finalize();
}
