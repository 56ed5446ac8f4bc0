// SPDX-License-Identifier: GPL-2.0-only
/* The table by data address, cache line or page. */
#include <inttypes.h>

#include "profile/data.h"
#include "report/figures.h"
#include "report/task_view.h"
#include "report/views.h"

#define MAX_FUNCTIONS_SHOWN 3

static struct error *build(const struct section *section, struct data_view *view)
{
	return data_view_build(section->profile, &section->selection, section->options->inlined,
			       view);
}

static const struct profile_process *owner_of(const struct profile *profile,
					      const struct data_row *row)
{
	return row->process ? &profile->processes.items[row->process] : NULL;
}

static void add_functions(struct table *table, const struct profile *profile,
			  const struct data_view *view, const struct data_row *row)
{
	SCOPED(buffer_free) struct buffer text = { 0 };
	size_t shown = MIN(row->touch_count, (size_t)MAX_FUNCTIONS_SHOWN);

	for (size_t i = 0; i < shown; i++) {
		const struct data_touch *touch = &view->touches.items[row->first_touch + i];

		buffer_printf(&text, "%s%s", i ? ", " : "",
			      touch->function ? profile->functions.items[touch->function].label
					      : "[unknown]");
		if (row->touch_count > 1)
			buffer_printf(&text, " %s",
				      as_percent(touch->amount.weight, row->amount.weight).text);
	}
	if (shown < row->touch_count)
		buffer_printf(&text, ", and %zu more", row->touch_count - shown);
	table_add(table, STYLE_PLAIN, "%s", buffer_text(&text));
}

static void add_row(struct table *table, const struct section *section,
		    const struct data_view *view, const struct data_row *row)
{
	const struct profile_process *owner = owner_of(section->profile, row);

	table_add_percent(table, row->amount.weight, section->total.weight);
	table_add(table, STYLE_PLAIN, "%s", as_count(row->amount.samples).text);
	table_add(table, STYLE_PLAIN, "%s", as_count(row->thread_count).text);
	table_add(table, STYLE_SOURCE, "0x%" PRIx64, row->address);
	if (owner)
		task_view_add_name(table, section->profile, "", owner->name, owner->pid,
				   owner->run);
	else
		table_add(table, STYLE_PLAIN, "[kernel]");
	add_functions(table, section->profile, view, row);
}

struct error *data_print(struct output *output, const struct section *section)
{
	SCOPED(data_view_free) struct data_view view = { 0 };
	SCOPED(table_free) struct table table = { 0 };
	SCOPED(buffer_free) struct buffer heading = { 0 };
	uint64_t size = section->profile->datum_size, hidden = 0, hidden_weight = 0;
	size_t most = section->options->row_limit ?: SIZE_MAX, place = 0;

	TRY(build(section, &view));
	buffer_printf(&heading, size > 1 ? "Data (%s)" : "Address", as_exact_size(size).text);
	table_add_column(&table, "Share", ALIGN_RIGHT);
	table_add_column(&table, "Samples", ALIGN_RIGHT);
	table_add_column(&table, "Threads", ALIGN_RIGHT);
	table_add_column(&table, buffer_text(&heading), ALIGN_RIGHT);
	table_add_column(&table, "Process", ALIGN_LEFT);
	table_add_column(&table, "Touched by", ALIGN_LEFT);
	interned_for_each(row, &view.rows) {
		if (place++ < most && section_shows(section, row->amount.weight)) {
			add_row(&table, section, &view, row);
		} else {
			hidden++;
			hidden_weight += row->amount.weight;
		}
	}
	TRY(table_print(&table, output, 0));
	if (hidden)
		output_paragraph(
			output, STYLE_FAINT, 0,
			"%*s  in %s; a larger --data SIZE makes fewer, and --percent-limit 0 shows all",
			PERCENT_WIDTH, as_percent(hidden_weight, section->total.weight).text,
			as_count_of(hidden, "more row").text);
	if (view.unaddressed.samples)
		output_paragraph(
			output, STYLE_PLAIN, 0, "%*s  in %s without an address%s", PERCENT_WIDTH,
			as_percent(view.unaddressed.weight, section->total.weight).text,
			as_count_of(view.unaddressed.samples, "sample").text,
			view.rows.count
				? ""
				: "; page-faults has them, as do precise (:p) events of loads and stores");
	return NULL;
}

static json_t *touch_json(const struct profile *profile, const struct data_touch *touch,
			  uint64_t whole)
{
	static const struct profile_function none;
	const struct profile_function *function =
		touch->function ? &profile->functions.items[touch->function] : &none;
	json_t *object = JSON_MEMBERS(
		{ "function", json_text(function->name) },
		{ "symbol", json_text(function->symbol) },
		{ "inlined", json_boolean(function->inlined) },
		{ "image", json_text(function->image ? profile->images.items[function->image].name
						     : NULL) });

	return json_with_self(object, &touch->amount, whole);
}

static json_t *row_json(const struct section *section, const struct data_row *row)
{
	const struct profile_process *owner = owner_of(section->profile, row);
	json_t *object = JSON_MEMBERS({ "address", json_address(row->address) },
				      { "command", json_text(owner ? owner->name : NULL) },
				      { "run", json_figure(row->run) },
				      { "pid", json_figure(owner ? owner->pid : HPROF_UNKNOWN) },
				      { "thread_count", json_figure(row->thread_count) });

	return json_with_self(object, &row->amount, section->total.weight);
}

/* In CSV, each function has a row. */
static void put_row(struct rows *rows, const struct section *section, const struct data_view *view,
		    const struct data_row *row)
{
	json_t *functions = rows->json ? json_array() : NULL;

	for (size_t i = 0; i < row->touch_count; i++) {
		json_t *touch =
			touch_json(section->profile, &view->touches.items[row->first_touch + i],
				   row->amount.weight);

		if (rows->json)
			functions = json_with_item(functions, touch);
		else
			rows_put(rows, json_with_member(row_json(section, row), "by", touch));
	}
	if (rows->json)
		rows_put(rows, json_with_member(row_json(section, row), "functions", functions));
}

struct error *data_put(struct rows *rows, const struct section *section)
{
	SCOPED(data_view_free) struct data_view view = { 0 };

	TRY(build(section, &view));
	if (rows->json) {
		json_put(rows->json, "data_size", json_figure(section->profile->datum_size));
		json_put(rows->json, "without_address",
			 json_with_self(json_object(), &view.unaddressed, section->total.weight));
	}
	rows_begin(rows, "data");
	interned_for_each(row, &view.rows)
		if (section_shows(section, row->amount.weight) && !output_failed(rows->output))
			put_row(rows, section, &view, row);
	rows_end(rows);
	return NULL;
}
