/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Shared libraries that are loaded on first use. Linking them would slow every start, and make a
 * missing one cost more than its own feature.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct library_function {
	const char *name;
	void *slot; /* the address of a pointer to the function */
};

/* For a table of pointers whose members are the functions' names without `prefix`. */
#define LIBRARY_MEMBER(prefix, name) __typeof__(prefix##name) *(name);
#define LIBRARY_FUNCTION(table, prefix, name) { #prefix #name, &(table).name },

struct library {
	const char *feature;			  /* what needs it, as the subject of a sentence */
	const char *package;			  /* Debian's */
	const char *const *files;		  /* in order of preference, and then NULL */
	const struct library_function *functions; /* and then one without a name */
	bool is_loaded;
};

/* Fills every slot, or fails with ENOTSUP and says what to install. Any thread may call it. */
MUST_CHECK struct error *library_load(struct library *library);

/* The error of a build that lacked a library's headers, which Debian's `package` has. */
RETURNS_ERROR struct error *library_left_out(const char *feature, const char *package);
