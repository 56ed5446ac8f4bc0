// SPDX-License-Identifier: GPL-2.0-only
/* Finds the functions behind the wrappers, and tells which ABI they have. */
#include "runtime/mpi/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "runtime/mpi/note.h"

/* Each ABI's mpi.h makes programs refer to its mark, so every library of that ABI exports it. */
static const struct abi {
	const char *mark, *plugin, *name;
} abis[] = {
	{ "ompi_mpi_comm_world", "openmpi", "Open MPI" },
	{ "MPIR_Dup_fn", "mpich", "MPICH" },
};

static Dl_info object_at(const void *address)
{
	Dl_info object;

	return address && dladdr(address, &object) ? object : (Dl_info){ .dli_fname = "" };
}

static void *open_loaded(const char *path)
{
	return *path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

/* In that object or in what it needs. */
static void *find_from(const char *path, const char *symbol)
{
	void *handle = open_loaded(path), *function = handle ? dlsym(handle, symbol) : NULL;

	if (handle)
		dlclose(handle);
	return object_at(function).dli_fbase == object_at(abis).dli_fbase ? NULL : function;
}

struct nth_object {
	size_t to_skip;
	char path[PATH_MAX];
};

static int take_nth(struct dl_phdr_info *object, UNUSED size_t size, void *context)
{
	struct nth_object *nth = context;

	if (nth->to_skip--)
		return 0;
	snprintf(nth->path, sizeof(nth->path), "%s", object->dlpi_name);
	return 1;
}

/* dlopen() inside dl_iterate_phdr() would take the loader's locks in the wrong order. */
static void *find_anywhere(const char *symbol)
{
	struct nth_object nth;
	void *function = NULL;

	for (size_t i = 0; !function; i++) {
		nth.to_skip = i;
		if (!dl_iterate_phdr(take_nth, &nth))
			break;
		function = find_from(nth.path, symbol);
	}
	return function;
}

void *library_find(const char *symbol, const void *caller)
{
	/* What dlopen() loads with RTLD_LOCAL is not next. After a tail call, `caller` misleads. */
	void *function = dlsym(RTLD_NEXT, symbol)			   ?:
			 find_from(object_at(caller).dli_fname, symbol) ?:
									  find_anywhere(symbol);

	/* The address is kept, so dlclose() must not unload it. */
	open_loaded(object_at(function).dli_fname);
	dlerror();
	return function;
}

static const struct abi *abi_of(void *library, const void *base)
{
	for (size_t i = 0; library && i < ARRAY_SIZE(abis); i++)
		if (object_at(dlsym(library, abis[i].mark)).dli_fbase == base)
			return &abis[i];
	return NULL;
}

static const struct plugin *open_plugin(const struct abi *abi)
{
	char *own = realpath(object_at(abis).dli_fname, NULL), path[PATH_MAX];

	if (!own)
		return NULL;
	snprintf(path, sizeof(path), "%.*s/libhprof-mpi-%s.so", (int)(strrchr(own, '/') - own), own,
		 abi->plugin);
	free(own);

	void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);

	return handle ? dlsym(handle, "hprof_mpi_plugin") : NULL;
}

const struct plugin *library_load_plugin(const void *function, const void *caller)
{
	const Dl_info mpi = object_at(library_find("PMPI_Init", caller) ?: function);
	void *library = open_loaded(mpi.dli_fname);
	const struct abi *abi = abi_of(library, mpi.dli_fbase);
	const struct plugin *plugin = abi ? open_plugin(abi) : NULL;
	const char *missing = plugin ? plugin->load(library) : NULL;

	dlerror();
	if (!abi)
		NOTE("MPI calls are not recorded, only sampled: %s has the ABI of neither Open MPI nor MPICH",
		     mpi.dli_fname);
	else if (!plugin)
		NOTE("MPI calls are not recorded, only sampled: hprof has no libhprof-mpi-%s.so; build it where %s's mpi.h is installed",
		     abi->plugin, abi->name);
	else if (missing)
		NOTE("MPI calls are not recorded, only sampled: %s lacks %s; use an MPI of version 3 or later",
		     mpi.dli_fname, missing);
	return missing ? NULL : plugin;
}
