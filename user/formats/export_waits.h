/* SPDX-License-Identifier: GPL-2.0-only */
/* What hprof waits finds, as further metrics of an export. */
#pragma once

#include "analysis/waits.h"
#include "formats/exporter.h"

/* Zeroed, it is empty. */
struct export_waits {
	struct waits waits;
	struct rank_metrics metrics; /* none without a trace of MPI */
};

/* An input that cannot be analysed costs only a warning in the profile. */
MUST_CHECK struct error *export_waits_find(struct export_waits *found,
					   const struct trace_input *input,
					   struct profile *profile);
void export_waits_free(struct export_waits *found);
