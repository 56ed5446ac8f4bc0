/* SPDX-License-Identifier: GPL-2.0-only */
/* The search for an image's separate debug file. It opens nothing by itself. */
#pragma once

#include "image/elf_file.h"

#define SYSTEM_DEBUG_DIRECTORY "/usr/lib/debug"

struct debug_search {
	/* A descriptor for reading, which the search closes, or -1. */
	int (*open)(void *context, const char *path);
	void *context;

	/* Searched before SYSTEM_DEBUG_DIRECTORY. */
	const char *const *directories;
	size_t directory_count;
};

/*
 * Tries the build-ID folders, then the debuglink's name beside `path`, in .debug/ there and under
 * the debug directories. A file counts only if its build ID matches or, where the image has none,
 * its checksum. `debug` is NULL if nothing does; else its `name` is the path that was opened, and
 * the last call of `open` was for it.
 */
MUST_CHECK struct error *debug_file_find(const struct elf_file *image, const char *path,
					 const struct debug_search *search,
					 struct elf_file **debug);

/* Only the build-ID folders. `suffix` is ".debug", or "" for the image itself. */
MUST_CHECK struct error *debug_file_find_by_id(const struct image_id *id, const char *suffix,
					       const struct debug_search *search,
					       struct elf_file **found);

/* Whether `debug` was split from `image`. */
bool debug_file_matches(const struct elf_file *image, const struct elf_file *debug);

/* An `open` for the caller's own file system. It takes only regular files, and never blocks. */
int debug_file_open_regular(void *unused, const char *path);
