/* SPDX-License-Identifier: GPL-2.0-only */
/* What a rank was running at any moment, by its regions, its MPI calls and its samples. */
#pragma once

#include "trace/trace.h"

/* Gives calls their callers, and turns each lane's marks and samples into spans. */
MUST_CHECK struct error *timelines_build(struct trace *trace, const struct image_search *search);

struct period {
	int64_t from_ns, to_ns;
};

/* From the end of MPI_Init to the start of MPI_Finalize, or as far as there are events. */
struct period rank_period(const struct rank *rank);

typedef struct error *span_taker(void *context, uint32_t place, int64_t ns);

/* The time at each place, in pieces. Past `most` spans, it looks at so many even moments. */
MUST_CHECK struct error *timeline_walk(const struct lane *lane, struct period period, size_t most,
				       span_taker *take_span, void *context);
