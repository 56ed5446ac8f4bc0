// SPDX-License-Identifier: GPL-2.0-only
/* Times are in UTC, as the people who share a warehouse are in many zones. */
#include "warehouse/run_view.h"

#include <inttypes.h>

#include "report/table.h"

#define SHOWN_HASH_LENGTH 10
#define HASH_LENGTH 40

struct figure as_commit(const char *commit)
{
	const size_t length = strlen(commit);
	struct figure figure;
	size_t shown = MIN(length, sizeof(figure.text) - 1);

	if (length >= HASH_LENGTH && strspn(commit, "0123456789abcdef") == length)
		shown = SHOWN_HASH_LENGTH;
	while ((commit[shown] & 0xc0) == 0x80)
		shown--;
	snprintf(figure.text, sizeof(figure.text), "%.*s", (int)shown, commit);
	return figure;
}

static struct time_text as_minute(int64_t seconds)
{
	struct time_text time = as_iso_time(seconds);

	time.text[strlen("2026-03-01")] = ' ';
	time.text[strlen("2026-03-01 11:00")] = '\0';
	return time;
}

static struct figure as_cost(uint64_t weight, const struct run_total *total)
{
	return as_amount(weight, &(struct profile_event){ .name = total->event,
							  .unit = total->unit,
							  .decimals = total->decimals });
}

static const struct {
	const char *heading;
	size_t offset;
	const char *usual; /* which goes without saying */
} run_columns[] = {
	{ "Project", offsetof(struct stored_run, series.project), DEFAULT_PROJECT },
	{ "Workload", offsetof(struct stored_run, series.workload), "" },
	{ "Branch", offsetof(struct stored_run, branch), "" },
	{ "Host", offsetof(struct stored_run, host), "" },
	{ "Hardware", offsetof(struct stored_run, series.hardware), UNKNOWN_HARDWARE },
};

static const char *text_in(const struct stored_run *run, size_t column)
{
	return *(const char *const *)((const char *)run + run_columns[column].offset) ?: "";
}

static void print_common(struct output *output, const struct run_list *list, bool *varies)
{
	SCOPED(buffer_free) struct buffer common = { 0 };

	for (size_t column = 0; column < ARRAY_SIZE(run_columns); column++) {
		const char *first = text_in(list->items.items, column);

		vector_for_each(run, &list->items)
			varies[column] |= strcmp(text_in(run, column), first) != 0;
		if (!varies[column] && strcmp(first, run_columns[column].usual) != 0)
			buffer_printf(&common, "%s%s: %s", common.size ? "   " : "",
				      run_columns[column].heading, first);
	}
	if (!common.size)
		return;
	output_text(output, STYLE_HEADING, buffer_text(&common));
	output_end_line(output);
	output_end_line(output);
}

static void add_run(struct table *table, const struct stored_run *run, const bool *varies)
{
	const struct run_total *total = stored_run_total(run, NULL);

	table_add(table, STYLE_PLAIN, "%" PRId64, run->id);
	table_add(table, STYLE_FAINT, "%s", as_minute(run->time).text);
	table_add(table, STYLE_PLAIN, "%s", as_commit(run->commit ?: "-").text);
	table_add(table, STYLE_PLAIN, "%s", total ? as_cost(total->weight, total).text : "-");
	table_add(table, run->is_whole ? STYLE_PLAIN : STYLE_WARNING, "%s%s",
		  total ? total->event : "no samples", run->is_whole ? "" : " (incomplete)");
	table_add(table, STYLE_FAINT, "%s%s", run->is_pinned ? "pinned, " : "",
		  run->raw ? as_size(run->raw_size).text : "-");
	for (size_t column = 0; column < ARRAY_SIZE(run_columns); column++)
		if (varies[column])
			table_add(table, STYLE_PLAIN, "%s",
				  *text_in(run, column) ? text_in(run, column) : "-");
}

struct error *run_list_print(struct output *output, const struct run_list *list)
{
	SCOPED(table_free) struct table table = { 0 };
	bool varies[ARRAY_SIZE(run_columns)] = { 0 };

	if (!list->items.count)
		return NULL;
	print_common(output, list, varies);
	table_add_column(&table, "Run", ALIGN_RIGHT);
	table_add_column(&table, "Time (UTC)", ALIGN_LEFT);
	table_add_column(&table, "Commit", ALIGN_LEFT);
	table_add_column(&table, "Cost", ALIGN_RIGHT);
	table_add_column(&table, "Event", ALIGN_LEFT);
	table_add_column(&table, "Raw file", ALIGN_RIGHT);
	for (size_t column = 0; column < ARRAY_SIZE(run_columns); column++)
		if (varies[column])
			table_add_column(&table, run_columns[column].heading, ALIGN_LEFT);
	vector_for_each(run, &list->items)
		add_run(&table, run, varies);
	return table_print(&table, output, 0);
}

struct error *series_list_print(struct output *output, const struct series_list *list)
{
	SCOPED(table_free) struct table table = { 0 };

	table_add_column(&table, "Project", ALIGN_LEFT);
	table_add_column(&table, "Workload", ALIGN_LEFT);
	table_add_column(&table, "Runs", ALIGN_RIGHT);
	table_add_column(&table, "First (UTC)", ALIGN_LEFT);
	table_add_column(&table, "Last", ALIGN_LEFT);
	table_add_column(&table, "Hardware", ALIGN_LEFT);
	vector_for_each(series, &list->items) {
		table_add(&table, STYLE_PLAIN, "%s", series->project);
		table_add(&table, STYLE_PLAIN, "%s", series->workload);
		table_add(&table, STYLE_PLAIN, "%s", as_count(series->run_count).text);
		table_add(&table, STYLE_FAINT, "%s", as_minute(series->first_time).text);
		table_add(&table, STYLE_FAINT, "%s", as_minute(series->last_time).text);
		table_add(&table, STYLE_PLAIN, "%s", series->hardware);
	}
	return table_print(&table, output, 0);
}

/* What is unknown is left out. */
static void add_fact(struct table *table, const char *name, const char *text)
{
	if (!text)
		return;
	table_add(table, STYLE_FAINT, "%s", name);
	table_add(table, STYLE_PLAIN, "%s", text);
}

static void add_time(struct table *table, const char *name, int64_t seconds)
{
	if (!seconds)
		return;
	table_add(table, STYLE_FAINT, "%s", name);
	table_add(table, STYLE_PLAIN, "%s UTC", as_minute(seconds).text);
}

static void add_totals(struct table *table, const struct stored_run *run)
{
	vector_for_each(total, &run->totals) {
		const bool is_visits = !strcmp(total->event, REGION_TIME_EVENT);

		table_add(table, STYLE_FAINT, "%s", total == run->totals.items ? "Events" : "");
		if (total->is_summed)
			table_add(table, STYLE_PLAIN, "%s: %s", total->event,
				  as_cost(total->weight, total).text);
		else
			table_add(table, STYLE_PLAIN, "%s: %s in %s", total->event,
				  as_cost(total->weight, total).text,
				  as_count_of(total->samples, is_visits ? "visit" : "sample").text);
	}
}

static struct error *print_facts(struct output *output, const struct stored_run *run)
{
	SCOPED(table_free) struct table table = { 0 };
	const bool has_own_name =
		run->cpu_model && strcmp(run->cpu_model, run->series.hardware) != 0;

	table_add_column(&table, NULL, ALIGN_LEFT);
	table_add_column(&table, NULL, ALIGN_LEFT);
	add_fact(&table, "Project", run->series.project);
	add_fact(&table, "Hardware", run->series.hardware);
	add_fact(&table, "CPU", has_own_name ? run->cpu_model : NULL);
	add_fact(&table, "Host", run->host);
	add_fact(&table, "Commit", run->commit);
	add_fact(&table, "Branch", run->branch);
	add_fact(&table, "Author", run->author);
	add_time(&table, "Committed", run->commit_time);
	add_fact(&table, "Compiler", run->compiler);
	add_fact(&table, "Flags", run->compiler_flags);
	vector_for_each(tag, &run->tags) {
		table_add(&table, STYLE_FAINT, "%s", tag == run->tags.items ? "Tags" : "");
		table_add(&table, STYLE_PLAIN, "%s=%s", tag->key, tag->value);
	}
	add_fact(&table, "Command", run->command);
	add_fact(&table, "Ranks", run->ranks ? as_count(run->ranks).text : NULL);
	add_fact(&table, "Duration", run->duration_ns ? as_duration(run->duration_ns).text : NULL);
	add_time(&table, "Recorded", run->recorded_time);
	add_time(&table, "Added", run->added_time);
	add_fact(&table, "From", run->name);
	table_add(&table, STYLE_FAINT, "Raw file");
	table_add(&table, STYLE_PLAIN, "%s%s",
		  run->raw ? as_size(run->raw_size).text : "none; only the summary is kept",
		  run->is_pinned ? ", pinned" : "");
	add_totals(&table, run);
	return table_print(&table, output, 2);
}

static void add_cost_columns(struct table *table)
{
	table_add_column(table, "Self", ALIGN_RIGHT);
	table_add_column(table, "Share", ALIGN_RIGHT);
	table_add_column(table, "Total", ALIGN_RIGHT);
	table_add_column(table, "Share", ALIGN_RIGHT);
}

static void add_costs(struct table *table, const struct run_sheet *sheet,
		      const struct symbol_cost *cost)
{
	table_add(table, STYLE_PLAIN, "%s", as_cost(cost->self, &sheet->total).text);
	table_add_percent(table, cost->self, sheet->total.weight);
	table_add(table, STYLE_PLAIN, "%s", as_cost(cost->total, &sheet->total).text);
	table_add_percent(table, cost->total, sheet->total.weight);
}

static struct error *print_rows(struct output *output, struct table *table, const char *what,
				const struct run_sheet *sheet, size_t count, size_t limit)
{
	if (!count)
		return NULL;
	output_end_line(output);
	output_paragraph(output, STYLE_HEADING, 0, "%s, in %s", what, sheet->total.event);
	TRY(table_print(table, output, 2));
	if (count > limit)
		output_paragraph(output, STYLE_FAINT, 2, "and %s more; --limit 0 shows all",
				 as_count(count - limit).text);
	return NULL;
}

struct error *run_sheet_print(struct output *output, const struct stored_run *run,
			      const struct run_sheet *sheet, size_t limit)
{
	SCOPED(table_free) struct table functions = { 0 }, regions = { 0 };

	limit = limit ?: SIZE_MAX;
	output_paragraph(output, STYLE_HEADING, 0, "Run %" PRId64 " of %s", run->id,
			 run->series.workload);
	TRY(print_facts(output, run));
	if (!run->is_whole)
		output_paragraph(
			output, STYLE_WARNING, 2,
			"It is incomplete: samples were lost, or a file is damaged or missing.");
	add_cost_columns(&functions);
	table_add_column(&functions, "Samples", ALIGN_RIGHT);
	table_add_column(&functions, "Function", ALIGN_LEFT);
	for (size_t i = 0; i < MIN(sheet->functions.count, limit); i++) {
		const struct summary_row *row = &sheet->functions.items[i];

		add_costs(&functions, sheet, &row->cost);
		table_add(&functions, STYLE_FAINT, "%s", as_count(row->cost.self_samples).text);
		table_add(&functions, STYLE_PLAIN, "%s", row->name);
	}
	add_cost_columns(&regions);
	table_add_column(&regions, "Visits", ALIGN_RIGHT);
	table_add_column(&regions, "Time", ALIGN_RIGHT);
	table_add_column(&regions, "Region", ALIGN_LEFT);
	for (size_t i = 0; i < MIN(sheet->regions.count, limit); i++) {
		const struct sheet_region *region = &sheet->regions.items[i];

		add_costs(&regions, sheet, &region->row.cost);
		table_add(&regions, STYLE_FAINT, "%s", as_count(region->visits).text);
		table_add(&regions, STYLE_PLAIN, "%s", as_duration(region->time_ns).text);
		table_add(&regions, STYLE_PLAIN, "%s", region->row.name);
	}
	TRY(print_rows(output, &functions, "Functions", sheet, sheet->functions.count, limit));
	return print_rows(output, &regions, "Regions", sheet, sheet->regions.count, limit);
}
