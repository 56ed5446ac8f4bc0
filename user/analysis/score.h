/* SPDX-License-Identifier: GPL-2.0-only */
/* What a trace of a run would hold, and which functions are not worth their place in it. */
#pragma once

#include "profile/inputs.h"
#include "profile/profile.h"
#include "recorder/filter_file.h"

#define SCORE_BRIEF_NS 1000 /* a visit that is shorter is mostly the cost of recording it */

enum score_group {
	SCORE_USR,
	SCORE_COM, /* on a path to MPI */
	SCORE_MPI,
	SCORE_GROUPS
};

struct score_figures {
	uint64_t visits, self_ns, trace_bytes;
	uint64_t samples; /* in a sampled score, which has nothing else */
};

struct score_region {
	const char *symbol; /* or a user's name; or for an inlined function, that of the source */
	const char *file;   /* "" if unknown */
	uint32_t kind;	    /* enum hprof_region_kind */

	enum score_group group;
	struct score_figures figures;
	bool is_inlined, is_brief; /* as samples tell */
	bool is_excluded;
};

/* Zeroed, it is empty. */
struct score {
	INTERNED(struct score_region) regions;
	struct strings strings;
	bool is_sampled;

	/* Of an instrumented run. */
	size_t processes, threads;
	size_t most_threads; /* in one process */

	/* Of a sampled one. */
	uint64_t samples, samples_with_lines;
	bool has_stacks;
};

static inline bool score_has_functions(const struct score *score)
{
	interned_for_each(region, &score->regions)
		if (region->kind == HPROF_REGION_FUNCTION)
			return true;
	return false;
}

/* Adds the sums of a file or a directory. Damage goes among the warnings of `profile`. */
MUST_CHECK struct error *score_read_sums(struct score *score, const char *const *paths,
					 size_t count, const struct input_formats *formats,
					 struct profile *profile);

/* Adds the functions of a run that was not instrumented. */
MUST_CHECK struct error *score_read_samples(struct score *score, struct profile *profile,
					    const struct selection *selection,
					    const struct image_search *search);

/* The number of that region, which is added if it is new. 0 if memory ran out. */
uint32_t score_add_region(struct score *score, enum hprof_region_kind kind, const char *symbol,
			  const char *file);

/* Marks what a run with this filter would leave out. */
MUST_CHECK struct error *score_apply(struct score *score, const struct filter *filter);

/* Appends a block of rules for the brief functions that are not yet excluded, and counts them. */
MUST_CHECK struct error *score_propose(struct score *score, struct buffer *to, size_t *count);

/* Also serves as SCOPED(score_free). */
void score_free(struct score *score);
