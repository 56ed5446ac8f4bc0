/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * One unit's line table, DWARF 2 to 5. libdw sorts the rows of all sequences together, so that a
 * function which the linker discarded, and left at address 0, lends its lines to real code.
 */
#pragma once

#include "image/debug_sections.h"
#include "image/range_map.h"

struct line_table;

struct line_row {
	uint32_t distance; /* from the start of its sequence */
	uint32_t file, line;
};

/*
 * Reads the header at `offset`. `directory` is the compiler's, or NULL. A damaged table is noted
 * as the sections' problem, and is empty: these fail only for lack of memory.
 */
MUST_CHECK struct error *line_table_open(struct debug_sections *sections, uint64_t offset,
					 const char *directory, struct line_table **table);
void line_table_close(struct line_table *table);

/* `row` is NULL if there is none. Only sequences that start in `code` count. */
MUST_CHECK struct error *line_table_find(struct line_table *table, const struct range_map *code,
					 uint64_t address, const struct line_row **row);

/* The path of a numbered file, which lives as long as the table; NULL if there is no such file. */
MUST_CHECK struct error *line_table_path(struct line_table *table, uint64_t file,
					 const char **path);
