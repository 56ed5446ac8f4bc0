// SPDX-License-Identifier: GPL-2.0-only
#include "analysis/efficiency.h"

#include <math.h>

#include "analysis/waits.h"

static double ratio(double part, double whole)
{
	return whole > 0 ? part / whole : NAN;
}

struct efficiency efficiency_of(const struct rank_totals *ranks, size_t count,
				uint64_t critical_useful_ns)
{
	struct efficiency result = { .busiest_rank = ranks->rank,
				     .serialisation = NAN,
				     .transfer = NAN,
				     .scaling = NAN,
				     .global = NAN };

	for (const struct rank_totals *rank = ranks; rank < ranks + count; rank++) {
		uint64_t useful_ns = rank->runtime_ns - rank->mpi_ns;

		result.runtime_ns = MAX(result.runtime_ns, rank->runtime_ns);
		result.total_useful_ns += useful_ns;
		if (useful_ns > result.max_useful_ns) {
			result.max_useful_ns = useful_ns;
			result.busiest_rank = rank->rank;
		}
	}

	double mean = (double)result.total_useful_ns / (double)count;
	double most = (double)result.max_useful_ns, runtime = (double)result.runtime_ns;

	result.mean_useful_ns = (uint64_t)mean;
	result.load_balance = ratio(mean, most);
	result.communication = ratio(most, runtime);
	result.parallel = ratio(mean, runtime);
	if (critical_useful_ns == HPROF_UNKNOWN)
		return result;

	/* An ideal network shortens neither the busiest rank's work nor the critical path's. */
	double ideal = MIN(MAX((double)critical_useful_ns, most), runtime);

	result.serialisation = ratio(most, ideal);
	result.transfer = ratio(ideal, runtime);
	return result;
}

void efficiency_compare(struct efficiency *efficiency, const struct efficiency *reference)
{
	efficiency->scaling =
		ratio((double)reference->total_useful_ns, (double)efficiency->total_useful_ns);
	efficiency->global = efficiency->parallel * efficiency->scaling;
}

void efficiency_explain(const struct efficiency *efficiency, struct buffer *cause,
			struct buffer *advice)
{
	if (efficiency->load_balance < efficiency->communication) {
		buffer_printf(
			cause,
			"The work is uneven: rank %u computes %.2f times as long as the mean, "
			"and even shares could end the job up to %.0f%% sooner.",
			efficiency->busiest_rank, 1 / efficiency->load_balance,
			100 * (efficiency->communication - efficiency->parallel));
		buffer_printf(advice, "Divide the problem by its cost and not by its size, or "
				      "rebalance it as it runs.");
	} else if (efficiency->serialisation < efficiency->transfer) {
		buffer_printf(cause,
			      "The ranks take turns: even with an ideal network the busiest would "
			      "wait %.0f%% of the time.",
			      100 * (1 - efficiency->serialisation));
		buffer_printf(advice, "Balance each phase on its own, synchronise less often, and "
				      "give each rank a core to itself.");
	} else if (!isnan(efficiency->transfer)) {
		buffer_printf(
			cause,
			"MPI's own work, in moving data or in polling, takes up to %.0f%% of the time.",
			100 * (1 - efficiency->transfer));
		buffer_printf(advice, "Send fewer and larger messages, compute while they travel, "
				      "or use fewer ranks with a core for each.");
	} else {
		buffer_printf(cause, "Even the busiest rank is in MPI for %.0f%% of the time.",
			      100 * (1 - efficiency->communication));
		buffer_printf(advice, "Either the ranks take turns, or moving data is slow.");
	}
}
