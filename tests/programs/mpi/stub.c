// SPDX-License-Identifier: GPL-2.0-only
/* With -DLIBRARY, the stand-in for MPI that serial builds of many codes link. Else its user. */
#include <stdio.h>

int MPI_Init(int *argc, char ***argv);
int MPI_Allreduce(const double *from, double *to, int count, int type, int operation, int comm);

#ifdef LIBRARY
int MPI_Init(int *argc, char ***argv)
{
	return *argc + !argv;
}

int MPI_Allreduce(const double *from, double *to, int count, int type, int operation, int comm)
{
	*to = *from;
	return 1000 * count + 100 * type + 10 * operation + comm;
}
#else
int main(int argc, char **argv)
{
	double from = 2.5, to = 0;
	const int first = MPI_Init(&argc, &argv), second = MPI_Allreduce(&from, &to, 1, 2, 3, 4);

	printf("%d %d %g\n", first, second, to);
	return 0;
}
#endif
