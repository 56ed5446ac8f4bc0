/* SPDX-License-Identifier: GPL-2.0-only */
/* Follows the stack pointer along every path through a piece of machine code. */
#pragma once

#include "image/cfi_decode.h"
#include "image/cfi_image.h"

/* All are distances below the CFA. */
struct cfi_frame {
	int32_t sp;
	int32_t fp;			/* 0 unless it points into this frame */
	int32_t slots[CFI_SAVED_COUNT]; /* 0 for what is still in its register */
};

struct cfi_step {
	uint64_t offset;
	struct cfi_frame before;
	struct cfi_instruction instruction;
};

enum cfi_verdict {
	CFI_REFUTED,
	CFI_UNPROVED, /* consistent, but no path returns */
	CFI_PROVED    /* every return finds the stack as a call leaves it */
};

/* What a trace may meet. */
enum cfi_scope {
	CFI_LEAF,
	CFI_CALLS, /* but no frame pointer, and each call is made from a frame */
	CFI_ANYTHING
};

struct cfi_trace {
	const struct cfi_image *image;
	VECTOR(struct cfi_step) steps;
	struct map step_numbers; /* from an offset to its step's number plus one */
	uint64_t budget;	 /* of steps, for all traces */
	bool out_of_memory;
};

struct cfi_frame cfi_frame_at_entry(enum hprof_unwind_arch arch);

/* Moves a frame past an instruction. False if it is lost. */
bool cfi_frame_advance(struct cfi_frame *frame, const struct cfi_instruction *instruction,
		       enum hprof_unwind_arch arch);

uint32_t cfi_frame_rule(const struct cfi_frame *frame, struct cfi_table *table);

struct cfi_instruction cfi_trace_decode(const struct cfi_image *image, uint64_t offset,
					uint64_t end);

/* Fills `steps`, in the order of the code if they are proved. A path ends outside `bounds`. */
enum cfi_verdict cfi_trace_run(struct cfi_trace *trace, struct cfi_range bounds, uint64_t start,
			       struct cfi_frame frame, enum cfi_scope scope);
void cfi_trace_free(struct cfi_trace *trace);
