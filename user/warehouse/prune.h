/* SPDX-License-Identifier: GPL-2.0-only */
/* Lets raw files expire. Summaries stay, and so do the files of pinned runs. */
#pragma once

#include "warehouse/runs.h"

#define DEFAULT_MAX_AGE_S (90 * DAY_S)
#define NO_LIMIT UINT64_MAX

/* A file expires once it is past any of these. Pinned ones count towards none. */
struct prune_policy {
	uint64_t max_age_s; /* since the file came */
	uint64_t max_runs;  /* the latest of each series */
	uint64_t max_bytes; /* of all together; those that came first go first */
};

struct prune_result {
	VECTOR(int64_t) expired; /* runs, by ID */
	uint64_t removed_files, removed_bytes;
	uint64_t kept_files, kept_bytes, pinned_runs;
	uint64_t missing_files; /* that runs refer to */
};

/* The one that was saved, or else the default. */
MUST_CHECK struct error *warehouse_read_policy(struct warehouse *warehouse,
					       struct prune_policy *policy);
MUST_CHECK struct error *warehouse_save_policy(struct warehouse *warehouse,
					       const struct prune_policy *policy);

/* Also removes what killed writers left. The result is zeroed before, and freed after. */
MUST_CHECK struct error *warehouse_prune(struct warehouse *warehouse,
					 const struct prune_policy *policy, bool is_dry_run,
					 struct prune_result *result);
void prune_result_free(struct prune_result *result);
