// SPDX-License-Identifier: GPL-2.0-only
/* Ratios of rows that count the same code on the same cores. */
#include "profile/count_metrics.h"

#include <strings.h>

#include "base/clock.h"

/* Names for one thing: perf's, PAPI's and the vendors'. */
#define CLOCK "task-clock cpu-clock"
#define CYCLES \
	"cycles PAPI_TOT_CYC cpu-cycles cpu_cycles CPU_CLK_UNHALTED:THREAD_P CYCLES_NOT_IN_HALT"
#define INSTRUCTIONS \
	"instructions PAPI_TOT_INS inst_retired INST_RETIRED:ANY_P RETIRED_INSTRUCTIONS"
#define BRANCHES "branches PAPI_BR_INS branch-instructions br_retired"

#define PERCENT(part, whole, key, text)                        \
	{                                                      \
		part, whole, 100, key "_percent", "% of " text \
	}
#define MISSES(part, whole, key, text) PERCENT(part, whole, key "_miss", text)

static const struct ratio {
	const char *numerator, *denominator;
	double times;
	const char *key, *unit;
} ratios[] = {
	{ CYCLES " ref-cycles PAPI_REF_CYC", CLOCK, 1, "ghz", "GHz" },
	{ INSTRUCTIONS, CYCLES, 1, "ipc", "instructions per cycle" },
	{ "PAPI_FP_OPS PAPI_SP_OPS PAPI_DP_OPS", CYCLES, 1, "flop_per_cycle", "FLOP per cycle" },
	PERCENT("stalled-cycles-frontend stall_frontend", CYCLES, "frontend_stall", "cycles"),
	PERCENT("stalled-cycles-backend stall_backend", CYCLES, "backend_stall", "cycles"),
	PERCENT("PAPI_RES_STL PAPI_STL_ICY PAPI_STL_CCY PAPI_FUL_CCY PAPI_MEM_SCY PAPI_MEM_WCY",
		CYCLES, "cycle", "cycles"),
	MISSES("branch-misses PAPI_BR_MSP br_mis_pred_retired", BRANCHES, "branch", "branches"),
	MISSES("PAPI_BR_MSP", "PAPI_BR_CN", "conditional_branch", "conditional branches"),
	MISSES("branch-load-misses", "branch-loads", "branch", "branch loads"),
	MISSES("cache-misses", "cache-references", "cache", "cache references"),
	MISSES("L1-dcache-load-misses", "L1-dcache-loads", "l1d", "L1 data loads"),
	MISSES("L1-dcache-store-misses", "L1-dcache-stores", "l1d", "L1 data stores"),
	MISSES("PAPI_L1_DCM l1d_cache_refill", "PAPI_L1_DCA PAPI_LST_INS l1d_cache", "l1d",
	       "L1 data accesses"),
	MISSES("L1-icache-load-misses PAPI_L1_ICM l1i_cache_refill",
	       "L1-icache-loads PAPI_L1_ICA l1i_cache", "l1i", "L1 instruction fetches"),
	MISSES("PAPI_L2_DCM l2d_cache_refill", "PAPI_L2_DCA l2d_cache", "l2d", "L2 data accesses"),
	MISSES("PAPI_L2_ICM", "PAPI_L2_ICA", "l2i", "L2 instruction fetches"),
	MISSES("PAPI_L2_TCM", "PAPI_L2_TCA", "l2", "L2 accesses"),
	MISSES("PAPI_L3_TCM", "PAPI_L3_TCA", "l3", "L3 accesses"),
	MISSES("LLC-load-misses", "LLC-loads", "llc", "last-level loads"),
	MISSES("LLC-store-misses", "LLC-stores", "llc", "last-level stores"),
	MISSES("dTLB-load-misses", "dTLB-loads", "dtlb", "data TLB loads"),
	MISSES("dTLB-store-misses", "dTLB-stores", "dtlb", "data TLB stores"),
	MISSES("iTLB-load-misses", "iTLB-loads", "itlb", "instruction TLB loads"),
	MISSES("node-load-misses", "node-loads", "node", "loads from memory"),
	PERCENT(BRANCHES " PAPI_LD_INS PAPI_SR_INS PAPI_LST_INS PAPI_FP_INS PAPI_VEC_INS",
		INSTRUCTIONS, "instruction", "instructions"),
	{ "cache-misses branch-misses L1-dcache-load-misses L1-icache-load-misses LLC-load-misses "
	  "dTLB-load-misses iTLB-load-misses PAPI_BR_MSP PAPI_L1_DCM PAPI_L1_ICM PAPI_L1_TCM "
	  "PAPI_L2_DCM PAPI_L2_ICM PAPI_L2_TCM PAPI_L3_TCM PAPI_TLB_DM PAPI_TLB_IM PAPI_TLB_TL",
	  INSTRUCTIONS, 1000, "mpki", "per 1,000 instructions" },
};

static bool is_among(const char *name, const char *names)
{
	for (size_t length; *names; names += length + !!names[length]) {
		length = strcspn(names, " ");
		if (length == strlen(name) && !strncasecmp(names, name, length))
			return true;
	}
	return false;
}

static bool count_the_same(const struct counts *counts, size_t one, size_t other)
{
	const struct count_row *rows = counts->plan->rows.items;
	const struct event *a = count_row_event(counts->plan, &rows[one]);
	const struct event *b = count_row_event(counts->plan, &rows[other]);

	return rows[one].core == rows[other].core && !event_is_uncore(a) && !event_is_uncore(b) &&
	       a->exclude_user == b->exclude_user &&
	       (a->exclude_kernel || counts->facts[one].user_only) ==
		       (b->exclude_kernel || counts->facts[other].user_only);
}

static const struct count_value *find_partner(const struct counts *counts,
					      const struct count_column *column, size_t row,
					      const char *names)
{
	for (size_t other = 0; other < counts->plan->rows.count; other++) {
		const struct count_row *partner = &counts->plan->rows.items[other];
		const struct count_value *value = &column->values[other];

		if (partner->kind <= COUNT_ROW_CORE_TYPE && value->status == COUNT_COUNTED &&
		    value->value.mean > 0 && is_among(partner->base, names) &&
		    count_the_same(counts, row, other))
			return value;
	}
	return NULL;
}

struct count_metric count_metric_of(const struct counts *counts, const struct count_column *column,
				    size_t index)
{
	const struct count_row *row = &counts->plan->rows.items[index];
	const struct event *event = count_row_event(counts->plan, row);
	const struct count_value *value = &column->values[index];
	double mean = (double)value->value.mean, elapsed_ns = (double)counts->elapsed_ns.mean;

	if (value->status != COUNT_COUNTED || row->kind > COUNT_ROW_CORE_TYPE || elapsed_ns <= 0)
		return (struct count_metric){ 0 };
	if (event_is_cpu_clock(event))
		return (struct count_metric){ "cpus", "CPUs", mean / elapsed_ns, false,
					      value->scaled };
	for (const struct ratio *ratio = ratios; ratio < ratios + ARRAY_SIZE(ratios); ratio++) {
		const struct count_value *partner =
			is_among(row->base, ratio->numerator)
				? find_partner(counts, column, index, ratio->denominator)
				: NULL;

		if (partner)
			return (struct count_metric){ ratio->key, ratio->unit,
						      ratio->times * mean /
							      (double)partner->value.mean,
						      false, value->scaled || partner->scaled };
	}

	double rate = mean / elapsed_ns * NS_PER_S;

	if (!strcasecmp(event->scale_unit ?: "", "Joules"))
		return (struct count_metric){ "watts", "W", rate, false, value->scaled };
	return (struct count_metric){ "per_second", event->scale_unit ?: "", rate, true,
				      value->scaled };
}
