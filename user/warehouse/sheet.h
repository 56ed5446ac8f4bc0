/* SPDX-License-Identifier: GPL-2.0-only */
/* One stored run in one event, as it is shown. */
#pragma once

#include "warehouse/summary.h"

struct sheet_region {
	struct summary_row row;
	uint64_t visits, time_ns;
};

/* Zeroed, it is empty. */
struct run_sheet {
	struct run_total total;		      /* with no event if the run has none */
	VECTOR(struct summary_row) functions; /* by self, most first */
	VECTOR(struct sheet_region) regions;  /* by time, and then by total */
	struct run_summary costs, times;
};

/* `event` is NULL for the run's first. ENOENT if it has no such event. */
MUST_CHECK struct error *warehouse_read_sheet(struct warehouse *warehouse,
					      const struct stored_run *run, const char *event,
					      struct run_sheet *sheet);

/* Also serves as SCOPED(run_sheet_free). */
void run_sheet_free(struct run_sheet *sheet);
