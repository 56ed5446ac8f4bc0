/* SPDX-License-Identifier: GPL-2.0-only */
/* The source files that an archive holds. docs/archive.md has the format. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/strings.h"
#include "base/vector.h"

#define PACKED_SOURCES_MAX_SIZE (4 * GIB)

struct packed_source {
	const char *path; /* as the compiler saw it */
	uint64_t modified_unix_ns;
	struct buffer contents;
};

/* Zeroed, there are none. */
struct packed_sources {
	VECTOR(struct packed_source) files;
	struct strings paths;
	struct map numbers; /* from a hash of the path to a file, counted from 1 */
};

/* NULL if it is not there. `sources` may be NULL. */
const struct packed_source *packed_sources_find(const struct packed_sources *sources,
						const char *path);

void packed_source_encode(const struct packed_source *source, struct buffer *to);

/* Adds the files that lie end to end there. Of two with one path, the first holds. */
MUST_CHECK struct error *packed_sources_decode(struct packed_sources *sources, const void *bytes,
					       size_t size);

/* Also serves as SCOPED(packed_sources_free). */
void packed_sources_free(struct packed_sources *sources);
