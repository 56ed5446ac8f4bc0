// SPDX-License-Identifier: GPL-2.0-only
/* A trend in a terminal: a line of bars for each row, a chart for each named one, or a table. */
#include <inttypes.h>
#include <math.h>

#include "profile/statistics.h"
#include "report/diff_words.h"
#include "report/table.h"
#include "warehouse/flags_text.h"
#include "warehouse/trend.h"

#define USUAL_COLUMNS 100
#define MAX_BARS 200
#define LINE_BARS 40
#define CHART_LINES 8
#define AXIS_WIDTH 15
#define LEVELS 8 /* of a bar, within one line */
#define END_RUNS ((size_t)5)
#define MIN_SPAN 0.1 /* of the highest bar: a steady row must look steady */
#define WIDEST_BAR 3

/* Each bar is the median of some runs. */
struct bars {
	size_t count, runs;
	double heights[MAX_BARS];
	double low, high;
	char marks[MAX_BARS]; /* '+' or '-' where a flag is */
};

struct drawing {
	struct output *output;
	const struct trend *trend;
	const struct run_total *latest;
	size_t runs;
	double *scratch;
	struct map places; /* from a run's ID */
};

static void drawing_free(struct drawing *drawing)
{
	free(drawing->scratch);
	map_free(&drawing->places);
}

static struct figure cost_of(const struct drawing *drawing, double cost)
{
	return as_stored_cost(cost, drawing->latest->unit, drawing->latest->decimals);
}

static double median_cost(const struct drawing *drawing, const struct window_symbol *row,
			  size_t from, size_t to)
{
	for (size_t run = from; run < to; run++)
		drawing->scratch[run - from] = (double)trend_cost(drawing->trend, row, run);
	return quantile_of(drawing->scratch, to - from, 0.5);
}

/* A row shares in what is run-wide, but only the total shows it. */
static char mark_of(const struct flag *flag, const struct window_symbol *row)
{
	if (flag->change.fate != CHANGE_LASTS || !flag->name != !row ||
	    (row && strcmp(flag->name, row->name) != 0))
		return 0;
	return change_size(&flag->change) > 0 ? '+' : '-';
}

static size_t place_of(const struct drawing *drawing, const struct flag *flag)
{
	return map_get(&drawing->places, flag->first_after.id, 0) - 1;
}

static struct bars measure(const struct drawing *drawing, const struct window_symbol *row,
			   size_t most)
{
	struct bars bars = { .count = MIN(drawing->runs, most),
			     .runs = drawing->runs,
			     .low = INFINITY };

	for (size_t bar = 0; bar < bars.count; bar++) {
		bars.heights[bar] = median_cost(drawing, row, bar * bars.runs / bars.count,
						(bar + 1) * bars.runs / bars.count);
		bars.low = fmin(bars.low, bars.heights[bar]);
		bars.high = fmax(bars.high, bars.heights[bar]);
	}

	const double room = fmax(0, MIN_SPAN * bars.high - (bars.high - bars.low)) / 2;

	bars.low -= room;
	bars.high += room;
	vector_for_each(flag, &drawing->trend->flags.items)
		if (mark_of(flag, row) && place_of(drawing, flag) < bars.runs)
			bars.marks[((place_of(drawing, flag) + 1) * bars.count - 1) / bars.runs] =
				mark_of(flag, row);
	return bars;
}

/* The part of a bar that lies in one of `lines`, which count upwards. */
static const char *glyph_of(const struct drawing *drawing, const struct bars *bars, size_t bar,
			    int line, int lines)
{
	static const char *const blocks[LEVELS + 1] = {
		" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"
	};
	static const char *const plain[LEVELS + 1] = {
		" ", "_", "_", ".", "-", "-", "=", "#", "#"
	};
	const double part = bars->high > bars->low
				    ? (bars->heights[bar] - bars->low) / (bars->high - bars->low)
				    : 0;
	const int level = bars->heights[bar]
				  ? 1 + (int)lround(part * (lines * LEVELS - 1)) - line * LEVELS
				  : 0;

	return (drawing->output->unicode ? blocks : plain)[MIN(MAX(level, 0), LEVELS)];
}

static void add_line(const struct drawing *drawing, struct table *table,
		     const struct window_symbol *row)
{
	const struct bars bars = measure(drawing, row, LINE_BARS);
	const size_t ends = MIN(END_RUNS, MAX(drawing->runs / 3, 1));
	const double first = median_cost(drawing, row, 0, ends);
	const double last = median_cost(drawing, row, drawing->runs - ends, drawing->runs);
	SCOPED(buffer_free) struct buffer line = { 0 };
	bool is_open = false, is_flagged = false;

	vector_for_each(flag, &drawing->trend->flags.items) {
		is_flagged |= mark_of(flag, row) != 0;
		is_open |= mark_of(flag, row) && flag_is_open_regression(flag);
	}
	for (size_t bar = 0; bar < bars.count; bar++)
		buffer_printf(&line, "%s", glyph_of(drawing, &bars, bar, 0, 1));
	table_add(table, is_open ? STYLE_HOT : STYLE_PLAIN, "%s",
		  is_open      ? "!"
		  : is_flagged ? "*"
			       : "");
	table_add(table, STYLE_PLAIN, "%s", cost_of(drawing, first).text);
	table_add(table, STYLE_PLAIN, "%s", cost_of(drawing, last).text);
	table_add(table,
		  is_open      ? STYLE_HOT
		  : is_flagged ? STYLE_PLAIN
			       : STYLE_FAINT,
		  "%s",
		  first && last			 ? as_change(last / first - 1).text
		  : !is_flagged || first == last ? ""
		  : last			 ? "new"
						 : "gone");
	table_add(table, is_open ? STYLE_HOT : STYLE_PLAIN, "%s", buffer_text(&line));
	table_add(table, row ? STYLE_PLAIN : STYLE_HEADING, "%s", row ? row->name : "Total");
}

static struct error *print_lines(const struct drawing *drawing)
{
	SCOPED(table_free) struct table table = { 0 };

	table_add_column(&table, "", ALIGN_LEFT);
	table_add_column(&table, "At first", ALIGN_RIGHT);
	table_add_column(&table, "Now", ALIGN_RIGHT);
	table_add_column(&table, "Change", ALIGN_RIGHT);
	table_add_column(&table, "Trend", ALIGN_LEFT);
	table_add_column(&table, drawing->trend->kind == SYMBOL_REGION ? "Region" : "Function",
			 ALIGN_LEFT);
	add_line(drawing, &table, NULL);
	vector_for_each(row, &drawing->trend->window.symbols)
		add_line(drawing, &table, row);
	output_end_line(drawing->output);
	return table_print(&table, drawing->output, 0);
}

static void print_axis(const struct drawing *drawing, const struct bars *bars, size_t width)
{
	struct output *output = drawing->output;
	const struct stored_run *first = drawing->trend->window.runs.items.items,
				*last = first + drawing->runs - 1;
	const struct figure left = as_run_name(first->commit, first->id),
			    right = as_run_name(last->commit, last->id);
	const size_t taken = output_width(left.text) + output_width(right.text);

	output_spaces(output, AXIS_WIDTH + 1);
	for (size_t at = 0; at < bars->count * width; at++) {
		const bool is_marked = at % width == 0 && bars->marks[at / width];

		output_text(output,
			    !is_marked			     ? STYLE_FAINT
			    : bars->marks[at / width] == '+' ? STYLE_HOT
							     : STYLE_PLAIN,
			    is_marked	      ? "^"
			    : output->unicode ? "─"
					      : "-");
	}
	output_end_line(output);
	output_spaces(output, AXIS_WIDTH + 1);
	output_text(output, STYLE_FAINT, left.text);
	output_spaces(output, MAX(bars->count * width, taken + 2) - taken);
	output_text(output, STYLE_FAINT, right.text);
	output_end_line(output);
}

static void print_chart(const struct drawing *drawing, const struct window_symbol *row)
{
	struct output *output = drawing->output;
	const size_t room = MIN(
		MAX(output->columns ?: USUAL_COLUMNS, 2 * AXIS_WIDTH) - AXIS_WIDTH - 2, MAX_BARS);
	const struct bars bars = measure(drawing, row, room);
	const size_t width = MIN(room / MAX(bars.count, 1), WIDEST_BAR);

	output_end_line(output);
	output_paragraph(output, STYLE_HEADING, 2, "%s", row->name);
	for (int line = CHART_LINES; line--;) {
		output_printf(output, STYLE_FAINT, "%*s ", AXIS_WIDTH,
			      !line			? cost_of(drawing, bars.low).text
			      : line == CHART_LINES - 1 ? cost_of(drawing, bars.high).text
							: "");
		for (size_t at = 0; at < bars.count * width; at++)
			output_text(output, bars.marks[at / width] == '+' ? STYLE_HOT : STYLE_PLAIN,
				    glyph_of(drawing, &bars, at / width, line, CHART_LINES));
		output_end_line(output);
	}
	print_axis(drawing, &bars, width);
}

static struct error *print_rows(const struct drawing *drawing)
{
	const struct window *window = &drawing->trend->window;
	SCOPED(table_free) struct table table = { 0 };

	if (window->symbols.count > TABLE_MAX_COLUMNS - 4)
		return error_new("a table has room for %d rows of a trend; use --json",
				 TABLE_MAX_COLUMNS - 4);
	table_add_column(&table, "Run", ALIGN_RIGHT);
	table_add_column(&table, "Date", ALIGN_LEFT);
	table_add_column(&table, "Commit", ALIGN_LEFT);
	table_add_column(&table, "Total", ALIGN_RIGHT);
	vector_for_each(row, &window->symbols)
		table_add_column(&table, row->name, ALIGN_RIGHT);
	for (size_t place = 0; place < drawing->runs; place++) {
		const struct stored_run *run = &window->runs.items.items[place];

		table_add(&table, STYLE_PLAIN, "%" PRId64, run->id);
		table_add(&table, STYLE_PLAIN, "%s", as_date(run->time).text);
		table_add(&table, STYLE_PLAIN, "%s",
			  run->commit ? as_run_name(run->commit, run->id).text : "");
		table_add(&table, STYLE_PLAIN, "%s",
			  cost_of(drawing, (double)window->totals[place].weight).text);
		vector_for_each(row, &window->symbols)
			table_add(&table, STYLE_PLAIN, "%s",
				  cost_of(drawing, (double)trend_cost(drawing->trend, row, place))
					  .text);
	}
	output_end_line(drawing->output);
	return table_print(&table, drawing->output, 2);
}

static void print_heading(const struct drawing *drawing)
{
	const struct window *window = &drawing->trend->window;
	const struct stored_run *runs = window->runs.items.items;
	SCOPED(buffer_free) struct buffer name = { 0 };
	const char *branch = NULL;

	output_text(drawing->output, STYLE_HEADING,
		    series_put_name(&name, &drawing->trend->series));
	output_printf(drawing->output, STYLE_PLAIN, ": %s%s of %s%s, %s to %s",
		      window->runs.has_earlier ? "the last " : "",
		      as_count_of(drawing->runs, "run").text, window->event,
		      drawing->trend->with_callees && drawing->trend->kind == SYMBOL_FUNCTION
			      ? " with callees"
			      : "",
		      as_date(runs->time).text, as_date(runs[drawing->runs - 1].time).text);
	output_end_line(drawing->output);
	vector_for_each(run, &window->runs.items) {
		if (branch && run->branch && run->branch != branch) {
			output_paragraph(
				drawing->output, STYLE_WARNING, 2,
				"These are of several branches, such as %s and %s; --branch chooses one.",
				branch, run->branch);
			break;
		}
		branch = branch ?: run->branch;
	}
}

struct error *trend_print(struct output *output, const struct trend *trend, bool in_rows)
{
	const size_t runs = trend->window.runs.items.count;
	SCOPED(drawing_free)
	struct drawing drawing = { .output = output,
				   .trend = trend,
				   .latest = &trend->window.totals[runs - 1],
				   .runs = runs };

	TRY_ALLOC(drawing.scratch = calloc(runs, sizeof(double)));
	for (size_t run = 0; run < runs; run++)
		TRY_ALLOC(map_put(&drawing.places, trend->window.runs.items.items[run].id, 0,
				  run + 1));
	print_heading(&drawing);
	TRY(in_rows ? print_rows(&drawing) : print_lines(&drawing));
	vector_for_each(row, &trend->window.symbols)
		if (!in_rows && !trend->is_overview)
			print_chart(&drawing, row);
	vector_for_each(flag, &trend->flags.items) {
		output_end_line(output);
		flag_print(output, &trend->flags, flag);
	}
	return NULL;
}
