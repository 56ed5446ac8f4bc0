/* SPDX-License-Identifier: GPL-2.0-only */
/* The tables through which a switch jumps, in the forms that gcc and clang give them. */
#pragma once

#include "image/function_code.h"

/* An entry leads to base + (entry << shift). */
struct jump_table {
	uint32_t jump; /* the index of the instruction */
	uint64_t address, base;
	uint32_t count; /* 0 if the code does not check it */
	uint8_t entry_size, shift;
	bool is_signed;
};

struct jump_tables {
	VECTOR(struct jump_table) tables; /* by address */
};

MUST_CHECK struct error *jump_tables_find(const struct code_reader *reader,
					  const struct function_code *code,
					  struct jump_tables *found);

/* False if the image does not have that entry. */
MUST_CHECK bool jump_table_target(const struct code_reader *reader, const struct jump_table *table,
				  uint32_t index, uint64_t *target);
