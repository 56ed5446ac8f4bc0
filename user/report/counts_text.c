// SPDX-License-Identifier: GPL-2.0-only
/* Counts for people: a row for each event, and below them what they should know. */
#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "report/counts_view.h"
#include "report/figures.h"
#include "report/table.h"

#define INDENT 2
#define VALUE_WIDTH 18 /* so that the tables of intervals line up */

const struct count_column *counts_next_column(const struct counts *counts,
					      const struct count_column *column)
{
	if (column == &counts->total)
		return NULL;

	size_t next = column ? column - counts->places.items + 1 : 0;

	return next < counts->places.count ? &counts->places.items[next] : &counts->total;
}

const char *counts_put_place(struct buffer *to, const struct counts *counts,
			     const struct count_column *column)
{
	const struct count_place *place = &column->place;

	if (column == &counts->total)
		return buffer_text(to);
	if (place->cpu != COUNT_NO_CPU)
		buffer_printf(to, "CPU%d", place->cpu);
	else if (place->tid)
		buffer_printf(to, "%s-%u", *place->name ? place->name : "[unknown]", place->tid);
	else
		buffer_printf(to, "[other threads]");
	return buffer_text(to);
}

const char *counts_display_unit(const struct counts *counts, size_t row, long double *value)
{
	const struct event *event = count_row_event(counts->plan, &counts->plan->rows.items[row]);

	if (!event_is_cpu_clock(event))
		return event->scale_unit ?: "";
	*value /= NS_PER_MS;
	return "ms";
}

/* With separators, and `decimals` places. */
static const char *put_number(struct buffer *to, long double value, int decimals)
{
	long double one = powl(10, decimals), rounded = roundl(fabsl(value) * one);

	if (rounded >= (long double)UINT64_MAX) {
		buffer_printf(to, "%Lg", value);
		return buffer_text(to);
	}
	buffer_printf(to, "%s", value < 0 && rounded > 0 ? "-" : "");
	text_put_count(to, (uint64_t)rounded / (uint64_t)one);
	if (decimals)
		buffer_printf(to, ".%0*d", decimals, (int)((uint64_t)rounded % (uint64_t)one));
	return buffer_text(to);
}

static void add_value(struct table *table, const struct counts_view *view,
		      const struct count_value *value, size_t row)
{
	SCOPED(buffer_free) struct buffer text = { 0 };
	long double mean = value->value.mean;
	const char *unit = counts_display_unit(view->counts, row, &mean);
	bool is_fraction = fabsl(mean) < 100 && mean != roundl(mean);
	int width = view->interval_end_ns ? VALUE_WIDTH : 0;

	if (value->status == COUNT_COUNTED) {
		buffer_printf(&text, "%s", value->scaled ? "~" : "");
		table_add(table, STYLE_HEADING, "%*s", width,
			  put_number(&text, mean, *unit || is_fraction ? 2 : 0));
	} else {
		table_add(table, STYLE_WARNING, "%*s", width,
			  value->status == COUNT_NOT_COUNTED ? "not counted" : "not supported");
	}
	table_add(table, STYLE_PLAIN, "%s", value->status == COUNT_COUNTED ? unit : "");
}

static void add_name(struct table *table, const struct counts *counts, size_t index)
{
	const struct count_row *row = &counts->plan->rows.items[index];
	const char *name = counts->facts[index].name;
	int indent = INDENT * ((row->kind != COUNT_ROW_WHOLE) +
			       (row->kind == COUNT_ROW_TERM &&
				row->core != counts->plan->rows.items[row->whole].core));

	if (row->kind != COUNT_ROW_TERM)
		table_add(table, STYLE_PLAIN, "%*s%s", indent, "", name);
	else if (abs(row->factor) == 1)
		table_add(table, STYLE_FAINT, "%*s%c %s", indent, "", row->factor < 0 ? '-' : '+',
			  name);
	else
		table_add(table, STYLE_FAINT, "%*s%c %d x %s", indent, "",
			  row->factor < 0 ? '-' : '+', abs(row->factor), name);
}

static void add_metric(struct table *table, struct count_metric metric)
{
	const char *prefix = " kMGTP";

	if (!metric.key) {
		table_add(table, STYLE_PLAIN, "%s", "");
		table_add(table, STYLE_PLAIN, "%s", "");
		return;
	}
	for (; metric.is_rate && !*metric.unit && fabs(metric.value) >= 1000 && prefix[1]; prefix++)
		metric.value /= 1000;
	table_add(table, STYLE_SOURCE, "%s%.*f", metric.scaled ? "~" : "",
		  fabs(metric.value) < 10 ? 3 : 2, metric.value);
	table_add(table, STYLE_SOURCE, "%.*s%s%s", *prefix != ' ', prefix, metric.unit,
		  metric.is_rate ? "/s" : "");
}

static void add_remarks(struct table *table, const struct counts *counts,
			const struct count_value *value)
{
	SCOPED(buffer_free) struct buffer text = { 0 };
	double error = series_error_percent(&value->value);

	if (isnan(error))
		table_add(table, STYLE_PLAIN, "%s", "");
	else
		table_add(table, STYLE_PLAIN, "+- %.2f%%", error);
	if (value->status == COUNT_COUNTED && value->share.mean < 1)
		buffer_printf(&text, "%s %.1f%% of the time",
			      value->scaled ? "scaled from" : "counted",
			      floor(1000 * (double)value->share.mean) / 10);
	if (value->status == COUNT_COUNTED && value->value.runs < counts->elapsed_ns.runs)
		buffer_printf(&text, "%sin %u of %u runs", text.size ? ", " : "", value->value.runs,
			      counts->elapsed_ns.runs);
	table_add(table, STYLE_WARNING, "%s", buffer_text(&text));
}

static bool is_shown(const struct counts_view *view, const struct count_column *column,
		     size_t index)
{
	const struct counts *counts = view->counts;
	const struct count_row *row = &counts->plan->rows.items[index];
	enum count_status status = column->values[index].status;

	if (status == COUNT_ABSENT || row->kind == COUNT_ROW_BOX)
		return false;
	if (column == &counts->total && !view->follows_another)
		return true;
	return status != COUNT_NOT_SUPPORTED && row->kind != COUNT_ROW_TERM;
}

static struct error *print_column(const struct counts_view *view, const struct count_column *column,
				  struct output *output)
{
	static const enum alignment alignments[] = { ALIGN_RIGHT, ALIGN_LEFT, ALIGN_LEFT,
						     ALIGN_RIGHT, ALIGN_LEFT, ALIGN_RIGHT,
						     ALIGN_LEFT };
	const struct counts *counts = view->counts;
	SCOPED(table_free) struct table table = { 0 };
	SCOPED(buffer_free) struct buffer place = { 0 };

	counts_put_place(&place, counts, column);
	if (counts->places.count && !view->interval_end_ns)
		output_paragraph(output, STYLE_HEADING, 0, "%s",
				 place.size ? buffer_text(&place) : "In all");
	if (view->interval_end_ns)
		table_add_column(&table, NULL, ALIGN_RIGHT);
	for (size_t i = 0; i < ARRAY_SIZE(alignments); i++)
		table_add_column(&table, NULL, alignments[i]);
	for (size_t row = 0; row < counts->plan->rows.count; row++) {
		if (!is_shown(view, column, row))
			continue;
		if (view->interval_end_ns)
			table_add(&table, STYLE_PLAIN, "%9.3f s%*s",
				  (double)view->interval_end_ns / NS_PER_S,
				  counts->places.count ? 9 : 0, buffer_text(&place));
		add_value(&table, view, &column->values[row], row);
		add_name(&table, counts, row);
		add_metric(&table, count_metric_of(counts, column, row));
		add_remarks(&table, counts, &column->values[row]);
	}
	TRY(table_print(&table, output, INDENT));
	if (!view->interval_end_ns)
		output_end_line(output);
	return NULL;
}

static void print_title(const struct counts_view *view, struct output *output)
{
	const struct counts *counts = view->counts;

	output_end_line(output);
	output_printf(output, STYLE_HEADING, "Counts for %s", view->subject);
	if (counts->elapsed_ns.runs > 1)
		output_printf(output, STYLE_HEADING, ", the mean of %u runs",
			      counts->elapsed_ns.runs);
	if (counts->backend)
		output_printf(output, STYLE_PLAIN, " (source module, backend %s)", counts->backend);
	else
		output_printf(output, STYLE_PLAIN, " (source perf)");
	output_end_line(output);
	output_end_line(output);
}

static void print_time(const struct series *time_ns, const char *what, struct output *output)
{
	if (!time_ns->runs)
		return;
	output_spaces(output, INDENT);
	output_printf(output, STYLE_PLAIN, "%12.6Lf s %s", time_ns->mean / NS_PER_S, what);
	if (time_ns->runs > 1 && time_ns->mean > 0) {
		output_spaces(output, strlen("elapsed  ") - strlen(what));
		output_printf(output, STYLE_PLAIN, "+- %.2f%%  (%.6Lf to %.6Lf)",
			      series_error_percent(time_ns), time_ns->least / NS_PER_S,
			      time_ns->most / NS_PER_S);
	}
	output_end_line(output);
}

/* One line for each reason, with every row that it holds for. */
static void print_refusals(const struct counts *counts, struct output *output)
{
	const struct count_plan *plan = counts->plan;

	for (size_t first = 0; first < plan->rows.count; first++) {
		SCOPED(buffer_free) struct buffer names = { 0 };
		const char *reason = counts->facts[first].refusal;

		for (size_t i = 0; reason && i < plan->rows.count; i++) {
			if (counts->facts[i].refusal != reason ||
			    plan->rows.items[i].kind != COUNT_ROW_WHOLE)
				continue;
			if (i != first && !names.size)
				break;
			buffer_printf(&names, "%s%s", names.size ? ", " : "",
				      counts->facts[i].name);
		}
		if (names.size)
			output_paragraph(output, STYLE_WARNING, 0, "Not supported: %s: %s",
					 buffer_text(&names), reason);
	}
}

static void print_explanations(const struct counts *counts, struct output *output)
{
	bool scaled = false, not_counted = false, user_only = false;

	for (size_t i = 0; i < counts->plan->rows.count; i++) {
		scaled |= counts->total.values[i].scaled;
		user_only |= counts->facts[i].user_only;
		not_counted |= counts->total.values[i].status == COUNT_NOT_COUNTED &&
			       !counts->plan->rows.items[i].core;
	}
	print_refusals(counts, output);
	if (scaled)
		output_paragraph(
			output, STYLE_WARNING, 0,
			"~ is an estimate, as events took turns on the counters; for exact "
			"counts, give fewer events");
	if (not_counted)
		output_paragraph(
			output, STYLE_WARNING, 0,
			"Not counted means that the event never had its turn on a counter; "
			"count for longer, or give fewer events");
	if (user_only)
		output_paragraph(output, STYLE_WARNING, 0,
				 ":u leaves out the kernel; to count that too, run as root or set "
				 "sysctl kernel.perf_event_paranoid=1");
	vector_for_each(note, &counts->notes)
		output_paragraph(output, STYLE_WARNING, 0, "Note: %s", *note);
}

struct error *counts_print_text(const struct counts_view *view, struct output *output)
{
	const struct counts *counts = view->counts;

	if (!view->follows_another)
		print_title(view, output);
	if (view->interval_end_ns && !view->follows_another)
		print_explanations(counts, output);
	counts_for_each_column(column, counts) TRY(print_column(view, column, output));
	if (view->interval_end_ns)
		return NULL;
	print_time(&counts->elapsed_ns, "elapsed", output);
	print_time(&counts->user_ns, "user", output);
	print_time(&counts->system_ns, "system", output);
	output_end_line(output);
	print_explanations(counts, output);
	return NULL;
}
