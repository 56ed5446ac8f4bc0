/* SPDX-License-Identifier: GPL-2.0-only */
/* Reduces a DWARF expression to the one form that the walker computes. */
#pragma once

#include <hprof/unwind_table.h>

#include "base/cursor.h"

#define CFI_NO_REGISTER 0xff

/* A linker's rule for a whole PLT depends on the PC, but only on its place in a stub this long. */
#define CFI_PC_PERIOD 16

/* base + offset + index * scale; or, if `loaded`, the word at that address plus `addend`. */
struct cfi_value {
	uint64_t offset, scale, addend;
	uint8_t base, index; /* the walker's register numbers, or CFI_NO_REGISTER */
	bool loaded;
};

struct cfi_machine {
	enum hprof_unwind_arch arch;
	unsigned int phase; /* the PC modulo CFI_PC_PERIOD */
	bool used_phase;    /* set by an expression that depends on it */
};

/* The walker's number for a DWARF register, or CFI_NO_REGISTER. */
uint8_t cfi_register(enum hprof_unwind_arch arch, uint64_t number);

/* A column's expression starts with the CFA on its stack. False if the form cannot hold it. */
bool cfi_expression_reduce(struct cursor code, bool of_column, struct cfi_machine *machine,
			   struct cfi_value *value);
