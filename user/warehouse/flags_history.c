// SPDX-License-Identifier: GPL-2.0-only
/* Which runs belong together, in what order, and what a sample is worth in each. */
#include "warehouse/flags_history.h"

#include <math.h>

#include "recording/run_key.h"

#define NEGLIGIBLE 0.1 /* of the least change that is flagged, and at most of: */
#define SMALL_SHARE 0.001

static const char *tag_of(const struct stored_run *run, const char *name)
{
	vector_for_each(tag, &run->tags)
		if (!strcmp(tag->key, name))
			return tag->value;
	return NULL;
}

/* A run that ended early looks fast. But some programs always exit with a status. */
static bool is_sound(const struct series_costs *costs, const struct stored_run *run)
{
	return run->is_whole && (costs->usually_fails || !tag_of(run, "exit_status"));
}

/* Branches are equal pointers, as a list of runs keeps one copy of each text. */
static struct error *choose_branches(struct series_costs *costs)
{
	const struct run_list *runs = &costs->functions.runs;
	SCOPED(map_free) struct map counts = { 0 };
	size_t most = 0, failed = 0, judged;

	vector_for_each(run, &runs->items)
		failed += tag_of(run, "exit_status") != NULL;
	costs->usually_fails = 2 * failed > runs->items.count;

	vector_for_each(run, &runs->items) {
		const size_t count = map_get(&counts, (uintptr_t)run->branch, 0) + 1;

		costs->left_out += !is_sound(costs, run);
		if (!is_sound(costs, run))
			continue;
		TRY_ALLOC(map_put(&counts, (uintptr_t)run->branch, 0, count));
		if (run->branch && count == CHANGES_MIN_RUNS)
			TRY_ALLOC(vector_push(&costs->branches, run->branch));
	}
	if (!costs->branches.count) {
		TRY_ALLOC(vector_push(&costs->branches, NULL));
		return NULL;
	}
	judged = map_get(&counts, 0, 0);
	vector_for_each(branch, &costs->branches) {
		const char *name = *branch;
		const size_t count = map_get(&counts, (uintptr_t)name, 0);

		judged += count;
		if (count > most) {
			most = count;
			*branch = costs->branches.items[0];
			costs->branches.items[0] = name;
		}
	}
	costs->left_out = runs->items.count - judged;
	return NULL;
}

static struct error *read_windows(struct series_costs *costs, struct warehouse *warehouse,
				  struct window_request request)
{
	TRY(warehouse_read_window(warehouse, &request, &costs->functions));
	request.event = costs->functions.event;
	request.kind = SYMBOL_REGION;
	vector_for_each(run, &costs->functions.runs.items)
		if (stored_run_total(run, REGION_TIME_EVENT))
			return warehouse_read_window(warehouse, &request, &costs->regions);
	return NULL;
}

struct error *series_costs_read(struct series_costs *costs, struct warehouse *warehouse,
				const struct run_filter *filter, const char *event)
{
	const struct window_request request = { .runs = *filter, .event = event };

	TRY(sql_begin(warehouse->sql, SQL_READ));
	TRY(sql_end(warehouse->sql, read_windows(costs, warehouse, request)));
	return choose_branches(costs);
}

void series_costs_free(struct series_costs *costs)
{
	window_free(&costs->functions);
	window_free(&costs->regions);
	vector_free(&costs->branches);
}

/* NULL if its code may be any. */
static const char *code_of(const struct stored_run *run)
{
	return strcmp(tag_of(run, DIRTY_TAG) ?: "", "yes") ? run->commit : NULL;
}

struct seat {
	size_t first_of_commit, place;
};

static int by_seat(const void *left, const void *right)
{
	const struct seat *a = left, *b = right;

	return COMPARE(a->first_of_commit, b->first_of_commit) ?: COMPARE(a->place, b->place);
}

/* A late run goes with the others of its commit, also if it does not know that commit's time. */
static struct error *order_runs(struct branch_history *made, const struct series_costs *costs,
				size_t branch)
{
	const struct run_list *runs = &costs->functions.runs;
	const char *name = costs->branches.items[branch];
	SCOPED(drop_vector) VECTOR(struct seat) seats = { 0 };
	SCOPED(map_free) struct map firsts = { 0 };

	for (size_t place = 0; place < runs->items.count; place++) {
		const struct stored_run *run = &runs->items.items[place];
		const uintptr_t code = (uintptr_t)code_of(run);
		const size_t first = map_get(&firsts, code, 0) ?: place + 1;

		if (!is_sound(costs, run) ||
		    (name && run->branch != name && (run->branch || branch)))
			continue;
		TRY_ALLOC(!code || map_put(&firsts, code, 0, first));
		TRY_ALLOC(vector_push(&seats, (struct seat){ first, place }));
	}
	vector_sort(&seats, by_seat);
	TRY_ALLOC(made->begins_commit = calloc(seats.count + 1, sizeof(bool)));
	for (size_t i = 0; i < seats.count; i++) {
		made->begins_commit[i] = seats.items[i].first_of_commit == seats.items[i].place + 1;
		TRY_ALLOC(vector_push(&made->places, seats.items[i].place));
	}
	return NULL;
}

/* Folded stacks count in samples. The sums of other tools may not say of how many they are. */
static double quantum_of(const struct run_total *total)
{
	if (!strcmp(total->unit, "samples"))
		return 1;
	if (total->is_summed || total->is_exact || !total->samples)
		return 0;
	return (double)total->weight / (double)total->samples;
}

static bool all_have_stacks(const struct branch_history *made, const struct window *window)
{
	vector_for_each(place, &made->places) {
		const struct window_symbol *symbol = window->symbols.items;
		size_t left = window->symbols.count;

		for (; left && symbol->costs[*place].total <= symbol->costs[*place].self; left--)
			symbol++;
		if (!left)
			return false;
	}
	return true;
}

static struct error *add_rows(struct branch_history *made, const struct window *window,
			      enum change_scope scope, double min_share)
{
	const bool has_callees = scope == SCOPE_FUNCTION && all_have_stacks(made, window);
	const size_t runs = made->places.count;
	double *costs = NULL;

	vector_for_each(symbol, &window->symbols) {
		bool is_large = false;

		TRY_ALLOC(vector_reserve(&made->rows, made->rows.count + 1));
		TRY_ALLOC(costs = calloc((1 + has_callees) * runs + 1, sizeof(*costs)));
		for (size_t run = 0; run < runs; run++) {
			const struct symbol_cost *cost = &symbol->costs[made->places.items[run]];

			costs[run] = (double)(scope == SCOPE_REGION ? cost->total : cost->self);
			if (has_callees)
				costs[runs + run] = (double)cost->total;
			is_large |= costs[run] > min_share * made->totals[run];
		}
		if (is_large)
			made->rows.items[made->rows.count++] =
				(struct history_row){ symbol->name, scope, costs,
						      has_callees ? costs + runs : NULL };
		else
			free(costs);
	}
	return NULL;
}

struct error *branch_history_make(struct branch_history *made, const struct series_costs *costs,
				  size_t branch, double min_change)
{
	const struct window *functions = &costs->functions;
	const double min_share = NEGLIGIBLE * fmin(min_change, SMALL_SHARE);

	TRY(order_runs(made, costs, branch));
	TRY_ALLOC(made->totals = calloc(made->places.count + 1, sizeof(double)));
	TRY_ALLOC(made->quanta = calloc(made->places.count + 1, sizeof(double)));
	for (size_t run = 0; run < made->places.count; run++) {
		made->totals[run] = (double)functions->totals[made->places.items[run]].weight;
		made->quanta[run] = quantum_of(&functions->totals[made->places.items[run]]);
	}
	TRY(add_rows(made, functions, SCOPE_FUNCTION, min_share));
	TRY(add_rows(made, &costs->regions, SCOPE_REGION, min_share));
	made->history = (struct history){ made->places.count,  made->totals,	 made->quanta,
					  made->begins_commit, made->rows.items, made->rows.count };
	return NULL;
}

void branch_history_free(struct branch_history *made)
{
	vector_for_each(row, &made->rows)
		free(row->costs);
	vector_free(&made->rows);
	vector_free(&made->places);
	free(made->totals);
	free(made->quanta);
	free(made->begins_commit);
}
