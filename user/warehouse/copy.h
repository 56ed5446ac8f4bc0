/* SPDX-License-Identifier: GPL-2.0-only */
/* Brings one warehouse's runs, pins and acknowledgements to another, of either kind. */
#pragma once

#include "warehouse/runs.h"

struct warehouse_copy {
	bool without_raw;

	uint64_t new_runs, known_runs;
	uint64_t renumbered_runs; /* new ones whose IDs were taken */
	uint64_t raw_files, missing_files, acknowledgements;
};

/* Run by run, and only what `to` lacks, so that it can be interrupted, and repeated to catch up. */
MUST_CHECK struct error *warehouse_copy(struct warehouse *from, struct warehouse *to,
					struct warehouse_copy *copy);
