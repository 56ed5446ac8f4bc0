/* SPDX-License-Identifier: GPL-2.0-only */
/* Joins recordings of one run each into one file. Only the headers of their chunks change. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* A part of a file that holds such recordings, end to end. */
struct extent {
	int fd;
	uint64_t offset, size;
};

MUST_CHECK struct error *joiner_write(const struct extent *extents, size_t count, int fd,
				      const char *name, uint64_t *bytes);
