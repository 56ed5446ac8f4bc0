// SPDX-License-Identifier: GPL-2.0-only
/* Another user of the profiling interface. */
#include <mpi.h>
#include <stdio.h>

int MPI_Barrier(MPI_Comm comm)
{
	puts("the other tool");
	return PMPI_Barrier(comm);
}
