// SPDX-License-Identifier: GPL-2.0-only
/* Finds the series and the rows that were meant. */
#include "warehouse/trend.h"

#include <errno.h>

#include "base/spelling.h"
#include "warehouse/flags_text.h"
#include "warehouse/run_json.h"

#define MAX_LISTED 8

static struct error *choose_series(struct warehouse *warehouse, struct run_filter *filter)
{
	SCOPED(series_list_free) struct series_list all = { 0 };
	SCOPED(buffer_free) struct buffer names = { 0 };

	TRY(warehouse_list_series(warehouse, filter, &all));
	if (!all.items.count)
		return error_coded(
			ENOENT,
			"%s has no such runs; hprof warehouse list --workloads shows what there is",
			warehouse->name);
	filter->series = all.items.items->id;
	if (all.items.count == 1)
		return NULL;
	for (size_t i = 0; i < MIN(all.items.count, MAX_LISTED); i++) {
		buffer_printf(&names, "%s", i ? ", " : "");
		series_put_name(&names, &all.items.items[i]);
	}
	return error_coded(
		EINVAL,
		"a trend is of one workload on one kind of hardware, but there are %zu (%s%s); choose with --workload, --hardware or --project",
		all.items.count, buffer_text(&names), all.items.count > MAX_LISTED ? "..." : "");
}

static struct error *find_row(const struct window *window, enum symbol_kind kind, const char *typed,
			      size_t *row)
{
	SCOPED(buffer_free) struct buffer names = { 0 };
	const char *near = NULL;
	size_t count = 0;

	for (size_t i = 0; i < window->symbols.count; i++) {
		const char *name = window->symbols.items[i].name;

		if (!strcmp(name, typed)) {
			*row = i;
			return NULL;
		}
		near = near ?: spelling_is_near(typed, name) ? name : NULL;
		if (!strstr(name, typed))
			continue;
		*row = i;
		if (count++ < MAX_LISTED)
			buffer_printf(&names, "%s%s", names.size ? ", " : "", name);
	}
	if (count > 1)
		return error_coded(ENOENT, "'%s' is a part of %zu names (%s%s); give more of one",
				   typed, count, buffer_text(&names),
				   count > MAX_LISTED ? "..." : "");
	if (count)
		return NULL;
	if (near)
		return error_coded(ENOENT, "these runs have no %s '%s'; did you mean %s?",
				   symbol_kind_name(kind), typed, near);
	return error_coded(ENOENT, "these runs have no %s '%s'; hprof warehouse show lists a run's",
			   symbol_kind_name(kind), typed);
}

/* Moves the chosen rows to the front, in their order, and frees the others. */
static void keep_rows(struct window *window, const size_t *rows, size_t count)
{
	struct window_symbol chosen[TREND_MAX_NAMES];
	size_t kept = 0;

	for (size_t i = 0; i < count; i++) {
		struct window_symbol *symbol = &window->symbols.items[rows[i]];

		if (symbol->costs)
			chosen[kept++] = *symbol;
		symbol->costs = NULL;
	}
	vector_for_each(symbol, &window->symbols)
		free(symbol->costs);
	for (window->symbols.count = 0; window->symbols.count < kept; window->symbols.count++)
		window->symbols.items[window->symbols.count] = chosen[window->symbols.count];
}

static bool is_about(const struct trend *trend, const struct flag *flag, const char *name)
{
	return flag->name &&
	       (flag->change.scope == SCOPE_REGION) == (trend->kind == SYMBOL_REGION) &&
	       !strcmp(flag->name, name);
}

struct ranked {
	size_t row;
	double cost;
};

static int by_cost(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	return COMPARE(b->cost, a->cost) ?: COMPARE(a->row, b->row);
}

/* The heaviest, and any others with flags. */
static struct error *choose_overview(struct trend *trend, size_t top)
{
	struct window *window = &trend->window;
	SCOPED(drop_vector) VECTOR(struct ranked) ranking = { 0 };
	SCOPED(map_free) struct map flagged = { 0 };
	size_t rows[TREND_MAX_NAMES], count = 0;

	vector_for_each(flag, &trend->flags.items) {
		if (!is_about(trend, flag, flag->name))
			continue;

		const char *name = strings_intern(&window->runs.strings, flag->name);

		TRY_ALLOC(name && map_put(&flagged, (uintptr_t)name, 0, true));
	}
	for (size_t row = 0; row < window->symbols.count; row++) {
		struct ranked ranked = { row, 0 };

		for (size_t run = 0; run < window->runs.items.count; run++)
			ranked.cost += (double)trend_cost(trend, &window->symbols.items[row], run);
		TRY_ALLOC(!ranked.cost || vector_push(&ranking, ranked));
	}
	vector_sort(&ranking, by_cost);
	vector_for_each(ranked, &ranking)
		if (count < TREND_MAX_NAMES &&
		    (count < top ||
		     map_get(&flagged, (uintptr_t)window->symbols.items[ranked->row].name, 0)))
			rows[count++] = ranked->row;
	keep_rows(window, rows, count);
	return NULL;
}

/* Whole names are looked up directly. Anything else needs all rows. */
static struct error *choose_named(struct warehouse *warehouse, struct window_request asked,
				  struct window *window)
{
	const char *const *names = asked.names;
	const size_t count = asked.name_count;
	size_t rows[TREND_MAX_NAMES];

	if (window->symbols.count < count) {
		window_free(window);
		asked.name_count = 0;
		TRY(warehouse_read_window(warehouse, &asked, window));
	}
	for (size_t i = 0; i < count; i++)
		TRY(find_row(window, asked.kind, names[i], &rows[i]));
	keep_rows(window, rows, count);
	return NULL;
}

static void keep_flags_of_rows(struct trend *trend)
{
	size_t kept = 0;

	vector_for_each(flag, &trend->flags.items) {
		bool is_wanted = !flag->name;

		vector_for_each(row, &trend->window.symbols)
			is_wanted |= is_about(trend, flag, row->name);
		if (is_wanted)
			trend->flags.items.items[kept++] = *flag;
	}
	trend->flags.items.count = kept;
}

struct error *warehouse_read_trend(struct warehouse *warehouse, const struct trend_request *request,
				   struct trend *trend)
{
	struct window_request asked = { request->runs, request->event, request->kind,
					request->names, request->name_count };

	if (MAX(request->name_count, request->top) > TREND_MAX_NAMES)
		return error_coded(EINVAL, "a trend has %d rows at most", TREND_MAX_NAMES);
	trend->kind = request->kind;
	trend->with_callees = request->with_callees || request->kind == SYMBOL_REGION;
	trend->is_overview = !request->name_count;
	TRY(choose_series(warehouse, &asked.runs));
	TRY(warehouse_read_window(warehouse, &asked, &trend->window));
	if (!trend->window.event)
		return error_coded(
			ENOENT,
			"none of the chosen runs has %s; hprof warehouse list shows what there is",
			request->event ?: "any samples");
	if (request->name_count)
		TRY(choose_named(warehouse, asked, &trend->window));
	trend->series = trend->window.runs.items.items->series;
	if (request->with_flags)
		TRY(warehouse_find_flags(
			warehouse,
			&(struct flags_request){ .runs = asked.runs,
						 .event = trend->window.event,
						 .limits = CHANGES_DEFAULT_LIMITS,
						 .database = request->database,
						 .viewer_url = request->viewer_url },
			&trend->flags));
	if (!request->name_count)
		TRY(choose_overview(trend, request->top));
	keep_flags_of_rows(trend);
	return NULL;
}

void trend_free(struct trend *trend)
{
	window_free(&trend->window);
	flag_list_free(&trend->flags);
}

static json_t *json_of_row(const struct trend *trend, const struct window_symbol *row)
{
	json_t *values = json_array(), *samples = json_array();

	for (size_t run = 0; run < trend->window.runs.items.count; run++) {
		values = json_with_item(values, json_figure(trend_cost(trend, row, run)));
		samples = json_with_item(
			samples, json_figure(!row ? trend->window.totals[run].samples
					     : trend->with_callees ? row->costs[run].total_samples
								   : row->costs[run].self_samples));
	}
	return JSON_MEMBERS({ "values", values }, { "samples", samples });
}

json_t *json_of_trend(const struct trend *trend)
{
	const struct window *window = &trend->window;
	json_t *runs = json_array(), *rows = json_array(), *flags = json_array();

	vector_for_each(run, &window->runs.items)
		runs = json_with_item(runs,
				      JSON_MEMBERS({ "id", json_integer(run->id) },
						   { "time", json_of_time(run->time) },
						   { "commit", json_text(run->commit) },
						   { "branch", json_text(run->branch) },
						   { "author", json_text(run->author) },
						   { "has_raw", json_boolean(run->raw) },
						   { "is_whole", json_boolean(run->is_whole) }));
	vector_for_each(row, &window->symbols)
		rows = json_with_item(
			rows, json_with_members(JSON_MEMBERS({ "name", json_text(row->name) },
							     { "image", json_text(row->image) }),
						json_of_row(trend, row)));
	vector_for_each(flag, &trend->flags.items)
		flags = json_with_item(flags, json_of_flag(&trend->flags, flag));
	return JSON_MEMBERS(
		{ "project", json_text(trend->series.project) },
		{ "workload", json_text(trend->series.workload) },
		{ "hardware", json_text(trend->series.hardware) },
		{ "series", json_integer(trend->series.id) }, { "event", json_text(window->event) },
		{ "unit", json_text(window->totals[window->runs.items.count - 1].unit) },
		{ "kind", json_text(symbol_kind_name(trend->kind)) },
		{ "with_callees", json_boolean(trend->with_callees) },
		{ "has_earlier", json_boolean(window->runs.has_earlier) }, { "runs", runs },
		{ "total", json_of_row(trend, NULL) }, { "rows", rows }, { "flags", flags });
}
