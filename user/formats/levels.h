/* SPDX-License-Identifier: GPL-2.0-only */
/* For exporters to formats that know only functions: inlined calls are levels like any other. */
#pragma once

#include "formats/exporter.h"

/* Equal strings are equal pointers. */
struct level {
	const char *name;
	const char *image; /* its path; NULL for a process or the mark of a cut */
	bool is_process, guessed;

	const char *symbol, *file; /* NULL if unknown */
	uint32_t line;		   /* where it enters the next level, or runs */
};

struct level_walker {
	struct error *(*enter)(void *context, const struct level *level);
	/* Of the level that was entered last, before any level below it. Perhaps several times. */
	struct error *(*cost)(void *context, uint64_t value, uint64_t samples);
	void (*leave)(void *context);
};

/* One event's stacks, depth first, each below its process. Siblings may repeat. */
MUST_CHECK struct error *levels_walk(const struct profile *profile,
				     const struct export_options *options,
				     const struct level_walker *walker, void *context);

/* Many of the formats that hprof reads know of none. */
bool profile_has_processes(const struct profile *profile);
