// SPDX-License-Identifier: GPL-2.0-only
/* Functions with their hottest lines, or where there are none their hottest instructions. */
#include "report/annotate.h"

#include <inttypes.h>

#include "base/text.h"
#include "profile/sources.h"
#include "report/figures.h"
#include "report/info.h"
#include "report/quality.h"

#define INDENT (PERCENT_WIDTH + 2)
#define MAX_OVERVIEW_ROWS 5
#define MAX_OVERVIEW_INSTRUCTIONS 3
#define MAX_LISTING_ROWS 10
#define MIN_ROW_PERCENT 1.0 /* of the function */

static bool is_worth_a_row(const struct annotate_view *view, const struct annotation *annotation,
			   size_t row, size_t most, uint64_t weight)
{
	return view->whole || !row ||
	       (row < most &&
		percent_of(weight, annotation->costs->self.weight) >= MIN_ROW_PERCENT);
}

static void add_lines(struct table *table, struct annotate_view *view,
		      const struct annotation *annotation)
{
	size_t most = view->is_listing ? MAX_LISTING_ROWS : MAX_OVERVIEW_ROWS;

	for (size_t row = 0; row < annotation->lines.count; row++) {
		const struct annotated_line *line = &annotation->lines.items[row];
		struct source_place place = line->origin.place;
		SCOPED(buffer_free) struct buffer inlining = { 0 };

		if (!is_worth_a_row(view, annotation, row, most, line->self.weight))
			break;

		const char *text = source_files_line(&view->sources, annotation, place) ?: "";

		listing_put_inlining(&inlining, &line->origin);
		table_add_percent(table, line->self.weight, annotation->costs->self.weight);
		table_add(table, STYLE_SOURCE, "%s:%u", basename(place.file), place.line);
		table_add(table, STYLE_PLAIN, "%s%s%s", text, *text && inlining.size ? "  " : "",
			  buffer_text(&inlining));
	}
}

static int heaviest_first(const void *left, const void *right)
{
	const struct annotated_instruction *a = left, *b = right;

	return COMPARE(b->self.weight, a->self.weight) ?: COMPARE(a->address, b->address);
}

static struct error *add_instructions(struct table *table, const struct annotate_view *view,
				      const struct annotation *annotation)
{
	SCOPED(drop_vector) VECTOR(struct annotated_instruction) hot = { 0 };

	vector_for_each(instruction, &annotation->instructions)
		TRY_ALLOC(!instruction->self.samples || vector_push(&hot, *instruction));
	vector_sort(&hot, heaviest_first);
	for (size_t row = 0; row < hot.count; row++) {
		SCOPED(buffer_free) struct buffer text = { 0 };

		if (!is_worth_a_row(view, annotation, row, MAX_OVERVIEW_INSTRUCTIONS,
				    hot.items[row].self.weight))
			break;
		table_add_percent(table, hot.items[row].self.weight,
				  annotation->costs->self.weight);
		table_add(table, STYLE_FAINT, "%" PRIx64, hot.items[row].address);
		table_add(table, STYLE_PLAIN, "%s",
			  listing_put_instruction(&text, &hot.items[row]));
	}
	return NULL;
}

static struct error *print_hot_places(struct output *output, struct annotate_view *view,
				      const struct annotation *annotation)
{
	SCOPED(table_free) struct table table = { 0 };

	table_add_column(&table, NULL, ALIGN_RIGHT);
	table_add_column(&table, NULL, ALIGN_LEFT);
	table_add_column(&table, NULL, ALIGN_LEFT);
	if (annotation->lines.count)
		add_lines(&table, view, annotation);
	else if (annotation->has_code && !view->is_listing)
		TRY(add_instructions(&table, view, annotation));
	if (!view->is_listing)
		structure_add_hot_loops(&table, view, annotation);
	return table_print(&table, output, view->is_listing ? 0 : INDENT);
}

static void print_name(struct output *output, const struct annotation *annotation)
{
	output_text(output, STYLE_HEADING, annotation->function->label);
	if (annotation->function->symbol)
		output_printf(output, STYLE_PLAIN, "  in %s", annotation->image->name);
	else
		output_text(output, STYLE_PLAIN, "  code without a symbol");
}

/* A missing program or library gets a warning instead. */
static void print_problems(struct output *output, const struct annotate_view *view)
{
	SCOPED(map_free) struct map said = { 0 };

	vector_for_each(annotation, &view->annotations) {
		const char *code =
			annotation_is_imported(annotation) ? NULL : annotation->code_problem;
		const char *lines = annotation->lines_problem;

		if (profile_image_is_missing(annotation->image) || (!code && !lines) ||
		    map_get(&said, (uintptr_t)code, (uintptr_t)lines))
			continue;
		if (!said.count)
			output_end_line(output);
		if (!map_put(&said, (uintptr_t)code, (uintptr_t)lines, true))
			return;
		if (code)
			output_paragraph(output, STYLE_PLAIN, 0, "No code for %s: %s",
					 annotation->image->name, code);
		if (lines && lines != code)
			output_paragraph(output, STYLE_PLAIN, 0, "No lines for %s: %s",
					 annotation->image->name, lines);
	}
}

static void print_next_step(struct output *output, const struct annotate_view *view)
{
	SCOPED(buffer_free) struct buffer command = { 0 };

	vector_for_each(annotation, &view->annotations) {
		if (!annotation->has_code && !annotation->lines.count)
			continue;
		text_put_shell_word(&command, view->annotator.profile->path);
		buffer_put_u8(&command, ' ');
		text_put_shell_word(&command, annotation->function->label);
		output_end_line(output);
		output_printf(output, STYLE_FAINT, "For a function's %s: hprof-annotate %s",
			      annotation->has_code ? "loops and instructions" : "lines",
			      buffer_text(&command));
		output_end_line(output);
		return;
	}
}

static bool has_hot_places(const struct annotation *annotation)
{
	return annotation->lines.count || annotation->has_code;
}

static struct error *print_overview(struct output *output, struct annotate_view *view)
{
	uint64_t total = view->annotator.code.total.weight, rest = total;

	if (view->annotations.count)
		output_paragraph(
			output, STYLE_FAINT, 2,
			"A function's share is of the profile, and a line's or loop's of its function.");
	vector_for_each(annotation, &view->annotations) {
		if (annotation == view->annotations.items || has_hot_places(annotation) ||
		    has_hot_places(annotation - 1))
			output_end_line(output);
		output_percent(output, annotation->costs->self.weight, total);
		output_spaces(output, 2);
		print_name(output, annotation);
		output_end_line(output);
		TRY(print_hot_places(output, view, annotation));
		rest -= annotation->costs->self.weight;
	}
	if (rest && view->annotations.count) {
		output_end_line(output);
		output_paragraph(output, STYLE_FAINT, 0,
				 "%*s  elsewhere; --top N shows more functions", PERCENT_WIDTH,
				 as_percent(rest, total).text);
	}
	return NULL;
}

static struct error *print_function(struct output *output, struct annotate_view *view,
				    const struct annotation *annotation)
{
	uint64_t total = view->annotator.code.total.weight;
	const struct flat_row *costs = annotation->costs;

	output_end_line(output);
	print_name(output, annotation);
	if (annotation->declaration.file)
		output_printf(output, STYLE_PLAIN, ", %s:%u", annotation->declaration.file,
			      annotation->declaration.line);
	output_end_line(output);
	output_printf(output, STYLE_PLAIN, "%s of the profile",
		      as_percent(costs->self.weight, total).text);
	if (costs->total_weight > costs->self.weight)
		output_printf(output, STYLE_PLAIN, ", and %s with what it calls",
			      as_percent(costs->total_weight, total).text);
	if (costs->self.samples)
		output_printf(output, STYLE_PLAIN, ". Shares below are of its own %s.",
			      as_count_of(costs->self.samples, "sample").text);
	output_end_line(output);
	output_end_line(output);
	if (annotation->lines.count) {
		output_paragraph(output, STYLE_HEADING, 2, "Share  Hottest lines");
		TRY(print_hot_places(output, view, annotation));
		output_end_line(output);
	}
	TRY(structure_print(output, view, annotation));
	listing_print(output, view, annotation);
	return NULL;
}

struct error *annotate_print(struct output *output, struct annotate_view *view)
{
	info_print_title(output, view->annotator.profile);
	output_end_line(output);
	TRY(quality_print_event(output, view->annotator.profile, &view->selection));
	TRY(view->is_listing ? print_function(output, view, view->annotations.items)
			     : print_overview(output, view));
	print_problems(output, view);
	source_files_print_problems(output, &view->sources);
	if (!view->is_listing)
		print_next_step(output, view);
	return NULL;
}
