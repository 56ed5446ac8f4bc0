/* SPDX-License-Identifier: GPL-2.0-only */
/* Runs the DW_CFA_ instructions that describe a function, and gives its rows one by one. */
#pragma once

#include "image/cfi_entries.h"

#define CFI_COLUMNS 33	      /* the general registers, and arm64's PC */
#define CFI_MAX_REMEMBERED 32 /* compilers need one */

enum cfi_how {
	CFI_SAME,
	CFI_UNDEFINED,
	CFI_AT_OFFSET, /* from the CFA */
	CFI_IS_OFFSET,
	CFI_IN_REGISTER,
	CFI_AT_EXPRESSION,
	CFI_IS_EXPRESSION,
	CFI_OUT_OF_RANGE
};

struct cfi_column {
	enum cfi_how how;
	int32_t value; /* an offset, a register, or the position of an expression in the section */
};

/* Where the caller's registers are, for a range of code. */
struct cfi_row {
	uint64_t cfa_register;
	int64_t cfa_offset;
	uint32_t cfa_expression; /* its position, or 0 */
	bool damaged;
	uint64_t changed; /* a bit for each column that is not CFI_SAME */
	struct cfi_column columns[CFI_COLUMNS];
};

struct cfi_program {
	const struct cfi_section *section;
	struct cursor code;
	uint64_t address, size; /* of the function */
	uint64_t start, end;	/* of the row, from the function's start */
	struct cfi_row row, initial;
	struct cfi_row remembered[CFI_MAX_REMEMBERED];
	unsigned int remembered_count;
};

/* `description` is the last one that was read from `section`. */
void cfi_program_start(struct cfi_program *program, const struct cfi_section *section,
		       const struct cfi_description *description);

/* Sets `row`, `start` and `end`. The rows cover the function; after damage, one does the rest. */
bool cfi_program_next(struct cfi_program *program);

static inline void cfi_row_set(struct cfi_row *row, uint64_t column, enum cfi_how how,
			       int64_t value)
{
	if (column >= CFI_COLUMNS)
		return;
	row->columns[column] =
		(struct cfi_column){ value == (int32_t)value ? how : CFI_OUT_OF_RANGE,
				     (int32_t)value };
	row->changed &= ~(UINT64_C(1) << column);
	row->changed |= (uint64_t)(how != CFI_SAME) << column;
}
