// SPDX-License-Identifier: GPL-2.0-only
/*
 * A Monte Carlo job in which rank 1 gets too many particles, so that the others wait for it.
 *
 *     mpicc -O2 -g shower.c -o shower && mpirun -n 4 ./shower
 */
#include <mpi.h>
#include <stdio.h>

#define BATCHES 10
#define PARTICLES 200000

double transport(long particles, unsigned long *seed)
{
	unsigned long state = *seed;
	double deposited = 0;

	for (long i = 0; i < particles; i++) {
		double energy = 1;

		while (energy > 0.01) {
			state = state * 6364136223846793005UL + 1442695040888963407UL;
			energy *= (double)(state >> 40) / (1 << 24);
			deposited += energy;
		}
	}
	*seed = state;
	return deposited;
}

int main(int argc, char **argv)
{
	double total = 0;
	int rank;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);

	unsigned long seed = rank;

	for (int batch = 0; batch < BATCHES; batch++) {
		double mine = transport(rank == 1 ? 8 * PARTICLES : PARTICLES, &seed);
		double all;

		MPI_Allreduce(&mine, &all, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
		total += all;
	}
	if (rank == 0)
		printf("deposited %.4g\n", total);
	MPI_Finalize();
	return 0;
}
