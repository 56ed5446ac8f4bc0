/* SPDX-License-Identifier: GPL-2.0-only */
/* The efficiencies of the POP centre of excellence. Useful time is time outside MPI. */
#pragma once

#include "base/buffer.h"

#define EFFICIENCY_ACCEPTABLE 0.8

/* Each is from 0 to 1, or NAN if it is unknown. Scaling may exceed 1. */
struct efficiency {
	uint64_t runtime_ns, total_useful_ns, mean_useful_ns, max_useful_ns;
	uint32_t busiest_rank;
	bool is_from_sums;

	double parallel; /* the product of the next two */
	double load_balance, communication;
	double serialisation, transfer; /* the factors of communication */
	double scaling, global;		/* against a reference run */
};

struct rank_totals;

/* `critical_useful_ns` is the useful time on the critical path, or HPROF_UNKNOWN. */
struct efficiency efficiency_of(const struct rank_totals *ranks, size_t count,
				uint64_t critical_useful_ns);

/* For the same problem on another number of ranks. */
void efficiency_compare(struct efficiency *efficiency, const struct efficiency *reference);

/* Appends what limits the job, and what to try. */
void efficiency_explain(const struct efficiency *efficiency, struct buffer *cause,
			struct buffer *advice);
