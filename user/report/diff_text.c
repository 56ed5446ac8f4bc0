// SPDX-License-Identifier: GPL-2.0-only
/* The verdict, the two sides, and a table whose last columns depend on the view. */
#include <inttypes.h>
#include <math.h>

#include "profile/sources.h"
#include "report/diff_view.h"
#include "report/diff_words.h"
#include "report/table.h"

#define INDENT 2
#define MAX_TREE_INDENT 40 /* levels */
#define WIDEST_MARGIN 10   /* times the cost */
#define CONTEXT_LINES 2
#define MAX_GAP 8 /* lines without samples that are shown between two with them */

struct printer {
	const struct diff_display *display;
	const struct diff *diff;
	struct table table;
	struct buffer text;
	size_t figure_columns;
};

static void printer_free(struct printer *printer)
{
	table_free(&printer->table);
	buffer_free(&printer->text);
}

static bool is_tree(const struct diff *diff)
{
	return diff->request.view == DIFF_TOP_DOWN || diff->request.view == DIFF_BOTTOM_UP;
}

bool *diff_choose_rows(const struct diff_display *display)
{
	const struct diff *diff = display->diff;
	const struct diff_table *table = &diff->table;
	bool *shown = calloc(table->rows.count + 1, sizeof(*shown));
	size_t unflagged = 0;

	if (!shown)
		return NULL;
	vector_for_each(number, &table->order) {
		const struct diff_estimate *cost = &table->rows.items[*number].estimate;

		for_each_side(side)
			shown[*number] |= 100 * cost->mean[side] >=
					  display->percent_limit * diff->total.mean[side];
		shown[*number] &= table->by_total || cost->mean[DIFF_A] + cost->mean[DIFF_B] > 0;
		if (cost->flagged)
			shown[*number] = true;
		else if (shown[*number] && display->row_limit && ++unflagged > display->row_limit)
			shown[*number] = false;
	}
	for (size_t row = interned_count(&table->rows); row; row--)
		shown[table->rows.items[row].parent] |= shown[row];
	return shown;
}

const char *diff_source_text(const struct diff_display *display, int side, const char *file,
			     uint32_t line)
{
	const struct diff_side *own = &display->diff->sides[side];
	const struct diff_file *found =
		&own->files.items[map_get(&own->file_numbers, (uintptr_t)file, 0)];
	struct source_files *sources = &display->sources[side];

	if (!found->path || (side == DIFF_A && !found->has_text))
		return NULL;

	const char *text =
		source_files_text(sources, profile_built_unix_ns(own->profile, found->image),
				  (struct source_place){ found->path, line });

	/* Only the source view has room to say that a file is newer than its binary. */
	if (!text || found->has_text || display->diff->request.view == DIFF_SOURCE)
		return text;
	return diff_loaded_source(sources, found->path)->is_newer ? NULL : text;
}

static void print_side(struct output *output, const struct diff_display *display, int index)
{
	const struct diff *diff = display->diff;
	const struct diff_side *side = &diff->sides[index];
	double least = INFINITY, most = 0, mean = 0;
	uint64_t samples = 0;

	vector_for_each(repeat, &diff->repeats) {
		if (repeat->side != index)
			continue;
		samples += repeat->total.samples;
		mean += (double)repeat->total.weight / (double)side->repeat_count;
		least = fmin(least, (double)repeat->total.weight * repeat->factor);
		most = fmax(most, (double)repeat->total.weight * repeat->factor);
	}
	output_spaces(output, INDENT);
	output_printf(output, STYLE_HEADING, "%c: ", "AB"[index]);
	output_printf(output, STYLE_PLAIN, "%s, %s, %s %s%s%s", display->names[index],
		      as_count_of(side->repeat_count, "run").text,
		      (diff->in_shares ? as_weight((uint64_t)mean, side->event->unit)
				       : as_cost(diff, diff->total.mean[index]))
			      .text,
		      side->event->is_time ? "of " : "", side->event->name,
		      side->repeat_count > 1 ? " each" : "");
	if (side->repeat_count > 1 && !diff->in_shares && most > least)
		output_printf(output, STYLE_PLAIN, " (%s to %s)", as_cost(diff, least).text,
			      as_cost(diff, most).text);
	if (!side->event->summed)
		output_printf(output, STYLE_FAINT, ", %s in all",
			      as_count_of(samples, "sample").text);
	output_end_line(output);
}

/* Nothing where no noise is known. */
static struct figure as_margin(const struct output *output, double part)
{
	struct figure figure = { "" };

	if (part > 0)
		snprintf(figure.text, sizeof(figure.text), "%s%.40s", output->unicode ? "±" : "+-",
			 part < WIDEST_MARGIN ? as_part(part).text : "huge");
	return figure;
}

static enum style style_of(const struct diff_estimate *estimate)
{
	return !estimate->flagged ? STYLE_PLAIN : estimate->change > 0 ? STYLE_HOT : STYLE_SOURCE;
}

static void print_summary(struct output *output, const struct diff_display *display)
{
	const struct diff *diff = display->diff;

	for_each_side(side)
		print_side(output, display, side);
	if (!diff->in_shares)
		output_paragraph(
			output, style_of(&diff->total), INDENT, "Total: %s %s",
			as_change(diff_part_of_total(diff, diff->total.change)).text,
			as_margin(output, diff_part_of_total(diff, diff->total.margin)).text);
	if (diff->has_shift)
		output_paragraph(output, STYLE_PLAIN, INDENT,
				 "The typical function (Own is a row's change beyond this): %s %s",
				 as_change(diff->shift - 1).text,
				 as_margin(output, diff->shift_margin).text);
	vector_for_each(note, &diff->notes)
		output_paragraph(output, STYLE_WARNING, INDENT, "%s", *note);
	output_end_line(output);
}

static void add_figure_columns(struct printer *printer)
{
	const char *const headings[] = {
		"", "A", "B", "Change", printer->diff->has_shift ? "Own" : NULL, "Noise", "Of total"
	};

	for (size_t i = 0; i < ARRAY_SIZE(headings); i++)
		if (headings[i])
			table_add_column(&printer->table, headings[i], ALIGN_RIGHT);
	printer->figure_columns = printer->table.column_count;
}

static void add_blanks(struct table *table, size_t count)
{
	while (count--)
		table_add(table, STYLE_PLAIN, "%s", "");
}

static void add_figures(struct printer *printer, const struct output *output,
			const struct diff_estimate *cost)
{
	const struct diff *diff = printer->diff;
	const double a = cost->mean[DIFF_A], b = cost->mean[DIFF_B];
	const enum style style = style_of(cost);
	struct table *table = &printer->table;

	table_add(table, style, "%s", !cost->flagged ? "" : cost->change > 0 ? "+" : "-");
	for_each_side(side)
		table_add(table, STYLE_PLAIN, "%s",
			  cost->mean[side] > 0 ? as_cost(diff, cost->mean[side]).text : "");
	if (a > 0 && b > 0) {
		if (diff->has_shift)
			table_add(table, STYLE_FAINT, "%s", as_change(b / a - 1).text);
		table_add(table, style, "%s", as_change(cost->change / a).text);
		table_add(table, STYLE_FAINT, "%s", as_margin(output, cost->margin / a).text);
	} else {
		table_add(table, style, "%s", a > 0 ? "only A" : b > 0 ? "only B" : "");
		add_blanks(table, 1 + diff->has_shift);
	}
	table_add(table, style, "%s",
		  a + b > 0 ? as_change(diff_part_of_total(diff, cost->change)).text : "");
}

static void put_line(struct printer *printer, const struct diff_row *row)
{
	const char *text = diff_row_text(printer->display, row);

	diff_put_place(&printer->text, row);
	if (row->line_in_a && row->line_in_a != row->line)
		buffer_printf(&printer->text, " (was %u)", row->line_in_a);
	if (text)
		buffer_printf(&printer->text, "  %s", text);
}

/* The column of each key, in their order. */
static const struct {
	unsigned int keys;
	const char *heading;
} key_columns[] = {
	{ FLAT_CPU, "CPU" },
	{ FLAT_COMMAND | FLAT_PROCESS | FLAT_THREAD, "Command" },
	{ FLAT_THREAD, "Thread" },
	{ FLAT_REGION, "Region" },
	{ FLAT_IMAGE, "Image" },
	{ FLAT_FILE, "File" },
	{ FLAT_INSTRUCTION, "Offset" },
	{ FLAT_FUNCTION_KEYS, "Function" },
	{ FLAT_LOOP, "Loop" },
	{ FLAT_LINE, "Line" },
};

static void put_key(struct printer *printer, const struct diff_row *row, unsigned int key)
{
	struct buffer *text = &printer->text;

	if (key == FLAT_CPU && row->cpu_plus_one)
		buffer_printf(text, "%u", row->cpu_plus_one - 1);
	else if (key & FLAT_COMMAND)
		buffer_printf(text, "%s", row->command);
	else if (key == FLAT_THREAD)
		buffer_printf(text, "%s", row->thread);
	else if (key == FLAT_REGION)
		buffer_printf(text, "%s", row->region ?: NO_REGION_NAME);
	else if (key == FLAT_IMAGE)
		buffer_printf(text, "%s", row->image ?: "");
	else if (key == FLAT_FILE)
		buffer_printf(text, "%s", row->file ?: "[unknown]");
	else if (key == FLAT_INSTRUCTION)
		buffer_printf(text, "%" PRIx64, row->offset);
	else if (key & FLAT_FUNCTION)
		buffer_printf(text, "%s", row->function ?: row->shown_as ?: "[several]");
	else if (key == FLAT_LOOP)
		buffer_printf(text, "%s", row->loop ?: "[in no loop]");
	else if (key == FLAT_LINE)
		put_line(printer, row);
}

static void add_text(struct printer *printer, enum style style)
{
	table_add(&printer->table, style, "%s", buffer_text(&printer->text));
	printer->text.size = 0;
}

/* Formats without images would have an empty column. */
static unsigned int shown_keys(const struct diff *diff)
{
	interned_for_each(row, &diff->table.rows)
		if (row->image)
			return diff->request.keys;
	return diff->request.keys & ~FLAT_IMAGE ?: diff->request.keys;
}

static void add_flat_rows(struct printer *printer, const struct output *output, const bool *shown)
{
	const struct diff *diff = printer->diff;
	const unsigned int keys = shown_keys(diff);
	struct table *table = &printer->table;

	for (size_t i = 0; i < ARRAY_SIZE(key_columns); i++)
		if (keys & key_columns[i].keys)
			table_add_column(table, key_columns[i].heading, ALIGN_LEFT);
	vector_for_each(number, &diff->table.order) {
		const struct diff_row *row = &diff->table.rows.items[*number];

		if (!shown[*number])
			continue;
		add_figures(printer, output, &row->estimate);
		for (size_t i = 0; i < ARRAY_SIZE(key_columns); i++) {
			if (!(keys & key_columns[i].keys))
				continue;
			put_key(printer, row, key_columns[i].keys);
			add_text(printer, STYLE_PLAIN);
		}
		for (uint32_t line = row->first_line; line;
		     line = diff->lines.rows.items[line].next_line) {
			add_figures(printer, output, &diff->lines.rows.items[line].estimate);
			add_blanks(table, table->column_count - printer->figure_columns - 1);
			buffer_printf(&printer->text, "  ");
			put_line(printer, &diff->lines.rows.items[line]);
			add_text(printer, STYLE_FAINT);
		}
	}
}

/* As in a report, an only child stands straight below its parent, so that deep stacks fit. */
static struct error *add_tree_rows(struct printer *printer, const struct output *output,
				   const bool *shown)
{
	static const char *const guides[2][4] = { { "|- ", "`- ", "|  ", "   " },
						  { "├─ ", "└─ ", "│  ", "   " } };
	const struct diff_table *rows = &printer->diff->table;
	SCOPED(buffer_free) struct buffer margin = { 0 };
	SCOPED(drop_memory) struct family {
		uint32_t children, printed, levels, margin_size;
	} *families = calloc(rows->rows.count + 1, sizeof(*families));

	TRY_ALLOC(families);
	table_add_column(&printer->table,
			 printer->diff->request.view == DIFF_TOP_DOWN ? "Calls" : "Called by",
			 ALIGN_LEFT);
	vector_for_each(number, &rows->order)
		families[rows->rows.items[*number].parent].children += shown[*number];
	vector_for_each(number, &rows->order) {
		const struct diff_row *row = &rows->rows.items[*number];
		struct family *parent = &families[row->parent];
		bool branches =
			row->parent &&
			(parent->children > 1 ||
			 (row->depth == 1 && printer->diff->request.view == DIFF_BOTTOM_UP));

		if (!shown[*number])
			continue;

		bool is_last = ++parent->printed == parent->children;

		margin.size = parent->margin_size;
		add_figures(printer, output, &row->estimate);
		buffer_printf(&printer->text, "%s%s%s", buffer_text(&margin),
			      branches ? guides[output->unicode][is_last] : "",
			      row->loop ?: row->function);
		add_text(printer, STYLE_PLAIN);
		families[*number].levels = parent->levels + branches;
		if (branches && parent->levels < MAX_TREE_INDENT)
			buffer_printf(&margin, "%s", guides[output->unicode][2 + is_last]);
		families[*number].margin_size = margin.size;
	}
	TRY_ALLOC(!margin.failed);
	return NULL;
}

static void add_neighbours(struct printer *printer, const struct output *output, const bool *shown)
{
	const struct diff_table *rows = &printer->diff->table;

	table_add_column(&printer->table, "", ALIGN_RIGHT);
	table_add_column(&printer->table, "Function", ALIGN_LEFT);
	vector_for_each(number, &rows->order) {
		const struct diff_row *row = &rows->rows.items[*number];
		const bool is_itself = row->relation == DIFF_ITSELF;

		if (!shown[*number] && !is_itself)
			continue;
		add_figures(printer, output, &row->estimate);
		table_add(&printer->table, STYLE_FAINT, "%s",
			  is_itself			 ? ""
			  : row->relation == DIFF_CALLER ? "called by"
							 : "calls");
		table_add(&printer->table, is_itself ? STYLE_HEADING : STYLE_PLAIN, "%s",
			  row->function);
	}
}

/* B's lines from `first` to before `end`, which have no samples. It never asks past the last. */
static void add_context(struct printer *printer, const char *file, uint32_t first, uint32_t end)
{
	for (uint32_t line = first; line < end; line++) {
		const char *text = diff_source_text(printer->display, DIFF_B, file, line);

		if (!text)
			return;
		add_blanks(&printer->table, printer->figure_columns + 1);
		table_add(&printer->table, STYLE_FAINT, "%u", line);
		table_add(&printer->table, STYLE_FAINT, "%s", text);
	}
}

static void add_source_heading(struct printer *printer, const char *text, const char *more)
{
	add_blanks(&printer->table, printer->figure_columns + 2);
	table_add(&printer->table, STYLE_HEADING, "%s%s", text, more);
}

static void add_source(struct printer *printer, const struct output *output)
{
	const struct diff_table *rows = &printer->diff->table;
	const struct diff_row *last = NULL;
	struct table *table = &printer->table;

	table_add_column(table, "In A", ALIGN_RIGHT);
	table_add_column(table, "In B", ALIGN_RIGHT);
	table_add_column(table, printer->diff->function, ALIGN_LEFT);
	vector_for_each(number, &rows->order) {
		const struct diff_row *row = &rows->rows.items[*number];
		bool goes_on = last && last->file == row->file && last->is_gone == row->is_gone;
		uint32_t first = row->line - MIN(row->line, CONTEXT_LINES + 1) + 1;

		if (!goes_on)
			add_source_heading(printer, row->file ?: "[no line]",
					   row->is_gone ? ": lines that only A has" : "");
		else if (row->line - last->line <= MAX_GAP)
			first = last->line + 1;
		else if (!row->is_gone && diff_row_text(printer->display, row))
			add_source_heading(printer, "...", "");
		if (!row->is_gone)
			add_context(printer, row->file, first, row->line);
		add_figures(printer, output, &row->estimate);
		table_add(table, STYLE_FAINT, "%.0u", row->line_in_a);
		table_add(table, STYLE_PLAIN, "%.0u", row->is_gone ? 0 : row->line);
		table_add(table, STYLE_PLAIN, "%s", diff_row_text(printer->display, row) ?: "");
		last = row;
	}
}

static void print_legend(struct output *output, const struct diff_display *display,
			 const bool *shown)
{
	const struct diff *diff = display->diff;
	size_t hidden = 0;

	vector_for_each(number, &diff->table.order) {
		const struct diff_estimate *cost = &diff->table.rows.items[*number].estimate;

		hidden += !shown[*number] && cost->mean[DIFF_A] + cost->mean[DIFF_B] > 0;
	}
	output_end_line(output);
	output_paragraph(
		output, STYLE_FAINT, 0,
		"Costs are of one run, %s callees. + and - mark changes beyond noise, with %g%% confidence in all marks together.",
		diff->table.by_total ? "with" : "without", 100 * diff->request.confidence);
	if (hidden)
		output_paragraph(output, STYLE_FAINT, 0,
				 "Left out: %s with no mark; --percent-limit 0 shows all.",
				 as_count_of(hidden, "smaller row").text);
}

struct error *diff_print(struct output *output, const struct diff_display *display)
{
	const struct diff *diff = display->diff;
	SCOPED(printer_free) struct printer printer = { .display = display, .diff = diff };
	SCOPED(drop_memory) bool *shown = diff_choose_rows(display);

	TRY_ALLOC(shown);
	output_text(output, STYLE_HEADING, diff_put_verdict(&printer.text, diff));
	output_end_line(output);
	output_end_line(output);
	printer.text.size = 0;
	print_summary(output, display);

	add_figure_columns(&printer);
	if (is_tree(diff))
		TRY(add_tree_rows(&printer, output, shown));
	else if (diff->request.view == DIFF_NEIGHBOURS)
		add_neighbours(&printer, output, shown);
	else if (diff->request.view == DIFF_SOURCE)
		add_source(&printer, output);
	else
		add_flat_rows(&printer, output, shown);
	TRY_ALLOC(!printer.text.failed);
	TRY(table_print(&printer.table, output, 0));
	print_legend(output, display, shown);
	if (diff->request.view == DIFF_SOURCE)
		source_files_print_problems(output, &display->sources[DIFF_B]);
	return NULL;
}
