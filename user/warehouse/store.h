/* SPDX-License-Identifier: GPL-2.0-only */
/* Writes a run's rows. add.h is the way in for files; generated histories come here directly. */
#pragma once

#include "warehouse/raw.h"
#include "warehouse/summary.h"

struct new_run {
	const struct run_key *key; /* with a project, a workload and hardware */
	const struct run_summary *summary;
	struct digest content; /* of the input. Generated runs of one commit need different ones */
	struct raw_file *raw;  /* NULL, or a finished one, which is moved into its place */
	bool is_pinned;
	int64_t added_time, raw_time; /* 0 for now */
	int64_t wanted_id;	      /* for copies: it is given if it is above all others */
};

/* One transaction. */
MUST_CHECK struct error *warehouse_store(struct warehouse *warehouse, const struct new_run *run,
					 int64_t *id, bool *is_new);

/* The ID of the run if it is there already, and else 0. It needs only the key and the content. */
MUST_CHECK struct error *warehouse_look_up(struct warehouse *warehouse, const struct new_run *run,
					   int64_t *id);
