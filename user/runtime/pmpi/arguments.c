// SPDX-License-Identifier: GPL-2.0-only
/* Turns the table of calls into the place of each role. */
#include "runtime/pmpi/arguments.h"

struct signature signatures[CALLS];

static const struct {
	uint8_t shape, operation, roles[MAX_ARGUMENTS];
} table[CALLS] = {
#define CALL(Name, name, shape, operation, ...) \
	{ shape, HPROF_COLLECTIVE_##operation, { __VA_ARGS__ } },
#define COUNTED CALL
#include "runtime/mpi/calls.h"
};

/* A wrong number of arguments in the table does not compile. */
#define ZERO(i) 0
#define PMPI_Finalize(nothing) PMPI_Finalize()
#define APPLY(function, ...) function(__VA_ARGS__)
#define CHECK(function, ...) _Static_assert(sizeof(APPLY(function, EACH(ZERO, __VA_ARGS__))), "");
#define CALL(Name, name, shape, operation, ...) CHECK(PMPI_##Name, __VA_ARGS__)
#if defined(MPICH) && MPI_VERSION >= 4
#define COUNTED(Name, name, shape, operation, ...) \
	CHECK(PMPI_##Name, __VA_ARGS__) CHECK(PMPI_##Name##_c, __VA_ARGS__)
#else
#define COUNTED CALL
#endif
#include "runtime/mpi/calls.h"

void signatures_load(void)
{
	for (int call = 0; call < CALLS; call++) {
		signatures[call].shape = table[call].shape;
		signatures[call].operation = table[call].operation;
		for (int i = 0; i < MAX_ARGUMENTS; i++)
			signatures[call].places[table[call].roles[i]] = i + 1;
	}
}

uint64_t bytes_of(int64_t count, MPI_Datatype type)
{
	MPI_Count size = 0;

	if (count <= 0 || !type || type == mpi.no_type || mpi.Type_size_x(type, &size) || size < 0)
		return 0;
	return (uint64_t)count * (uint64_t)size;
}
