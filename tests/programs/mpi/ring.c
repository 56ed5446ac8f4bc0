// SPDX-License-Identifier: GPL-2.0-only
/* Each rank sends 4 * (rank + 1) bytes to the next. Then rank 1 may go wrong in some way. */
#include <mpi.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static jmp_buf recovery;
static int jumps;

static void on_error(MPI_Comm *comm, __attribute__((unused)) int *code, ...)
{
	if (jumps)
		longjmp(recovery, 1);
	MPI_Abort(*comm, 9);
}

__attribute__((noinline)) static void make_an_error(void)
{
	MPI_Errhandler handler;

	MPI_Comm_create_errhandler(on_error, &handler);
	MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
	if (!setjmp(recovery))
		MPI_Send(NULL, 0, MPI_INT, 1000, 0, MPI_COMM_WORLD);
}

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
	jumps = !strcmp(end, "jump");
	if (rank == 1 && (jumps || !strcmp(end, "handler")))
		make_an_error();
	MPI_Barrier(MPI_COMM_WORLD);
	if (!rank)
		printf("sum %d\n", sum);
	fflush(stdout);
	return MPI_Finalize();
}
