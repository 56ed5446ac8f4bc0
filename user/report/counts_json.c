// SPDX-License-Identifier: GPL-2.0-only
/* Counts as JSON: one document, or for intervals one on each line. */
#include <math.h>

#include "report/counts_view.h"
#include "report/json.h"

#define DIGITS 15
#define INDENT 2

static const char *const statuses[] = {
	[COUNT_NOT_SUPPORTED] = "not supported",
	[COUNT_NOT_COUNTED] = "not counted",
	[COUNT_COUNTED] = "counted",
};

static json_t *json_number(long double number)
{
	if (!isfinite(number))
		return json_null();
	if (number == roundl(number) && fabsl(number) < (long double)INT64_MAX)
		return json_integer((json_int_t)number);
	return json_real((double)number);
}

static json_t *json_mean(const struct series *series)
{
	return series->runs ? json_number(series->mean) : json_null();
}

static json_t *json_spread(const struct series *series)
{
	if (series->runs < 2)
		return json_null();
	return JSON_MEMBERS({ "runs", json_integer(series->runs) },
			    { "min", json_number(series->least) },
			    { "max", json_number(series->most) },
			    { "stddev", json_number(series_deviation(series)) },
			    { "error_percent", json_number(series_error_percent(series)) });
}

static json_t *json_metric(struct count_metric metric)
{
	if (!metric.key)
		return json_null();
	return JSON_MEMBERS({ "name", json_text(metric.key) },
			    { "value", json_number(metric.value) },
			    { "scaled", json_boolean(metric.scaled) });
}

static json_t *json_row(const struct counts *counts, const struct count_column *column,
			size_t index)
{
	const struct count_row *row = &counts->plan->rows.items[index];
	const struct event *event = count_row_event(counts->plan, row);
	const struct count_row_facts *facts = &counts->facts[index];
	const struct count_value *value = &column->values[index];
	json_t *object = JSON_MEMBERS(
		{ "name", json_text(facts->name) },
		{ "status", json_text(statuses[value->status]) },
		{ "value", json_mean(&value->value) },
		{ "unit", json_text(event->scale_unit ?: event_unit(event)) },
		{ "raw", json_mean(&value->raw) }, { "scaled", json_boolean(value->scaled) },
		{ "counted_share", json_mean(&value->share) },
		{ "spread", json_spread(&value->value) },
		{ "metric", json_metric(count_metric_of(counts, column, index)) },
		{ "source", json_text(facts->source) }, { "reason", json_text(facts->refusal) });

	if (row->kind == COUNT_ROW_TERM)
		object = json_with_member(object, "factor", json_integer(row->factor));
	return object;
}

/* The rows from `*next` on that are of at least this kind, each with its parts. */
static json_t *json_rows(const struct counts *counts, const struct count_column *column,
			 size_t *next, enum count_row_kind least)
{
	const struct count_plan *plan = counts->plan;
	json_t *rows = json_array();

	while (*next < plan->rows.count && plan->rows.items[*next].kind >= least) {
		size_t index = (*next)++;
		enum count_row_kind kind = plan->rows.items[index].kind;
		json_t *row = json_row(counts, column, index);

		if (kind <= COUNT_ROW_CORE_TYPE)
			row = json_with_member(row, "parts",
					       json_rows(counts, column, next, kind + 1));
		if (column->values[index].status == COUNT_ABSENT)
			json_decref(row);
		else
			rows = json_with_item(rows, row);
	}
	return rows;
}

static json_t *json_events(const struct counts *counts, const struct count_column *column)
{
	size_t next = 0;

	return json_rows(counts, column, &next, COUNT_ROW_WHOLE);
}

static json_t *json_place(const struct counts *counts, const struct count_column *column)
{
	const struct count_place *place = &column->place;
	json_t *events = json_events(counts, column);

	if (place->cpu != COUNT_NO_CPU)
		return JSON_MEMBERS({ "cpu", json_integer(place->cpu) }, { "events", events });
	return JSON_MEMBERS({ "pid", json_figure(place->pid ?: HPROF_UNKNOWN) },
			    { "tid", json_figure(place->tid ?: HPROF_UNKNOWN) },
			    { "name", json_text(*place->name ? place->name : NULL) },
			    { "events", events });
}

static json_t *json_with_places(json_t *object, const struct counts *counts)
{
	if (!counts->places.count)
		return object;

	json_t *places = json_array();

	vector_for_each(column, &counts->places)
		places = json_with_item(places, json_place(counts, column));
	return json_with_member(
		object, counts->places.items->place.cpu == COUNT_NO_CPU ? "threads" : "cpus",
		places);
}

struct error *counts_print_json(const struct counts_view *view, struct output *output)
{
	const struct counts *counts = view->counts;
	json_t *command = view->command ? json_array() : json_null(), *notes = json_array();

	for (char **word = view->command; word && *word; word++)
		command = json_with_item(command, json_text(*word));
	vector_for_each(note, &counts->notes)
		notes = json_with_item(notes, json_text(*note));

	json_t *document = JSON_MEMBERS(
		{ "subject", json_text(view->subject) }, { "command", command },
		{ "exit_status", view->status < 0 ? json_null() : json_integer(view->status) },
		{ "backend", json_text(counts->backend ?: "perf") },
		{ "runs", json_integer(counts->elapsed_ns.runs) },
		{ "interval_end_ns", json_figure(view->interval_end_ns ?: HPROF_UNKNOWN) },
		{ "elapsed_ns", json_mean(&counts->elapsed_ns) },
		{ "elapsed_spread", json_spread(&counts->elapsed_ns) },
		{ "user_ns", json_mean(&counts->user_ns) },
		{ "system_ns", json_mean(&counts->system_ns) }, { "notes", notes },
		{ "events", json_events(counts, &counts->total) });

	TRY_ALLOC(document = json_with_places(document, counts));

	int failed = json_dumpf(document, output->stream,
				JSON_REAL_PRECISION(DIGITS) |
					JSON_INDENT(view->interval_end_ns ? 0 : INDENT));

	json_decref(document);
	output_end_line(output);
	TRY_ALLOC(!failed || output_failed(output));
	return NULL;
}
