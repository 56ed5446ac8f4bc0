// SPDX-License-Identifier: GPL-2.0-only
/* All that differs between the ABIs, beyond what mpi.h says. */
#include "runtime/pmpi/api.h"

#include <dlfcn.h>
#include <stddef.h>

struct api mpi;

static void *library;
static const char *missing;

static void *find(const char *symbol)
{
	void *address = dlsym(library, symbol);

	if (!address)
		missing = symbol;
	return address;
}

#ifdef OPEN_MPI
/* Its handles are addresses. A program may have its own copy of the object, which then counts. */
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, object) ((type)(dlsym(RTLD_DEFAULT, #object) ?: find(#object)))

static MPI_Request empty_request;

static void load_own(void)
{
	empty_request = OMPI_PREDEFINED_GLOBAL(MPI_Request, ompi_request_empty);
}

bool api_is_shared_request(MPI_Request request)
{
	return request == empty_request;
}
#else
#define HANDLE_KIND_SHIFT 30
#define HANDLE_KIND_BUILTIN 1

static void load_own(void)
{
}

bool api_is_shared_request(MPI_Request request)
{
	return (uint32_t)request >> HANDLE_KIND_SHIFT == HANDLE_KIND_BUILTIN;
}
#endif

const char *api_load(void *handle)
{
	library = handle;
#define FIND(Name) mpi.Name = find("PMPI_" #Name);
	API_FUNCTIONS(FIND)
	mpi.world = MPI_COMM_WORLD;
	mpi.self = MPI_COMM_SELF;
	mpi.no_comm = MPI_COMM_NULL;
	mpi.byte = MPI_BYTE;
	mpi.int64 = MPI_INT64_T;
	mpi.no_type = MPI_DATATYPE_NULL;
	mpi.no_request = MPI_REQUEST_NULL;
	load_own();
	return missing;
}
