// SPDX-License-Identifier: GPL-2.0-only
/* Which events make a ratio. */
#include "profile/ratios.h"

#include <string.h>
#include <strings.h>

/* Names for one thing: perf's, PAPI's and the vendors'. */
#define CLOCK "task-clock cpu-clock"
#define CYCLES \
	"cycles PAPI_TOT_CYC cpu-cycles cpu_cycles CPU_CLK_UNHALTED:THREAD_P CYCLES_NOT_IN_HALT"
#define INSTRUCTIONS \
	"instructions PAPI_TOT_INS inst_retired INST_RETIRED:ANY_P RETIRED_INSTRUCTIONS"
#define BRANCHES "branches PAPI_BR_INS branch-instructions br_retired"

#define PERCENT(part, whole, key, text)                               \
	{                                                             \
		part, whole, 100, key "_percent", "% of " text, false \
	}
#define SHARE(parts, whole, key, text)                                \
	{                                                             \
		parts, whole, 100, key "_percent", "% of " text, true \
	}
#define MISSES(part, whole, key, text) PERCENT(part, whole, key "_miss", text)

const struct ratio event_ratios[] = {
	{ CYCLES " ref-cycles PAPI_REF_CYC", CLOCK, 1, "ghz", "GHz", false },
	{ INSTRUCTIONS, CYCLES, 1, "ipc", "instructions per cycle", false },
	{ "PAPI_FP_OPS PAPI_SP_OPS PAPI_DP_OPS", CYCLES, 1, "flop_per_cycle", "FLOP per cycle",
	  false },
	PERCENT("stalled-cycles-frontend stall_frontend", CYCLES, "frontend_stall", "cycles"),
	PERCENT("stalled-cycles-backend stall_backend", CYCLES, "backend_stall", "cycles"),
	SHARE("PAPI_RES_STL PAPI_STL_ICY PAPI_STL_CCY PAPI_FUL_CCY PAPI_MEM_SCY PAPI_MEM_WCY",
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
	MISSES("D1mr", "Dr", "l1d_read", "L1 data reads"), /* these three are callgrind's */
	MISSES("D1mw", "Dw", "l1d_write", "L1 data writes"),
	MISSES("Bcm", "Bc", "conditional_branch", "conditional branches"),
	MISSES("LLC-load-misses", "LLC-loads", "llc", "last-level loads"),
	MISSES("LLC-store-misses", "LLC-stores", "llc", "last-level stores"),
	MISSES("dTLB-load-misses", "dTLB-loads", "dtlb", "data TLB loads"),
	MISSES("dTLB-store-misses", "dTLB-stores", "dtlb", "data TLB stores"),
	MISSES("iTLB-load-misses", "iTLB-loads", "itlb", "instruction TLB loads"),
	MISSES("node-load-misses", "node-loads", "node", "loads from memory"),
	SHARE(BRANCHES " PAPI_LD_INS PAPI_SR_INS PAPI_LST_INS PAPI_FP_INS PAPI_VEC_INS",
	      INSTRUCTIONS, "instruction", "instructions"),
	{ "cache-misses branch-misses L1-dcache-load-misses L1-icache-load-misses LLC-load-misses "
	  "dTLB-load-misses iTLB-load-misses PAPI_BR_MSP PAPI_L1_DCM PAPI_L1_ICM PAPI_L1_TCM "
	  "PAPI_L2_DCM PAPI_L2_ICM PAPI_L2_TCM PAPI_L3_TCM PAPI_TLB_DM PAPI_TLB_IM PAPI_TLB_TL",
	  INSTRUCTIONS, 1000, "mpki", "per 1,000 instructions", true },
	{ 0 },
};

bool ratio_names(const char *names, const char *name)
{
	for (size_t length; *names; names += length + !!names[length]) {
		length = strcspn(names, " ");
		if (length == strlen(name) && !strncasecmp(names, name, length))
			return true;
	}
	return false;
}
