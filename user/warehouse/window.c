// SPDX-License-Identifier: GPL-2.0-only
/* Costs are read run by run, along the table's key, and their names are looked up at the end. */
#include "warehouse/window.h"

#include <errno.h>
#include <math.h>

#include "warehouse/symbols.h"

#define MAX_SCALED 0x1p63

#define COSTS_OF_RUN                                                             \
	"SELECT symbol_id, self_samples, self, total_samples, total FROM costs " \
	"WHERE run_id = $1 AND event_id = $2"

static struct error *find_event(struct warehouse *warehouse, const char *name, int64_t *id)
{
	return sql_query_integer(warehouse->sql, id, "SELECT id FROM events WHERE name = $1",
				 SQL_VALUES(sql_string(name)));
}

static struct symbol_cost cost_at(const struct sql_rows *rows)
{
	return (struct symbol_cost){ sql_integer_at(rows, 1), sql_integer_at(rows, 2),
				     sql_integer_at(rows, 3), sql_integer_at(rows, 4) };
}

/* The symbols that costs have referred to, and then their rows. */
struct names {
	struct map numbers; /* from an ID, and counted from 1 */
	VECTOR(struct sql_value) ids;
	struct sql_rows rows;
};

static void names_free(struct names *names)
{
	map_free(&names->numbers);
	vector_free(&names->ids);
	sql_rows_free(&names->rows);
}

/* 0 if memory ran out. */
static size_t number_of(struct names *names, int64_t id)
{
	size_t number = map_get(&names->numbers, id, 0);

	if (!number && vector_push(&names->ids, sql_integer(id)) &&
	    map_put(&names->numbers, id, 0, names->ids.count))
		number = names->ids.count;
	return number;
}

static struct error *look_up_names(struct warehouse *warehouse, struct names *names)
{
	return sql_query_among(warehouse->sql, &names->rows,
			       "SELECT id, kind, name, image FROM symbols WHERE id IN ...", NULL,
			       names->ids.items, names->ids.count);
}

/* Gives the current row's kind, name and image. False if memory ran out. */
static bool read_name(const struct sql_rows *rows, struct strings *pool, struct summary_row *row)
{
	const char *image = sql_string_at(rows, 3);

	row->kind = strcmp(sql_string_at(rows, 1) ?: "", symbol_kind_name(SYMBOL_REGION))
			    ? SYMBOL_FUNCTION
			    : SYMBOL_REGION;
	row->name = strings_intern(pool, sql_string_at(rows, 2) ?: "");
	row->image = image ? strings_intern(pool, image) : NULL;
	return row->name && (row->image || !image);
}

static struct error *choose_runs(struct warehouse *warehouse, const struct window_request *request,
				 struct window *window)
{
	SCOPED(run_list_free) struct run_list latest = { 0 };
	struct run_filter filter = request->runs;

	filter.event = request->event;
	if (!filter.event) {
		filter.last = 1;
		TRY(warehouse_list_runs(warehouse, &filter, &latest));
		if (!latest.items.count || !latest.items.items->totals.count)
			return NULL;
		filter.event = latest.items.items->totals.items->event;
		filter.last = request->runs.last;
	}
	TRY(warehouse_list_runs(warehouse, &filter, &window->runs));
	TRY_ALLOC(filter.event = intern_printable(&window->runs.strings, filter.event));
	TRY_ALLOC(window->totals = calloc(window->runs.items.count + 1, sizeof(*window->totals)));
	vector_for_each(run, &window->runs.items) {
		const struct run_total *total = stored_run_total(run, filter.event);

		if (!total)
			return error_coded(EAGAIN,
					   "a run was removed while it was read; try again");
		window->totals[run - window->runs.items.items] = *total;
		window->event = total->event;
	}
	return NULL;
}

/* Leaves `wanted` with the IDs of those that exist. */
static struct error *find_wanted(struct warehouse *warehouse, const struct window_request *request,
				 struct names *wanted)
{
	for (size_t i = 0; i < request->name_count; i++) {
		struct digest digest = symbol_digest(request->kind, request->names[i]);
		int64_t id;

		TRY(sql_query_integer(warehouse->sql, &id,
				      "SELECT id FROM symbols WHERE digest = $1",
				      SQL_VALUES(sql_string(digest.text))));
		TRY_ALLOC(!id || number_of(wanted, id));
	}
	return NULL;
}

static struct error *put_cost(struct window *window, struct names *names, size_t run,
			      const struct sql_rows *rows)
{
	const size_t run_count = window->runs.items.count;
	const int64_t id = sql_integer_at(rows, 0);
	const size_t number = number_of(names, id);

	TRY_ALLOC(number);
	if (number > window->symbols.count) {
		if (number * run_count > WINDOW_MAX_CELLS)
			return error_coded(
				EINVAL,
				"%zu runs of %zu or more functions are over the limit of %d costs; choose fewer with --last",
				run_count, number, WINDOW_MAX_CELLS);
		TRY_ALLOC(vector_push(&window->symbols, (struct window_symbol){ .id = id }));
		TRY_ALLOC(window->symbols.items[number - 1].costs =
				  calloc(run_count, sizeof(struct symbol_cost)));
	}
	window->symbols.items[number - 1].costs[run] = cost_at(rows);
	return NULL;
}

static struct error *read_costs(struct warehouse *warehouse, const struct window_request *request,
				struct window *window, struct names *names)
{
	SCOPED(names_free) struct names wanted = { 0 };
	SCOPED(sql_rows_free) struct sql_rows rows = { 0 };
	int64_t event;

	TRY(find_event(warehouse, window->event, &event));
	TRY(find_wanted(warehouse, request, &wanted));
	for (size_t run = 0; run < window->runs.items.count; run++) {
		const struct sql_value *key = SQL_VALUES(
			sql_integer(window->runs.items.items[run].id), sql_integer(event));

		if (request->name_count)
			TRY(sql_query_among(warehouse->sql, &rows,
					    COSTS_OF_RUN " AND symbol_id IN ...", key,
					    wanted.ids.items, wanted.ids.count));
		else
			TRY(sql_query(warehouse->sql, &rows, COSTS_OF_RUN, key));
		while (sql_next(&rows))
			TRY(put_cost(window, names, run, &rows));
	}
	return NULL;
}

/* Nanoseconds are whole, whatever the unit was that they were read in. */
static bool is_time(const struct run_total *total)
{
	return total->unit && !strcmp(total->unit, "ns");
}

/* The total with the most decimals in which all others can be counted too. */
static struct run_total finest_total(const struct window *window)
{
	const struct run_total *totals = window->totals, *finest = totals;
	double largest = 0;

	for (size_t run = 0; run < window->runs.items.count; run++) {
		largest = MAX(largest, (double)totals[run].weight * exp10(-totals[run].decimals));
		finest = totals[run].decimals < finest->decimals ? &totals[run] : finest;
	}
	for (size_t run = 0; run < window->runs.items.count; run++)
		if (totals[run].decimals > finest->decimals && !is_time(&totals[run]) &&
		    largest * exp10(totals[run].decimals) < MAX_SCALED)
			finest = &totals[run];
	return *finest;
}

static void scale(uint64_t *weight, double factor)
{
	*weight = (uint64_t)MIN(round((double)*weight * factor), MAX_SCALED);
}

/* Folded stacks count 12 as 12, but as 1200 if another line of the same file has 0.25. */
static void unify_decimals(struct window *window)
{
	const struct run_total finest = finest_total(window);

	for (size_t run = 0; run < window->runs.items.count; run++) {
		struct run_total *total = &window->totals[run];
		const double factor = exp10(finest.decimals - total->decimals);

		if (total->decimals == finest.decimals || is_time(total) || is_time(&finest))
			continue;
		total->unit = finest.unit;
		total->decimals = finest.decimals;
		scale(&total->weight, factor);
		vector_for_each(symbol, &window->symbols) {
			scale(&symbol->costs[run].self, factor);
			scale(&symbol->costs[run].total, factor);
		}
	}
}

/* Those of the other kind get no name, and are dropped. */
static struct error *name_symbols(struct window *window, struct names *names, enum symbol_kind kind)
{
	size_t kept = 0;

	while (sql_next(&names->rows)) {
		size_t number = map_get(&names->numbers, sql_integer_at(&names->rows, 0), 0);
		struct window_symbol *symbol = &window->symbols.items[number - 1];
		struct summary_row row;

		TRY_ALLOC(read_name(&names->rows, &window->runs.strings, &row));
		symbol->name = row.kind == kind ? row.name : NULL;
		symbol->image = row.image;
		for (size_t run = 0; run < window->runs.items.count; run++)
			symbol->summed_self += (double)symbol->costs[run].self;
	}
	vector_for_each(symbol, &window->symbols)
		if (symbol->name)
			window->symbols.items[kept++] = *symbol;
		else
			free(symbol->costs);
	window->symbols.count = kept;
	return NULL;
}

static int compare_symbols(const void *left, const void *right)
{
	const struct window_symbol *a = left, *b = right;

	return COMPARE(b->summed_self, a->summed_self) ?: strcmp(a->name, b->name);
}

struct error *warehouse_read_window(struct warehouse *warehouse,
				    const struct window_request *request, struct window *window)
{
	SCOPED(names_free) struct names names = { 0 };

	TRY(choose_runs(warehouse, request, window));
	if (!window->event)
		return NULL;
	TRY(read_costs(warehouse, request, window, &names));
	unify_decimals(window);
	TRY(look_up_names(warehouse, &names));
	TRY(name_symbols(window, &names, request->kind));
	vector_sort(&window->symbols, compare_symbols);
	return NULL;
}

void window_free(struct window *window)
{
	vector_for_each(symbol, &window->symbols)
		free(symbol->costs);
	vector_free(&window->symbols);
	free(take(window->totals));
	run_list_free(&window->runs);
	window->event = NULL;
}

static struct error *read_event(struct warehouse *warehouse, int64_t run, const char *name,
				struct run_summary *summary)
{
	SCOPED(names_free) struct names names = { 0 };
	SCOPED(sql_rows_free) struct sql_rows costs = { 0 };
	int64_t event;

	TRY(find_event(warehouse, name, &event));
	TRY(sql_query(warehouse->sql, &costs, COSTS_OF_RUN,
		      SQL_VALUES(sql_integer(run), sql_integer(event))));
	while (sql_next(&costs))
		TRY_ALLOC(number_of(&names, sql_integer_at(&costs, 0)));
	TRY(look_up_names(warehouse, &names));
	while (sql_next(&names.rows)) {
		struct summary_row row = { .event = summary->totals.count - 1 };

		costs.at = map_get(&names.numbers, sql_integer_at(&names.rows, 0), 0);
		row.cost = cost_at(&costs);
		TRY_ALLOC(read_name(&names.rows, &summary->strings, &row) &&
			  vector_push(&summary->rows, row));
	}
	return NULL;
}

struct error *warehouse_read_summary(struct warehouse *warehouse, const struct stored_run *run,
				     const char *event, struct run_summary *summary)
{
	summary->name = run->name;
	summary->command = run->command;
	summary->recorded_time = run->recorded_time;
	summary->duration_ns = run->duration_ns;
	summary->ranks = run->ranks;
	summary->is_damaged = !run->is_whole;
	vector_for_each(total, &run->totals) {
		if (event && strcmp(total->event, event) != 0)
			continue;
		TRY_ALLOC(vector_push(&summary->totals, *total));
		TRY(read_event(warehouse, run->id, total->event, summary));
	}
	return NULL;
}
