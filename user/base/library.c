// SPDX-License-Identifier: GPL-2.0-only
#include "base/library.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <string.h>

static struct error *open_first(const struct library *library, void **handle)
{
	SCOPED(drop_memory) char *first_cause = NULL;

	for (const char *const *file = library->files; *file; file++) {
		*handle = dlopen(*file, RTLD_NOW);
		if (*handle)
			return NULL;
		first_cause = first_cause ?: strdup(dlerror());
	}
	return error_coded(
		ENOTSUP,
		"%s needs %s, which cannot be loaded (%s); install it (Debian: %s), or add its directory to LD_LIBRARY_PATH",
		library->feature, library->files[0], first_cause ?: "out of memory",
		library->package);
}

static struct error *bind_all(struct library *library)
{
	void *handle = NULL;

	TRY(open_first(library, &handle));
	for (const struct library_function *each = library->functions; each->name; each++) {
		void *function = dlsym(handle, each->name);

		if (!function)
			return error_coded(
				ENOTSUP,
				"%s needs %s(), which this %s lacks; install a newer one (Debian: %s)",
				library->feature, each->name, library->files[0], library->package);
		memcpy(each->slot, &function, sizeof(function));
	}
	library->is_loaded = true;
	return NULL;
}

struct error *library_load(struct library *library)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

	pthread_mutex_lock(&lock);

	struct error *error = library->is_loaded ? NULL : bind_all(library);

	pthread_mutex_unlock(&lock);
	return error;
}

struct error *library_left_out(const char *feature, const char *package)
{
	return error_coded(
		ENOTSUP,
		"this hprof was built without %s; install the headers (Debian: %s), and build it afresh",
		feature, package);
}
