// SPDX-License-Identifier: GPL-2.0-only
/* Each OpenMP thread of each rank swaps 8 bytes with its twin in the next rank, in every step. */
#include <mpi.h>
#include <omp.h>
#include <stdio.h>

#include <hprof/region.h>

#define THREADS 3
#define STEPS 20

int main(void)
{
	int provided, rank, size;
	long sum = 0;

	MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	omp_set_dynamic(0);
	for (long step = 0; step < STEPS; step++) {
#pragma omp parallel num_threads(THREADS) reduction(+ : sum)
		{
			HPROF_REGION_ITERATION("step", step);
			const int tag = omp_get_thread_num();
			long out = step + tag, in;
			MPI_Request requests[2];
			MPI_Status statuses[2];

			MPI_Irecv(&in, 1, MPI_LONG, (rank + size - 1) % size, tag, MPI_COMM_WORLD,
				  &requests[0]);
			MPI_Isend(&out, 1, MPI_LONG, (rank + 1) % size, tag, MPI_COMM_WORLD,
				  &requests[1]);
			MPI_Waitall(2, requests, statuses);
			sum += in;
		}
	}
	if (!rank)
		printf("sum %ld\n", sum);
	return MPI_Finalize();
}
