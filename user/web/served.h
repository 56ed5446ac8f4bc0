/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A profile, or a pair, that is kept loaded to answer requests, and what has been worked out from
 * it. It answers one request at a time, so nothing here or in a route needs a lock.
 */
#pragma once

#include "profile/diff.h"
#include "profile/filter.h"
#include "profile/load.h"
#include "profile/sources.h"
#include "profile/stack_filter.h"
#include "report/source_files.h"
#include "web/query.h"
#include "web/served_cache.h"

/* What served_choose() reads. Each means what the readers' option of that name means. */
#define SERVED_PARAMETERS "side event comms pid tid run rank region time cpu dsos focus ignore idle"

/* Zeroed, they pass everything. */
struct served_filters {
	struct thread_filter threads;
	const char *regions;
	const struct stack_filter *stacks;
};

struct served_side {
	const char *name; /* for people: the file, or the run */

	/*
	 * To read the samples again, as for their times, give these and `load.formats` to
	 * inputs_for_each(). In a warehouse they are no paths that open() would take.
	 */
	const char *const *paths;
	size_t path_count;
	struct load_options load;
	struct image_search search;

	struct profile profile;	       /* with its sources and loops */
	struct selection selection;    /* by the command line */
	struct served_filters filters; /* those of the command line, for excerpts */
	struct source_files sources;
	bool has_own_sources; /* the user named the directory of this side's */
};

/* The samples that a request is about. */
struct served_choice {
	struct served_side *side;
	struct profile *profile;      /* the side's, or an excerpt that has numbers of its own */
	struct selection selection;   /* always of one event */
	struct source_files *sources; /* for that profile */
	const char *key;	      /* equal for equal choices, to build keys of the cache from */
};

/* Zeroed, it is empty. */
struct served {
	struct served_side sides[DIFF_SIDES];
	size_t side_count;   /* 1, or 2 for a comparison */
	const char *choices; /* the options that chose samples, as a shell takes them, or NULL */
	bool is_confined;    /* it cannot read this machine's files, so advise none of them */
	const char *source_choices; /* likewise, those that find sources */
	struct served_cache cache;
};

/* Readies a side whose profile and selection are loaded. */
MUST_CHECK struct error *served_finish_side(struct served_side *side);

/* By SERVED_PARAMETERS. Of a pair it takes B, unless `side` is a. Valid until the request ends. */
MUST_CHECK struct error *served_choose(struct served *served, const struct query *query,
				       const struct served_choice **choice);

/* The same for DIFF_A or DIFF_B of a pair, whatever `side` says. */
MUST_CHECK struct error *served_choose_side(struct served *served, const struct query *query,
					    int side, const struct served_choice **choice);

/* What served_keep() was given under this key, or NULL. Valid until the request ends. */
void *served_find(struct served *served, const char *key);

/*
 * Takes `value`, even if it fails. It may point into the choices that this request has made, as it
 * is released before them. Only the last few values are kept.
 */
MUST_CHECK struct error *served_keep(struct served *served, const char *key, void *value,
				     void (*release)(void *value));

/* Between requests: forgets what was used longest ago. */
void served_trim(struct served *served);

/* Also serves as SCOPED(served_free). */
void served_free(struct served *served);
