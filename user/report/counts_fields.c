// SPDX-License-Identifier: GPL-2.0-only
/* Counts in the fields of `perf stat -x`, so that scripts written for that go on working. */
#include <math.h>
#include <stdarg.h>

#include "base/clock.h"
#include "base/text.h"
#include "report/counts_view.h"

struct line {
	FILE *stream;
	const char *separator;
	bool begun;
};

static void put_field(struct line *line, const char *text)
{
	fputs(line->begun ? line->separator : "", line->stream);
	line->begun = true;
	if (!strstr(text, line->separator) && !strchr(text, '"')) {
		fputs(text, line->stream);
		return;
	}
	fputc('"', line->stream);
	for (; *text; text++)
		fprintf(line->stream, *text == '"' ? "\"%c" : "%c", *text);
	fputc('"', line->stream);
}

/* A spreadsheet would run a name that begins like a formula. */
static void put_text(struct line *line, const char *text)
{
	SCOPED(buffer_free) struct buffer safe = { 0 };

	buffer_printf(&safe, "%s", *text && strchr("=+-@", *text) ? "'" : "");
	put_field(line, text_put_printable(&safe, text));
}

PRINTF_LIKE(3, 4) static void put_figure(struct line *line, bool known, const char *format, ...)
{
	va_list arguments;
	char text[64];

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	put_field(line, known ? text : "");
}

static void put_value(struct line *line, const struct counts *counts,
		      const struct count_value *value, size_t row)
{
	long double mean = value->value.mean;
	const char *unit = counts_display_unit(counts, row, &mean);

	if (value->status == COUNT_COUNTED)
		put_figure(line, true, "%.*Lf", *unit ? 6 : mean == roundl(mean) ? 0 : 2, mean);
	else
		put_field(line,
			  value->status == COUNT_NOT_COUNTED ? "<not counted>" : "<not supported>");
	put_text(line, strcmp(unit, "ms") ? unit : "msec");
}

static void put_row(const struct counts_view *view, const struct count_column *column, size_t row,
		    FILE *stream)
{
	const struct counts *counts = view->counts;
	const struct count_value *value = &column->values[row];
	struct count_metric metric = count_metric_of(counts, column, row);
	struct line line = { .stream = stream, .separator = view->separator };
	SCOPED(buffer_free) struct buffer place = { 0 }, unit = { 0 };
	double error = series_error_percent(&value->value);
	bool counted = value->status == COUNT_COUNTED;

	if (view->interval_end_ns)
		put_figure(&line, true, "%.9f", (double)view->interval_end_ns / NS_PER_S);
	if (column != &counts->total)
		put_text(&line, counts_put_place(&place, counts, column));
	put_value(&line, counts, value, row);
	put_text(&line, counts->facts[row].name);
	if (counts->elapsed_ns.runs > 1)
		put_figure(&line, !isnan(error), "%.2f%%", error);
	put_figure(&line, value->running_ns.mean > 0, "%.0Lf", value->running_ns.mean);
	put_figure(&line, counted, "%.2f", floor(10000 * (double)value->share.mean) / 100);
	put_figure(&line, metric.key, "%.3f", metric.value);
	buffer_printf(&unit, "%s%s", metric.unit ?: "", metric.is_rate ? "/s" : "");
	put_text(&line, buffer_text(&unit));
	fputc('\n', stream);
}

struct error *counts_print_fields(const struct counts_view *view, struct output *output)
{
	const struct counts *counts = view->counts;

	counts_for_each_column(column, counts)
	{
		if (counts->places.count && column == &counts->total)
			break;
		for (size_t row = 0; row < counts->plan->rows.count; row++)
			if (counts->plan->rows.items[row].kind <= COUNT_ROW_CORE_TYPE &&
			    column->values[row].status != COUNT_ABSENT)
				put_row(view, column, row, output->stream);
	}
	return NULL;
}
