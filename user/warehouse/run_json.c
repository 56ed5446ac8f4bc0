// SPDX-License-Identifier: GPL-2.0-only
/* docs/warehouse.md describes these objects. */
#include "warehouse/run_json.h"

#include "warehouse/sheet.h"

json_t *json_of_time(int64_t seconds)
{
	return seconds ? json_string(as_iso_time(seconds).text) : json_null();
}

static json_t *json_unless_zero(uint64_t figure)
{
	return figure ? json_figure(figure) : json_null();
}

static json_t *names_of(const struct series *series)
{
	return JSON_MEMBERS({ "project", json_text(series->project) },
			    { "workload", json_text(series->workload) },
			    { "hardware", json_text(series->hardware) });
}

static json_t *json_of_series(const struct series *series)
{
	return json_with_members(JSON_MEMBERS({ "id", json_integer(series->id) }),
				 names_of(series));
}

static json_t *json_of_totals(const struct stored_run *run)
{
	json_t *totals = json_array();

	vector_for_each(total, &run->totals)
		totals = json_with_item(
			totals, JSON_MEMBERS({ "event", json_text(total->event) },
					     { "unit", json_text(total->unit) },
					     { "samples", json_figure(total->samples) },
					     { "weight", json_figure(total->weight) },
					     { "decimals", json_integer(total->decimals) },
					     { "is_exact", json_boolean(total->is_exact) },
					     { "is_summed", json_boolean(total->is_summed) }));
	return totals;
}

json_t *json_of_stored_run(const struct stored_run *run)
{
	json_t *tags = json_object();

	vector_for_each(tag, &run->tags)
		tags = json_with_member(tags, tag->key, json_text(tag->value));
	return json_with_members(
		json_with_members(JSON_MEMBERS({ "id", json_integer(run->id) }),
				  names_of(&run->series)),
		JSON_MEMBERS(
			{ "series", json_integer(run->series.id) },
			{ "time", json_of_time(run->time) }, { "commit", json_text(run->commit) },
			{ "branch", json_text(run->branch) }, { "author", json_text(run->author) },
			{ "commit_time", json_of_time(run->commit_time) },
			{ "compiler", json_text(run->compiler) },
			{ "compiler_flags", json_text(run->compiler_flags) },
			{ "host", json_text(run->host) },
			{ "cpu_model", json_text(run->cpu_model) }, { "tags", tags },
			{ "name", json_text(run->name) }, { "command", json_text(run->command) },
			{ "recorded_time", json_of_time(run->recorded_time) },
			{ "added_time", json_of_time(run->added_time) },
			{ "duration_ns", json_unless_zero(run->duration_ns) },
			{ "ranks", json_unless_zero(run->ranks) },
			{ "is_whole", json_boolean(run->is_whole) },
			{ "is_pinned", json_boolean(run->is_pinned) },
			{ "raw", json_text(run->raw) },
			{ "raw_size", json_unless_zero(run->raw_size) },
			{ "totals", json_of_totals(run) }));
}

json_t *json_of_run_list(const struct run_list *list)
{
	json_t *runs = json_array();

	vector_for_each(run, &list->items)
		runs = json_with_item(runs, json_of_stored_run(run));
	return JSON_MEMBERS({ "runs", runs }, { "has_earlier", json_boolean(list->has_earlier) });
}

struct error *warehouse_describe_workloads(struct warehouse *warehouse,
					   const struct run_filter *filter, json_t **json)
{
	SCOPED(series_list_free) struct series_list list = { 0 };

	TRY(warehouse_survey_series(warehouse, filter, &list));

	json_t *all = json_array();

	vector_for_each(series, &list.items)
		all = json_with_item(
			all,
			json_with_members(
				json_of_series(series),
				JSON_MEMBERS({ "runs", json_figure(series->run_count) },
					     { "first_time", json_of_time(series->first_time) },
					     { "last_time", json_of_time(series->last_time) })));
	TRY_ALLOC(*json = JSON_MEMBERS({ "workloads", all }));
	return NULL;
}

json_t *json_of_add_result(const struct add_result *result)
{
	json_t *warnings = json_array();

	vector_for_each(warning, &result->warnings)
		warnings = json_with_item(warnings, json_text(*warning));
	return JSON_MEMBERS({ "id", json_integer(result->id) },
			    { "is_new", json_boolean(result->is_new) }, { "warnings", warnings });
}

static json_t *json_of_row(const struct run_sheet *sheet, const struct summary_row *row)
{
	const struct amount self = { .samples = row->cost.self_samples, .weight = row->cost.self };
	json_t *object = JSON_MEMBERS({ "name", json_text(row->name) });

	if (row->kind == SYMBOL_FUNCTION)
		object = json_with_member(object, "image", json_text(row->image));
	object = json_with_self(object, &self, sheet->total.weight);
	object = json_with_member(object, "total_samples", json_figure(row->cost.total_samples));
	return json_with_total(object, row->cost.total, sheet->total.weight);
}

struct error *warehouse_describe_run(struct warehouse *warehouse, const struct stored_run *run,
				     const char *event, size_t limit, json_t **json)
{
	SCOPED(run_sheet_free) struct run_sheet sheet = { 0 };

	TRY(warehouse_read_sheet(warehouse, run, event, &sheet));

	json_t *functions = json_array(), *regions = json_array();

	limit = limit ?: SIZE_MAX;
	for (size_t i = 0; i < MIN(sheet.functions.count, limit); i++)
		functions =
			json_with_item(functions, json_of_row(&sheet, &sheet.functions.items[i]));
	for (size_t i = 0; i < MIN(sheet.regions.count, limit); i++) {
		const struct sheet_region *region = &sheet.regions.items[i];

		regions = json_with_item(
			regions,
			json_with_members(
				json_of_row(&sheet, &region->row),
				JSON_MEMBERS({ "visits", json_figure(region->visits) },
					     { "time_ns", json_figure(region->time_ns) })));
	}
	TRY_ALLOC(*json = json_with_members(
			  json_of_stored_run(run),
			  JSON_MEMBERS({ "event", json_text(sheet.total.event) },
				       { "function_count", json_figure(sheet.functions.count) },
				       { "functions", functions },
				       { "region_count", json_figure(sheet.regions.count) },
				       { "regions", regions })));
	return NULL;
}
