/* SPDX-License-Identifier: GPL-2.0-only */
/* Columns that are as wide as their cells. No cell is ever cut short. */
#pragma once

#include "base/vector.h"
#include "report/output.h"

#define TABLE_MAX_COLUMNS 80

enum alignment {
	ALIGN_LEFT,
	ALIGN_RIGHT
};

struct table_cell {
	size_t text_at, width;
	enum style style;
};

/* Zeroed, it is empty. Running out of memory is sticky. */
struct table {
	struct {
		const char *heading;
		enum alignment alignment;
	} columns[TABLE_MAX_COLUMNS];
	size_t column_count;
	VECTOR(struct table_cell) cells;
	struct buffer texts;
};

/* Either every column has a heading, or none has. */
void table_add_column(struct table *table, const char *heading, enum alignment alignment);

/* Cells fill the rows from left to right. */
PRINTF_LIKE(3, 4) void table_add(struct table *table, enum style style, const char *format, ...);
void table_add_percent(struct table *table, uint64_t part, uint64_t whole);

MUST_CHECK struct error *table_print(struct table *table, struct output *output, size_t indent);

/* Also serves as SCOPED(table_free). */
void table_free(struct table *table);
