/* SPDX-License-Identifier: GPL-2.0-only */
/* Regions in the model: reading them, choosing some, and adding them up. */
#pragma once

#include "profile/profile.h"

/* What is nested deeper counts as the region around it. */
#define PROFILE_MAX_REGION_DEPTH 256

struct read_path {
	uint32_t region; /* the profile's: its own, or else that of the nearest one around it */
	bool is_own;
};

/* For one run. Set `profile` and `of_all_kinds`, and zero the rest. */
struct region_reader {
	struct profile *profile;
	bool of_all_kinds; /* and not only users' */
	VECTOR(struct recording_region) regions;
	VECTOR(struct read_path) paths;
};

MUST_CHECK struct error *region_reader_define(struct region_reader *reader,
					      const struct recording_region *region);
MUST_CHECK struct error *region_reader_add_path(struct region_reader *reader,
						const struct recording_region_path *path);
MUST_CHECK struct error *region_reader_add_sum(struct region_reader *reader, uint32_t thread,
					       const struct recording_region_sum *sum);

static inline uint32_t region_reader_find(const struct region_reader *reader, uint32_t path)
{
	return path ? reader->paths.items[path - 1].region : 0;
}

void region_reader_free(struct region_reader *reader);

/* Before frames are named: makes each cost's regions the outermost frames of its stack. */
MUST_CHECK struct error *profile_root_stacks_in_regions(struct profile *profile);

/*
 * For a selection's `regions`; the caller frees it. It is NULL for a NULL list. Each item is a
 * shell pattern for a name or the end of a path, and brings the regions inside it too.
 */
MUST_CHECK struct error *profile_filter_regions(const struct profile *profile, const char *list,
						bool **regions);

/* Of the chosen threads. */
struct region_row {
	uint32_t region;
	uint32_t threads;
	uint64_t visits, time_ns;
	uint64_t longest_ns; /* of any one thread */
	struct recording_spread spread;
	uint64_t self_weight, total_weight; /* of the selection's event */
	uint32_t first_child, next_sibling;
};

struct region_view {
	struct region_row *rows; /* by region, with row 0 above all. Children come by their time */
	uint64_t *counts;	 /* by region and then counter; HPROF_UNKNOWN if it has none */
	size_t counter_count;
};

/* Whatever the selection's `regions`, weights count all. Only the chosen rows are linked. */
MUST_CHECK struct error *region_view_build(const struct profile *profile,
					   const struct selection *selection,
					   struct region_view *view);

/* Depth first, from 0 until 0 again. Without `descend` it passes over the regions inside. */
uint32_t region_view_next(const struct profile *profile, const struct region_view *view,
			  uint32_t region, bool descend);

/* Also serves as SCOPED(region_view_free). */
void region_view_free(struct region_view *view);
