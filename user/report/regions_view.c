// SPDX-License-Identifier: GPL-2.0-only
/* The table of regions: visits, time, their spread, counters, and the share of the samples. */
#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "profile/regions.h"
#include "report/views.h"

#define INDENT 2
#define BRIEF_ROWS 12
#define BRIEF_PERCENT 1.0

struct layout {
	const struct section *section;
	struct region_view view;
	bool is_brief, has_threads, has_spread, has_iterations;
	uint64_t time_ns; /* of the outermost regions together */
};

static void layout_free(struct layout *layout)
{
	region_view_free(&layout->view);
}

static uint32_t next_region(const struct layout *layout, uint32_t region, bool descend)
{
	return region_view_next(layout->section->profile, &layout->view, region, descend);
}

static struct error *build(const struct section *section, struct layout *layout)
{
	layout->section = section;
	TRY(region_view_build(section->profile, &section->selection, &layout->view));
	for (uint32_t region = 0; (region = next_region(layout, region, true));) {
		const struct region_row *row = &layout->view.rows[region];

		layout->has_threads |= row->threads > 1;
		layout->has_spread |= row->spread.laps > 1;
		layout->has_iterations |= row->spread.laps > 1 && row->spread.by_iteration;
		layout->time_ns +=
			section->profile->regions.items[region].parent ? 0 : row->time_ns;
	}
	return NULL;
}

static uint64_t deviation_ns(const struct recording_spread *spread)
{
	return (uint64_t)fmin(sqrt(spread->squares / (double)(spread->laps - 1)), 0x1p62);
}

/* Samples know only the users' regions that they are in. */
static bool has_samples(const struct layout *layout, uint32_t region)
{
	return layout->view.rows[0].total_weight &&
	       layout->section->profile->regions.items[region].kind == HPROF_REGION_USER;
}

static void add_columns(struct table *table, const struct layout *layout)
{
	static const char *const spread[] = { "Mean", "Deviation", "Min", "Max" };

	table_add_column(table, "Self", ALIGN_RIGHT);
	table_add_column(table, "Total", ALIGN_RIGHT);
	table_add_column(table, "Visits", ALIGN_RIGHT);
	table_add_column(table, "Time", ALIGN_RIGHT);
	if (layout->has_threads) {
		table_add_column(table, "Threads", ALIGN_RIGHT);
		table_add_column(table, "Longest", ALIGN_RIGHT);
	}
	for (size_t i = 0; layout->has_spread && i < ARRAY_SIZE(spread); i++)
		table_add_column(table, spread[i], ALIGN_RIGHT);
	if (layout->has_iterations)
		table_add_column(table, "Slowest", ALIGN_RIGHT);
	for (size_t i = 1; i <= layout->view.counter_count; i++)
		table_add_column(table, layout->section->profile->region_counters.items[i].text,
				 ALIGN_RIGHT);
	table_add_column(table, "Region", ALIGN_LEFT);
}

static void add_blanks(struct table *table, size_t count)
{
	while (count--)
		table_add(table, STYLE_PLAIN, "%s", "");
}

static void add_duration(struct table *table, uint64_t ns)
{
	table_add(table, STYLE_PLAIN, "%s", as_duration(ns).text);
}

static void add_spread(struct table *table, const struct layout *layout,
		       const struct recording_spread *spread)
{
	if (spread->laps < 2) {
		add_blanks(table, 4 * layout->has_spread + layout->has_iterations);
		return;
	}
	if (layout->has_spread) {
		add_duration(table, spread->total_ns / spread->laps);
		add_duration(table, deviation_ns(spread));
		add_duration(table, spread->min_ns);
		add_duration(table, spread->max_ns);
	}
	if (layout->has_iterations && spread->by_iteration)
		table_add(table, STYLE_PLAIN, "#%" PRId64, (int64_t)spread->slowest);
	else
		add_blanks(table, layout->has_iterations);
}

static void add_row(struct table *table, const struct layout *layout, uint32_t number)
{
	const struct region_view *view = &layout->view;
	const struct profile_region *region = &layout->section->profile->regions.items[number];
	const struct region_row *row = &view->rows[number];

	if (has_samples(layout, number)) {
		table_add_percent(table, row->self_weight, view->rows[0].total_weight);
		table_add_percent(table, row->total_weight, view->rows[0].total_weight);
	} else {
		add_blanks(table, 2);
	}
	table_add(table, STYLE_PLAIN, "%s", as_count(row->visits).text);
	add_duration(table, row->time_ns);
	if (layout->has_threads) {
		table_add(table, STYLE_PLAIN, "%s", as_count(row->threads).text);
		add_duration(table, row->longest_ns);
	}
	add_spread(table, layout, &row->spread);
	for (size_t i = 0; i < view->counter_count; i++)
		table_add(table, STYLE_PLAIN, "%s",
			  as_count(view->counts[number * view->counter_count + i]).text);
	table_add(table, STYLE_PLAIN, "%*s%s", (int)region->depth * INDENT, "", region->name);
}

static void add_outside(struct table *table, const struct layout *layout)
{
	const struct region_row *all = &layout->view.rows[0];

	if (!all->self_weight || layout->section->selection.regions)
		return;
	table_add_percent(table, all->self_weight, all->total_weight);
	table_add_percent(table, all->self_weight, all->total_weight);
	add_blanks(table, table->column_count - 3);
	table_add(table, STYLE_FAINT, NO_REGION_NAME);
}

static bool is_shown(const struct layout *layout, uint32_t region)
{
	const struct region_row *row = &layout->view.rows[region];
	const double limit =
		layout->is_brief ? BRIEF_PERCENT : layout->section->options->percent_limit;

	return percent_of(row->time_ns, layout->time_ns) >= limit ||
	       percent_of(row->total_weight, layout->view.rows[0].total_weight) >= limit;
}

static void explain(struct output *output, const struct layout *layout, size_t hidden)
{
	const struct section *section = layout->section;

	if (layout->is_brief) {
		output_paragraph(
			output, STYLE_FAINT, 0,
			"--regions shows %s, --region NAME one's profile, and --by-region groups any view",
			hidden ? "all of them" : "their spread");
		return;
	}
	if (hidden)
		output_paragraph(
			output, STYLE_FAINT, 0, "%s below %g%%; --percent-limit 0 shows all",
			as_count_of(hidden, "more region").text, section->options->percent_limit);
	output_end_line(output);
	output_paragraph(
		output, STYLE_FAINT, 0, "Self and Total are shares of %s. Time is elapsed%s.%s%s",
		section->event->name,
		layout->has_threads ? ", in all threads together, and Longest is one thread's" : "",
		layout->has_spread ? " Mean to Max are of one visit" : "",
		layout->has_iterations ? ", or of all those in one iteration."
		: layout->has_spread   ? "."
				       : "");
}

struct error *regions_print(struct output *output, const struct section *section, bool is_brief)
{
	SCOPED(layout_free) struct layout layout = { .is_brief = is_brief };
	SCOPED(table_free) struct table table = { 0 };
	size_t shown = 0, all = 0;

	TRY(build(section, &layout));
	layout.has_spread &= !is_brief;
	layout.has_iterations &= !is_brief;
	add_columns(&table, &layout);
	for (uint32_t region = 0; (region = next_region(&layout, region, true));)
		all++;
	for (uint32_t region = next_region(&layout, 0, true); region;) {
		const bool shows = is_shown(&layout, region) && (!is_brief || shown < BRIEF_ROWS);

		if (shows)
			add_row(&table, &layout, region);
		shown += shows;
		region = next_region(&layout, region, shows);
	}
	if (is_brief && !shown)
		return NULL;
	add_outside(&table, &layout);
	output_end_line(output);
	TRY(table_print(&table, output, 0));
	explain(output, &layout, all - shown);
	return NULL;
}

static json_t *with_spread(json_t *object, const struct recording_spread *spread)
{
	const bool any = spread->laps;

	return json_with_members(
		object,
		JSON_MEMBERS({ "laps", json_figure(spread->laps) },
			     { "mean_ns",
			       json_figure(any ? spread->total_ns / spread->laps : HPROF_UNKNOWN) },
			     { "deviation_ns", json_figure(spread->laps > 1 ? deviation_ns(spread)
									    : HPROF_UNKNOWN) },
			     { "min_ns", json_figure(any ? spread->min_ns : HPROF_UNKNOWN) },
			     { "max_ns", json_figure(any ? spread->max_ns : HPROF_UNKNOWN) },
			     { "slowest_iteration",
			       spread->by_iteration ? json_integer((json_int_t)spread->slowest)
						    : json_null() }));
}

static json_t *row_json(const struct layout *layout, uint32_t number)
{
	static const char *const kinds[HPROF_REGION_KINDS] = { "user", "function", "mpi" };
	const struct profile *profile = layout->section->profile;
	const struct profile_region *region = &profile->regions.items[number];
	const struct region_view *view = &layout->view;
	const struct region_row *row = &view->rows[number];
	const bool sampled = has_samples(layout, number);
	json_t *counters = json_object();
	json_t *object = JSON_MEMBERS(
		{ "region", json_text(region->label) }, { "name", json_text(region->name) },
		{ "depth", json_figure(region->depth) }, { "kind", json_text(kinds[region->kind]) },
		{ "file", json_text(region->file) },
		{ "line", json_figure(region->line ?: HPROF_UNKNOWN) },
		{ "visits", json_figure(row->visits) }, { "time_ns", json_figure(row->time_ns) },
		{ "threads", json_figure(row->threads) },
		{ "longest_thread_ns", json_figure(row->longest_ns) },
		{ "weight", json_figure(sampled ? row->self_weight : HPROF_UNKNOWN) });

	object = json_with_total(object, sampled ? row->total_weight : HPROF_UNKNOWN,
				 view->rows[0].total_weight);
	for (size_t i = 0; i < view->counter_count; i++) {
		SCOPED(buffer_free) struct buffer name = { 0 };

		counters = json_with_member(
			counters,
			text_put_printable(&name, profile->region_counters.items[i + 1].text),
			json_figure(view->counts[number * view->counter_count + i]));
	}
	return json_with_member(with_spread(object, &row->spread), "counters", counters);
}

struct error *regions_put(struct rows *rows, const struct section *section)
{
	SCOPED(layout_free) struct layout layout = { 0 };

	TRY(build(section, &layout));
	rows_begin(rows, "regions");
	for (uint32_t region = next_region(&layout, 0, true);
	     region && !output_failed(rows->output);) {
		const bool shows = is_shown(&layout, region);

		if (shows)
			rows_put(rows, row_json(&layout, region));
		region = next_region(&layout, region, shows);
	}
	rows_end(rows);
	return NULL;
}
