/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The section that `hprof cc` adds to what it links, so that the hooks can name functions without
 * symbols, DWARF or a demangler. It is not loaded, and strip leaves it alone.
 */
#pragma once

#include <stdint.h>

#define FUNCTION_TABLE_SECTION ".hprof.functions"
#define FUNCTION_TABLE_MAGIC UINT64_C(0x01636e7566727068)

/* Texts are offsets in the section, whose last byte is 0. */
struct function_entry {
	uint64_t address; /* at link time */
	uint32_t is_slot; /* that of a pointer to the function, which the loader fills in */
	uint32_t names;	  /* the symbol and then the spellings of struct filter_names, end to end */
	uint32_t file, line;
};

struct function_table {
	uint64_t magic, count;
	struct function_entry entries[];
};
