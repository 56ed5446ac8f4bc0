/* SPDX-License-Identifier: GPL-2.0-only */
/* What one machine instruction does to the flow of control and to the stack. */
#pragma once

#include <hprof/unwind_table.h>

#include "base/cursor.h"

enum cfi_flow {
	CFI_FLOW_UNKNOWN, /* not decoded, or it changes SP by an amount that is not constant */
	CFI_FLOW_NEXT,
	CFI_FLOW_CALL,
	CFI_FLOW_BRANCH,
	/* After these, the next instruction does not run. */
	CFI_FLOW_JUMP,
	CFI_FLOW_DISPATCH,  /* through a register or a table */
	CFI_FLOW_TAIL_CALL, /* in the manner of a PLT stub */
	CFI_FLOW_RETURN,
	CFI_FLOW_TRAP
};

/* The registers that a walk cannot do without. */
enum cfi_saved {
	CFI_SAVED_FP,
	CFI_SAVED_LINK,
	CFI_SAVED_COUNT
};

struct cfi_instruction {
	enum cfi_flow flow;
	unsigned int size;
	int64_t distance; /* from its start to its target; 0 for an indirect call */
	int32_t growth;	  /* of the stack */
	bool sets_frame;  /* FP = SP */
	bool leaves;	  /* SP = FP, before the growth */
	bool pushes_memory;
	bool is_padding; /* x86: a no-op of the kind that fills the space between functions */
	struct {
		bool stored, may_change;
		int32_t offset; /* of the store, from the new SP */
	} saved[CFI_SAVED_COUNT];
};

struct cfi_instruction cfi_decode_x86(struct cursor code, bool wide);
struct cfi_instruction cfi_decode_arm64(struct cursor code);
