// SPDX-License-Identifier: GPL-2.0-only
/* What each preset counts on each CPU family, in libpfm4's names. */
#include "events/preset.h"

/* These need no libpfm4, and may take a fixed counter. */
static const struct preset_definition everywhere[] = {
	{ "PAPI_TOT_CYC", "cycles" },
	{ "PAPI_TOT_INS", "instructions" },
	{ 0 },
};

static const struct preset_definition intel[] = {
	{ "PAPI_BR_INS", "BR_INST_RETIRED:ALL_BRANCHES" },
	{ "PAPI_L1_DCM", "L1D:REPLACEMENT" },
	{ "PAPI_L1_ICM", "L2_RQSTS:ALL_CODE_RD" },
	{ "PAPI_L1_TCM", "L1D:REPLACEMENT + L2_RQSTS:ALL_CODE_RD" },
	{ "PAPI_L2_DCR", "L2_RQSTS:ALL_DEMAND_DATA_RD" },
	{ "PAPI_L2_ICA", "L2_RQSTS:ALL_CODE_RD" },
	{ "PAPI_L2_ICH", "L2_RQSTS:CODE_RD_HIT" },
	{ "PAPI_L2_ICM", "L2_RQSTS:CODE_RD_MISS" },
	{ "PAPI_L2_ICR", "L2_RQSTS:ALL_CODE_RD" },
	{ "PAPI_L2_TCM", "cache-references" },
	{ "PAPI_L2_TCR", "L2_RQSTS:ALL_DEMAND_DATA_RD + L2_RQSTS:ALL_CODE_RD" },
	{ "PAPI_L2_LDM", "L2_RQSTS:DEMAND_DATA_RD_MISS" },
	{ "PAPI_L3_DCR", "OFFCORE_REQUESTS:DEMAND_DATA_RD" },
	{ "PAPI_L3_ICA", "L2_RQSTS:CODE_RD_MISS" },
	{ "PAPI_L3_ICR", "L2_RQSTS:CODE_RD_MISS" },
	{ "PAPI_L3_TCA", "cache-references" },
	{ "PAPI_L3_TCM", "cache-misses" },
	{ 0 },
};

static const struct preset_definition haswell_to_ice_lake[] = {
	{ "PAPI_CA_SHR", "OFFCORE_REQUESTS:ALL_DATA_RD" },
	{ "PAPI_L2_DCA", "L2_RQSTS:ALL_DEMAND_REFERENCES" },
	{ "PAPI_L2_DCM", "cache-references - L2_RQSTS:CODE_RD_MISS" },
	{ "PAPI_L2_TCA", "L2_RQSTS:ALL_DEMAND_REFERENCES + L2_RQSTS:ALL_CODE_RD" },
	{ "PAPI_L3_DCA", "cache-references - L2_RQSTS:CODE_RD_MISS" },
	{ 0 },
};

static const struct preset_definition haswell_to_skylake[] = {
	{ "PAPI_LD_INS", "MEM_UOPS_RETIRED:ALL_LOADS" },
	{ "PAPI_SR_INS", "MEM_UOPS_RETIRED:ALL_STORES" },
	{ "PAPI_LST_INS", "MEM_UOPS_RETIRED:ALL_LOADS + MEM_UOPS_RETIRED:ALL_STORES" },
	{ "PAPI_BR_CN", "BR_INST_RETIRED:CONDITIONAL" },
	{ "PAPI_BR_UCN", "BR_INST_RETIRED:ALL_BRANCHES - BR_INST_RETIRED:CONDITIONAL" },
	{ "PAPI_BR_TKN", "BR_INST_RETIRED:CONDITIONAL - BR_INST_RETIRED:NOT_TAKEN" },
	{ "PAPI_BR_NTK", "BR_INST_RETIRED:NOT_TAKEN" },
	{ "PAPI_BR_MSP", "BR_MISP_RETIRED:CONDITIONAL" },
	{ "PAPI_BR_PRC", "BR_INST_RETIRED:CONDITIONAL - BR_MISP_RETIRED:CONDITIONAL" },
	{ "PAPI_RES_STL", "RESOURCE_STALLS:ANY" },
	{ "PAPI_STL_CCY", "UOPS_RETIRED:ALL:c=1:i=1" },
	{ "PAPI_FUL_CCY", "UOPS_RETIRED:ALL:c=4" },
	{ "PAPI_MEM_WCY", "RESOURCE_STALLS:SB" },
	{ "PAPI_TLB_DM",
	  "DTLB_LOAD_MISSES:MISS_CAUSES_A_WALK + DTLB_STORE_MISSES:MISS_CAUSES_A_WALK" },
	{ "PAPI_TLB_IM", "ITLB_MISSES:MISS_CAUSES_A_WALK" },
	{ "PAPI_CA_CLN", "OFFCORE_REQUESTS:DEMAND_RFO" },
	{ "PAPI_L2_STM", "L2_RQSTS:DEMAND_RFO_MISS" },
	{ "PAPI_L3_DCW", "L2_RQSTS:DEMAND_RFO_MISS" },
	{ "PAPI_L3_TCR", "cache-references - L2_RQSTS:DEMAND_RFO_MISS" },
	{ "PAPI_L3_TCW", "L2_RQSTS:DEMAND_RFO_MISS" },
	{ "PAPI_L3_LDM", "MEM_LOAD_UOPS_RETIRED:L3_MISS" },
	{ 0 },
};

static const struct preset_definition haswell_and_broadwell[] = {
	{ "PAPI_STL_ICY", "IDQ:EMPTY" },
	{ "PAPI_PRF_DM", "L2_RQSTS:L2_PF_MISS" },
	{ "PAPI_L1_LDM", "L2_TRANS:DEMAND_DATA_RD" },
	{ "PAPI_L1_STM", "L2_TRANS:L1D_WB" },
	{ "PAPI_L2_DCW", "L2_TRANS:RFO" },
	{ "PAPI_L2_TCW", "L2_TRANS:RFO" },
	{ 0 },
};

static const struct preset_definition skylake[] = {
	{ "PAPI_STL_ICY", "IDQ_UOPS_NOT_DELIVERED:CYCLES_0_UOPS_DELIV_CORE" },
	{ "PAPI_PRF_DM", "L2_RQSTS:PF_MISS" },
	{ "PAPI_L1_LDM", "L2_RQSTS:ALL_DEMAND_DATA_RD" },
	{ "PAPI_L1_STM", "L2_RQSTS:ALL_RFO" },
	{ 0 },
};

static const struct preset_definition from_ice_lake[] = {
	{ "PAPI_LD_INS", "MEM_INST_RETIRED:ALL_LOADS" },
	{ "PAPI_SR_INS", "MEM_INST_RETIRED:ALL_STORES" },
	{ "PAPI_LST_INS", "MEM_INST_RETIRED:ALL_LOADS + MEM_INST_RETIRED:ALL_STORES" },
	{ "PAPI_BR_CN", "BR_INST_RETIRED:COND" },
	{ "PAPI_BR_UCN", "BR_INST_RETIRED:ALL_BRANCHES - BR_INST_RETIRED:COND" },
	{ "PAPI_BR_TKN", "BR_INST_RETIRED:COND_TAKEN" },
	{ "PAPI_BR_NTK", "BR_INST_RETIRED:COND_NTAKEN" },
	{ "PAPI_BR_MSP", "BR_MISP_RETIRED:COND" },
	{ "PAPI_BR_PRC", "BR_INST_RETIRED:COND - BR_MISP_RETIRED:COND" },
	{ "PAPI_L3_LDM", "MEM_LOAD_RETIRED:L3_MISS" },
	{ 0 },
};

static const struct preset_definition sapphire_rapids[] = {
	{ "PAPI_CA_SHR", "OFFCORE_REQUESTS:DATA_RD" },
	{ "PAPI_L2_DCA", "L1D:REPLACEMENT" },
	{ "PAPI_L2_DCM", "OFFCORE_REQUESTS:DATA_RD" },
	{ "PAPI_L2_TCA", "L1D:REPLACEMENT + L2_RQSTS:ALL_CODE_RD" },
	{ "PAPI_L3_DCA", "OFFCORE_REQUESTS:DATA_RD" },
	{ 0 },
};

/* An instruction counts once for each of its lanes. The hardware counts an FMA twice. */
static const struct preset_definition intel_avx[] = {
	{ "PAPI_FP_OPS", "FP_ARITH_INST_RETIRED:SCALAR_SINGLE + "
			 "4*FP_ARITH_INST_RETIRED:128B_PACKED_SINGLE + "
			 "8*FP_ARITH_INST_RETIRED:256B_PACKED_SINGLE + "
			 "FP_ARITH_INST_RETIRED:SCALAR_DOUBLE + "
			 "2*FP_ARITH_INST_RETIRED:128B_PACKED_DOUBLE + "
			 "4*FP_ARITH_INST_RETIRED:256B_PACKED_DOUBLE" },
	{ "PAPI_SP_OPS", "FP_ARITH_INST_RETIRED:SCALAR_SINGLE + "
			 "4*FP_ARITH_INST_RETIRED:128B_PACKED_SINGLE + "
			 "8*FP_ARITH_INST_RETIRED:256B_PACKED_SINGLE" },
	{ "PAPI_DP_OPS", "FP_ARITH_INST_RETIRED:SCALAR_DOUBLE + "
			 "2*FP_ARITH_INST_RETIRED:128B_PACKED_DOUBLE + "
			 "4*FP_ARITH_INST_RETIRED:256B_PACKED_DOUBLE" },
	{ "PAPI_FP_INS", "FP_ARITH_INST_RETIRED:SCALAR_SINGLE + "
			 "FP_ARITH_INST_RETIRED:128B_PACKED_SINGLE + "
			 "FP_ARITH_INST_RETIRED:256B_PACKED_SINGLE + "
			 "FP_ARITH_INST_RETIRED:SCALAR_DOUBLE + "
			 "FP_ARITH_INST_RETIRED:128B_PACKED_DOUBLE + "
			 "FP_ARITH_INST_RETIRED:256B_PACKED_DOUBLE" },
	{ "PAPI_VEC_INS", "FP_ARITH_INST_RETIRED:128B_PACKED_SINGLE + "
			  "FP_ARITH_INST_RETIRED:256B_PACKED_SINGLE + "
			  "FP_ARITH_INST_RETIRED:128B_PACKED_DOUBLE + "
			  "FP_ARITH_INST_RETIRED:256B_PACKED_DOUBLE" },
	{ "PAPI_VEC_SP", "FP_ARITH_INST_RETIRED:128B_PACKED_SINGLE + "
			 "FP_ARITH_INST_RETIRED:256B_PACKED_SINGLE" },
	{ "PAPI_VEC_DP", "FP_ARITH_INST_RETIRED:128B_PACKED_DOUBLE + "
			 "FP_ARITH_INST_RETIRED:256B_PACKED_DOUBLE" },
	{ 0 },
};

static const struct preset_definition intel_avx512[] = {
	{ "PAPI_FP_OPS", "FP_ARITH_INST_RETIRED:SCALAR_SINGLE + "
			 "4*FP_ARITH_INST_RETIRED:128B_PACKED_SINGLE + "
			 "8*FP_ARITH_INST_RETIRED:256B_PACKED_SINGLE + "
			 "16*FP_ARITH_INST_RETIRED:512B_PACKED_SINGLE + "
			 "FP_ARITH_INST_RETIRED:SCALAR_DOUBLE + "
			 "2*FP_ARITH_INST_RETIRED:128B_PACKED_DOUBLE + "
			 "4*FP_ARITH_INST_RETIRED:256B_PACKED_DOUBLE + "
			 "8*FP_ARITH_INST_RETIRED:512B_PACKED_DOUBLE" },
	{ "PAPI_SP_OPS", "FP_ARITH_INST_RETIRED:SCALAR_SINGLE + "
			 "4*FP_ARITH_INST_RETIRED:128B_PACKED_SINGLE + "
			 "8*FP_ARITH_INST_RETIRED:256B_PACKED_SINGLE + "
			 "16*FP_ARITH_INST_RETIRED:512B_PACKED_SINGLE" },
	{ "PAPI_DP_OPS", "FP_ARITH_INST_RETIRED:SCALAR_DOUBLE + "
			 "2*FP_ARITH_INST_RETIRED:128B_PACKED_DOUBLE + "
			 "4*FP_ARITH_INST_RETIRED:256B_PACKED_DOUBLE + "
			 "8*FP_ARITH_INST_RETIRED:512B_PACKED_DOUBLE" },
	{ "PAPI_FP_INS", "FP_ARITH_INST_RETIRED:SCALAR_SINGLE + "
			 "FP_ARITH_INST_RETIRED:128B_PACKED_SINGLE + "
			 "FP_ARITH_INST_RETIRED:256B_PACKED_SINGLE + "
			 "FP_ARITH_INST_RETIRED:512B_PACKED_SINGLE + "
			 "FP_ARITH_INST_RETIRED:SCALAR_DOUBLE + "
			 "FP_ARITH_INST_RETIRED:128B_PACKED_DOUBLE + "
			 "FP_ARITH_INST_RETIRED:256B_PACKED_DOUBLE + "
			 "FP_ARITH_INST_RETIRED:512B_PACKED_DOUBLE" },
	{ "PAPI_VEC_INS", "FP_ARITH_INST_RETIRED:128B_PACKED_SINGLE + "
			  "FP_ARITH_INST_RETIRED:256B_PACKED_SINGLE + "
			  "FP_ARITH_INST_RETIRED:512B_PACKED_SINGLE + "
			  "FP_ARITH_INST_RETIRED:128B_PACKED_DOUBLE + "
			  "FP_ARITH_INST_RETIRED:256B_PACKED_DOUBLE + "
			  "FP_ARITH_INST_RETIRED:512B_PACKED_DOUBLE" },
	{ "PAPI_VEC_SP", "FP_ARITH_INST_RETIRED:128B_PACKED_SINGLE + "
			 "FP_ARITH_INST_RETIRED:256B_PACKED_SINGLE + "
			 "FP_ARITH_INST_RETIRED:512B_PACKED_SINGLE" },
	{ "PAPI_VEC_DP", "FP_ARITH_INST_RETIRED:128B_PACKED_DOUBLE + "
			 "FP_ARITH_INST_RETIRED:256B_PACKED_DOUBLE + "
			 "FP_ARITH_INST_RETIRED:512B_PACKED_DOUBLE" },
	{ 0 },
};

static const struct preset_definition zen[] = {
	{ "PAPI_BR_INS", "RETIRED_BRANCH_INSTRUCTIONS" },
	{ "PAPI_BR_MSP", "RETIRED_BRANCH_INSTRUCTIONS_MISPREDICTED" },
	{ "PAPI_TLB_DM", "L1_DTLB_MISS:0xff" },
	{ "PAPI_L2_DCM", "CORE_TO_L2_CACHEABLE_REQUEST_ACCESS_STATUS:LS_RD_BLK_C" },
	{ "PAPI_L2_ICH", "CORE_TO_L2_CACHEABLE_REQUEST_ACCESS_STATUS:IC_FILL_HIT_X:IC_FILL_HIT_S" },
	{ "PAPI_L2_ICM", "CORE_TO_L2_CACHEABLE_REQUEST_ACCESS_STATUS:IC_FILL_MISS" },
	{ "PAPI_L2_ICR", "REQUESTS_TO_L2_GROUP1:CACHEABLE_IC_READ" },
	{ 0 },
};

static const struct preset_definition zen1_and_zen2[] = {
	{ "PAPI_TLB_IM", "L1_ITLB_MISS_L2_ITLB_HIT + L1_ITLB_MISS_L2_ITLB_MISS:IF1G:IF2M:IF4K" },
	{ "PAPI_L1_ICM", "REQUESTS_TO_L2_GROUP1:CACHEABLE_IC_READ" },
	{ "PAPI_L2_DCH", "CORE_TO_L2_CACHEABLE_REQUEST_ACCESS_STATUS:LS_RD_BLK_L_HIT_X" },
	{ "PAPI_L2_DCR", "REQUESTS_TO_L2_GROUP1:RD_BLK_L" },
	{ 0 },
};

static const struct preset_definition zen1[] = {
	{ "PAPI_FP_OPS",
	  "RETIRED_SSE_AVX_OPERATIONS:SP_ADD_SUB_FLOPS:SP_MULT_FLOPS:SP_DIV_FLOPS:"
	  "SP_MULT_ADD_FLOPS:DP_ADD_SUB_FLOPS:DP_MULT_FLOPS:DP_DIV_FLOPS:DP_MULT_ADD_FLOPS" },
	{ "PAPI_SP_OPS", "RETIRED_SSE_AVX_OPERATIONS:SP_ADD_SUB_FLOPS:SP_MULT_FLOPS:SP_DIV_FLOPS:"
			 "SP_MULT_ADD_FLOPS" },
	{ "PAPI_DP_OPS", "RETIRED_SSE_AVX_OPERATIONS:DP_ADD_SUB_FLOPS:DP_MULT_FLOPS:DP_DIV_FLOPS:"
			 "DP_MULT_ADD_FLOPS" },
	{ "PAPI_L1_DCA", "DATA_CACHE_ACCESSES" },
	{ 0 },
};

static const struct preset_definition from_zen2[] = {
	{ "PAPI_FP_OPS", "RETIRED_SSE_AVX_FLOPS:ANY" },
	{ 0 },
};

static const struct preset_definition from_zen3[] = {
	{ "PAPI_BR_CN", "RETIRED_CONDITIONAL_BRANCH_INSTRUCTIONS" },
	{ "PAPI_BR_UCN", "RETIRED_BRANCH_INSTRUCTIONS - RETIRED_CONDITIONAL_BRANCH_INSTRUCTIONS" },
	{ "PAPI_BR_TKN", "RETIRED_TAKEN_BRANCH_INSTRUCTIONS - RETIRED_BRANCH_INSTRUCTIONS + "
			 "RETIRED_CONDITIONAL_BRANCH_INSTRUCTIONS" },
	{ "PAPI_BR_NTK", "RETIRED_BRANCH_INSTRUCTIONS - RETIRED_TAKEN_BRANCH_INSTRUCTIONS" },
	{ "PAPI_BR_PRC", "RETIRED_CONDITIONAL_BRANCH_INSTRUCTIONS - "
			 "RETIRED_BRANCH_INSTRUCTIONS_MISPREDICTED" },
	{ "PAPI_TLB_IM",
	  "L1_ITLB_MISS_L2_ITLB_HIT + L1_ITLB_MISS_L2_ITLB_MISS:COALESCED4K:IF1G:IF2M:IF4K" },
	{ "PAPI_L1_DCA", "LS_DISPATCH:LD_ST_DISPATCH:STORE_DISPATCH:LD_DISPATCH" },
	{ "PAPI_L1_DCM", "REQUESTS_TO_L2_GROUP1:RD_BLK_L:RD_BLK_X:LS_RD_BLK_C_S:CHANGE_TO_X" },
	{ "PAPI_L2_DCH",
	  "CORE_TO_L2_CACHEABLE_REQUEST_ACCESS_STATUS:LS_RD_BLK_C_S:LS_RD_BLK_L_HIT_X:"
	  "LS_RD_BLK_L_HIT_S:LS_RD_BLK_X" },
	{ "PAPI_L2_DCR", "REQUESTS_TO_L2_GROUP1:RD_BLK_L:RD_BLK_X:LS_RD_BLK_C_S:CHANGE_TO_X" },
	{ "PAPI_L2_TCM", "CORE_TO_L2_CACHEABLE_REQUEST_ACCESS_STATUS:LS_RD_BLK_C:IC_FILL_MISS" },
	{ 0 },
};

static const struct preset_definition zen4[] = {
	{ "PAPI_FP_INS", "RETIRED_FP_OPS_BY_TYPE:SCALAR_ALL + RETIRED_FP_OPS_BY_TYPE:VECTOR_ALL" },
	{ "PAPI_FMA_INS", "RETIRED_FP_OPS_BY_TYPE:SCALAR_MAC + RETIRED_FP_OPS_BY_TYPE:VECTOR_MAC" },
	{ "PAPI_FAD_INS", "RETIRED_FP_OPS_BY_TYPE:SCALAR_ADD + RETIRED_FP_OPS_BY_TYPE:VECTOR_ADD" },
	{ "PAPI_FML_INS", "RETIRED_FP_OPS_BY_TYPE:SCALAR_MUL + RETIRED_FP_OPS_BY_TYPE:VECTOR_MUL" },
	{ "PAPI_FDV_INS", "RETIRED_FP_OPS_BY_TYPE:SCALAR_DIV + RETIRED_FP_OPS_BY_TYPE:VECTOR_DIV" },
	{ "PAPI_FSQ_INS",
	  "RETIRED_FP_OPS_BY_TYPE:SCALAR_SQRT + RETIRED_FP_OPS_BY_TYPE:VECTOR_SQRT" },
	{ "PAPI_VEC_INS", "RETIRED_FP_OPS_BY_TYPE:VECTOR_ALL" },
	{ 0 },
};

static const struct preset_definition arm[] = {
	{ "PAPI_L1_DCM", "L1D_CACHE_REFILL" },
	{ "PAPI_L1_ICM", "L1I_CACHE_REFILL" },
	{ "PAPI_L1_TCM", "L1D_CACHE_REFILL + L1I_CACHE_REFILL" },
	{ 0 },
};

/* SVE operations are counted for each 128 bits of the 512-bit vectors. */
static const struct preset_definition a64fx[] = {
	{ "PAPI_L1_ICA", "L1I_CACHE" },
	{ "PAPI_L1_ICH", "L1I_CACHE - L1I_CACHE_REFILL" },
	{ "PAPI_LD_INS", "LD_SPEC" },
	{ "PAPI_SR_INS", "ST_SPEC" },
	{ "PAPI_LST_INS", "LDST_SPEC" },
	{ "PAPI_FP_OPS", "4*FP_SCALE_OPS_SPEC + FP_FIXED_OPS_SPEC" },
	{ "PAPI_SP_OPS", "4*FP_SP_SCALE_OPS_SPEC + FP_SP_FIXED_OPS_SPEC" },
	{ "PAPI_DP_OPS", "4*FP_DP_SCALE_OPS_SPEC + FP_DP_FIXED_OPS_SPEC" },
	{ "PAPI_FP_INS", "FP_SPEC" },
	{ "PAPI_FMA_INS", "FP_FMA_SPEC" },
	{ "PAPI_VEC_INS", "SIMD_INST_RETIRED" },
	{ "PAPI_STL_CCY", "0INST_COMMIT" },
	{ "PAPI_MEM_SCY", "LD_COMP_WAIT_L2_MISS" },
	{ "PAPI_TLB_IM", "L2I_TLB_REFILL" },
	{ "PAPI_TLB_TL", "L2D_TLB_REFILL + L2I_TLB_REFILL" },
	{ "PAPI_L2_DCA", "L2D_CACHE" },
	{ "PAPI_L2_DCM", "L2D_CACHE_REFILL - L2D_SWAP_DM - L2D_CACHE_MIBMCH_PRF" },
	{ "PAPI_L2_TCA", "L2D_CACHE" },
	{ "PAPI_L2_TCM", "L2D_CACHE_REFILL - L2D_SWAP_DM - L2D_CACHE_MIBMCH_PRF" },
	{ 0 },
};

static const struct preset_definition arm_but_a64fx[] = {
	{ "PAPI_L2_DCM", "L2D_CACHE_REFILL" },
	{ 0 },
};

static const struct preset_definition cortex_a53[] = {
	{ "PAPI_LD_INS", "LD_RETIRED" },
	{ "PAPI_SR_INS", "ST_RETIRED" },
	{ "PAPI_TLB_DM", "L1D_TLB_REFILL" },
	{ "PAPI_TLB_IM", "L1I_TLB_REFILL" },
	{ "PAPI_L1_DCA", "L1D_CACHE_ACCESS" },
	{ "PAPI_L2_DCA", "L2D_CACHE_ACCESS" },
	{ 0 },
};

static const struct preset_definition cortex_a57[] = {
	{ "PAPI_TOT_IIS", "INST_SPEC_EXEC" },
	{ "PAPI_LD_INS", "DATA_MEM_READ_ACCESS" },
	{ "PAPI_SR_INS", "DATA_MEM_WRITE_ACCESS" },
	{ "PAPI_FP_INS", "INST_SPEC_EXEC_VFP" },
	{ "PAPI_VEC_INS", "INST_SPEC_EXEC_SIMD" },
	{ "PAPI_L1_DCA", "L1D_READ_ACCESS + L1D_WRITE_ACCESS" },
	{ "PAPI_L1_DCR", "L1D_READ_ACCESS" },
	{ "PAPI_L1_DCW", "L1D_WRITE_ACCESS" },
	{ "PAPI_L1_ICA", "L1I_CACHE_ACCESS" },
	{ "PAPI_L2_DCR", "L2D_READ_ACCESS" },
	{ "PAPI_L2_DCW", "L2D_WRITE_ACCESS" },
	{ "PAPI_L2_LDM", "L2D_READ_REFILL" },
	{ "PAPI_L2_STM", "L2D_WRITE_REFILL" },
	{ 0 },
};

static const struct preset_definition thunderx2_and_neoverse[] = {
	{ "PAPI_BR_INS", "BR_RETIRED" },	  { "PAPI_FP_INS", "VFP_SPEC" },
	{ "PAPI_L1_DCA", "L1D_CACHE" },		  { "PAPI_L1_DCR", "L1D_CACHE_RD" },
	{ "PAPI_L1_DCW", "L1D_CACHE_WR" },	  { "PAPI_L2_DCA", "L2D_CACHE_RD + L2D_CACHE_WR" },
	{ "PAPI_L2_DCR", "L2D_CACHE_RD" },	  { "PAPI_L2_DCW", "L2D_CACHE_WR" },
	{ "PAPI_L2_LDM", "L2D_CACHE_REFILL_RD" }, { 0 },
};

static const struct preset_definition a64fx_and_neoverse[] = {
	{ "PAPI_SYC_INS", "ISB_SPEC + DSB_SPEC + DMB_SPEC" },
	{ "PAPI_BR_MSP", "BR_MIS_PRED" },
	{ "PAPI_BR_PRC", "BR_PRED - BR_MIS_PRED" },
	{ "PAPI_RES_STL", "STALL_BACKEND" },
	{ "PAPI_STL_ICY", "STALL_FRONTEND + STALL_BACKEND" },
	{ "PAPI_HW_INT", "EXC_IRQ + EXC_FIQ" },
	{ "PAPI_TLB_DM", "L2D_TLB_REFILL" },
	{ 0 },
};

static const struct preset_definition neoverse[] = {
	{ "PAPI_L1_ICA", "L1I_CACHE_ACCESS" },
	{ "PAPI_L1_ICH", "L1I_CACHE_ACCESS - L1I_CACHE_REFILL" },
	{ "PAPI_LD_INS", "LD_SPEC" },
	{ "PAPI_SR_INS", "ST_SPEC" },
	{ "PAPI_LST_INS", "LD_SPEC + ST_SPEC" },
	{ 0 },
};

static const struct preset_definition neon_only[] = {
	{ "PAPI_VEC_INS", "ASE_SPEC" },
	{ 0 },
};

static const struct preset_definition thunderx2[] = {
	{ "PAPI_L1_ICA", "L1I_CACHE" },
	{ 0 },
};

static const struct preset_definition neoverse_n2[] = {
	{ "PAPI_VEC_INS", "SVE_INST_SPEC + ASE_INST_SPEC" },
	{ 0 },
};

/* The kernel's choice, where a family has none of its own. */
static const struct preset_definition elsewhere[] = {
	{ "PAPI_REF_CYC", "ref-cycles" },
	{ "PAPI_BR_INS", "branches" },
	{ "PAPI_BR_MSP", "branch-misses" },
	{ 0 },
};

const struct preset_family preset_families[] = {
	{ NULL, everywhere },
	{ "hsw hsw_ep bdw bdw_ep skl skx clx icl icx spr", intel },
	{ "hsw hsw_ep bdw bdw_ep skl skx clx icl icx", haswell_to_ice_lake },
	{ "hsw hsw_ep bdw bdw_ep skl skx clx", haswell_to_skylake },
	{ "hsw hsw_ep bdw bdw_ep", haswell_and_broadwell },
	{ "skl skx clx", skylake },
	{ "icl icx spr", from_ice_lake },
	{ "spr", sapphire_rapids },
	{ "bdw bdw_ep", intel_avx },
	{ "skl skx clx icl icx spr", intel_avx512 },
	{ "amd64_fam17h_zen1 amd64_fam17h_zen2 amd64_fam19h_zen3 amd64_fam19h_zen4", zen },
	{ "amd64_fam17h_zen1 amd64_fam17h_zen2", zen1_and_zen2 },
	{ "amd64_fam17h_zen1", zen1 },
	{ "amd64_fam17h_zen2 amd64_fam19h_zen3 amd64_fam19h_zen4", from_zen2 },
	{ "amd64_fam19h_zen3 amd64_fam19h_zen4", from_zen3 },
	{ "amd64_fam19h_zen4", zen4 },
	{ "arm_ac53 arm_ac57 arm_thunderx2 arm_a64fx arm_n1 arm_n2", arm },
	{ "arm_a64fx", a64fx },
	{ "arm_ac53 arm_ac57 arm_thunderx2 arm_n1 arm_n2", arm_but_a64fx },
	{ "arm_ac53", cortex_a53 },
	{ "arm_ac57", cortex_a57 },
	{ "arm_thunderx2 arm_n1 arm_n2", thunderx2_and_neoverse },
	{ "arm_a64fx arm_n1 arm_n2", a64fx_and_neoverse },
	{ "arm_n1 arm_n2", neoverse },
	{ "arm_thunderx2 arm_n1", neon_only },
	{ "arm_thunderx2", thunderx2 },
	{ "arm_n2", neoverse_n2 },
	{ NULL, elsewhere },
	{ 0 },
};
