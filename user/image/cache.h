/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Copies of the images that were profiled, by identity, so that reports outlive a rebuild. It is
 * $HPROF_CACHE, else $XDG_CACHE_HOME/hprof, else ~/.cache/hprof, and is capped by
 * $HPROF_CACHE_SIZE. Nothing here parses a file, and any number of threads and processes may share
 * it.
 */
#pragma once

#include <limits.h>

#include "base/error.h"
#include "image/identity.h"

enum image_cache_part {
	IMAGE_CACHE_IMAGE,
	IMAGE_CACHE_DEBUG, /* filed under its image's identity */
};

/*
 * Copies the whole of `fd`, without moving its position, unless the cache has it already. Then
 * evicts, every so often, what was used least recently. Having no usable cache (no home, a
 * read-only one, another user's) is no error; a full disk or a file that changes meanwhile is, and
 * leaves nothing behind.
 */
MUST_CHECK struct error *image_cache_store(const struct image_id *id, enum image_cache_part part,
					   int fd);

/* A descriptor for reading, or -1. The caller still checks the file's identity. */
int image_cache_open(const struct image_id *id, enum image_cache_part part);

/* Finds the folder and makes it, as a store would. The error says why nothing would be stored. */
MUST_CHECK struct error *image_cache_check(char folder[PATH_MAX], uint64_t *capacity);
