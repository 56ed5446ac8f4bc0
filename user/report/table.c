// SPDX-License-Identifier: GPL-2.0-only
/* Layout of tables. */
#include "report/table.h"

#include <assert.h>

#include "base/formatted.h"
#include "profile/profile.h"
#include "report/figures.h"

#define GAP 2
#define MAX_WIDTH 48 /* a wider cell pushes its own row to the right, and no other */

void table_add_column(struct table *table, const char *heading, enum alignment alignment)
{
	assert(table->column_count < TABLE_MAX_COLUMNS);
	table->columns[table->column_count].heading = heading;
	table->columns[table->column_count++].alignment = alignment;
}

void table_add(struct table *table, enum style style, const char *format, ...)
{
	struct table_cell cell = { .text_at = table->texts.size, .style = style };
	char *text = FORMATTED(format);

	cell.width = output_width(text ?: "");
	buffer_put_string(&table->texts, text);
	table->texts.failed |= !text || !vector_push(&table->cells, cell);
	free(text);
}

void table_add_percent(struct table *table, uint64_t part, uint64_t whole)
{
	table_add(table, style_of_percent(percent_of(part, whole)), "%*s", PERCENT_WIDTH,
		  part ? as_percent(part, whole).text : "");
}

static void print_cell(struct output *output, const struct table_cell *cell, const char *text,
		       size_t width, enum alignment alignment)
{
	size_t padding = width - MIN(cell->width, width);

	output_spaces(output, alignment == ALIGN_RIGHT ? padding : 0);
	output_text(output, cell->style, text);
	output_spaces(output, alignment == ALIGN_RIGHT ? GAP : GAP + padding);
}

static void print_headings(const struct table *table, struct output *output, size_t *widths)
{
	for (size_t i = 0; i < table->column_count; i++) {
		const char *heading = table->columns[i].heading;
		struct table_cell cell = { .width = output_width(heading), .style = STYLE_HEADING };

		widths[i] = MAX(widths[i], cell.width);
		print_cell(output, &cell, heading, widths[i], table->columns[i].alignment);
	}
	output_end_line(output);
}

struct error *table_print(struct table *table, struct output *output, size_t indent)
{
	size_t widths[TABLE_MAX_COLUMNS] = { 0 };

	TRY_ALLOC(!table->texts.failed);
	if (!table->cells.count)
		return NULL;
	for (size_t i = 0; i < table->cells.count; i++) {
		size_t *width = &widths[i % table->column_count];

		if (table->cells.items[i].width <= MAX_WIDTH)
			*width = MAX(*width, table->cells.items[i].width);
	}
	if (table->columns[0].heading) {
		output_spaces(output, indent);
		print_headings(table, output, widths);
	}
	for (size_t i = 0; i < table->cells.count; i++) {
		const struct table_cell *cell = &table->cells.items[i];
		size_t column = i % table->column_count;

		output_spaces(output, column ? 0 : indent);
		print_cell(output, cell, (const char *)table->texts.bytes + cell->text_at,
			   widths[column], table->columns[column].alignment);
		if (column + 1 == table->column_count)
			output_end_line(output);
	}
	return NULL;
}

void table_free(struct table *table)
{
	vector_free(&table->cells);
	buffer_free(&table->texts);
}
