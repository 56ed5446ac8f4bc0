/* SPDX-License-Identifier: GPL-2.0-only */
/* Collects the source files for an archive. A profile may name any path, so it takes only code. */
#pragma once

#include "report/source_files.h"

enum packing_outcome {
	SOURCE_PACKED,
	SOURCE_NOT_FOUND,
	SOURCE_REFUSED,
};

struct wanted_source {
	const char *path; /* as the compiler saw it */

	uint64_t samples; /* on its own lines, or on those inlined into them */
	enum packing_outcome outcome;
	const char *found_at; /* if it is packed; for one from an archive, its path again */
	const char *refusal;
};

/* Zeroed, it is empty. Strings are the profile's. */
struct source_packing {
	INTERNED(struct wanted_source) sources;
	struct buffer packed; /* as profile/packed_sources.h reads it */
};

/* Those that the profile's frames and excerpts name, and those that it has already. */
MUST_CHECK struct error *source_packing_collect(struct source_packing *packing,
						struct profile *profile,
						const struct source_files *files);

/* Lists every file that is packed or refused. */
MUST_CHECK struct error *source_packing_print(struct output *output,
					      const struct source_packing *packing);

/* Also serves as SCOPED(source_packing_free). */
void source_packing_free(struct source_packing *packing);
