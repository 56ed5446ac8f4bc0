/* SPDX-License-Identifier: GPL-2.0-only */
/* The functions of one unit, and the calls inlined into them, indexed as they are asked for. */
#pragma once

#include "image/dwarf_ranges.h"

#define NO_CALLER UINT32_MAX

struct inlined_call {
	void *callee; /* the position of its entry, for inlined_call_callee() */
	Dwarf_CU *callee_unit;
	uint32_t caller; /* the index of the call that it lies in, or NO_CALLER */
	uint32_t file, line;
};

struct dwarf_function {
	Dwarf_Die entry;
	bool calls_indexed;
	VECTOR(struct inlined_call) calls;
	struct range_map call_at; /* the innermost */
};

/* Set `root` and `reader`, and zero the rest. */
struct dwarf_functions {
	Dwarf_Die root;
	struct range_reader reader;

	enum {
		INDEXED_NOTHING,
		INDEXED_TOP_LEVEL,
		INDEXED_ALL
	} indexed;
	VECTOR(struct dwarf_function) list;
	struct range_map function_at;
};

/* `function` is NULL if none holds the address, and is valid until the next call. */
MUST_CHECK struct error *dwarf_functions_find(struct dwarf_functions *functions, uint64_t address,
					      struct dwarf_function **function);

/* The index of the innermost call at the address, or NO_CALLER. */
MUST_CHECK struct error *dwarf_function_find_call(const struct dwarf_functions *functions,
						  struct dwarf_function *function, uint64_t address,
						  uint32_t *call);

static inline Dwarf_Die inlined_call_callee(const struct inlined_call *call)
{
	return (Dwarf_Die){ .addr = call->callee, .cu = call->callee_unit };
}

void dwarf_functions_free(struct dwarf_functions *functions);
