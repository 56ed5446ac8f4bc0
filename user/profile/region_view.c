// SPDX-License-Identifier: GPL-2.0-only
/* Adds each region up over threads. */
#include "profile/regions.h"

static uint64_t capped_sum(uint64_t a, uint64_t b)
{
	return MIN(a + b, INT64_MAX);
}

static bool is_chosen(const struct selection *selection, const struct profile_region_sum *sum)
{
	return !selection->threads || selection->threads[sum->thread];
}

/* A thread that is renamed has sums under each of its names. */
static struct error *add_sums(const struct profile *profile, const struct selection *selection,
			      struct region_view *view)
{
	SCOPED(map_free) struct map times = { 0 }; /* by region and life, plus one */

	interned_for_each(sum, &profile->region_sums) {
		struct region_row *row = &view->rows[sum->region];
		const uint32_t life = profile->threads.items[sum->thread].life;
		const uint64_t before = map_get(&times, sum->region, life);
		const uint64_t own_ns = capped_sum(before - !!before, sum->time_ns);

		if (!is_chosen(selection, sum))
			continue;
		TRY_ALLOC(map_put(&times, sum->region, life, own_ns + 1));
		row->threads += !before;
		row->longest_ns = MAX(row->longest_ns, own_ns);
		row->visits = capped_sum(row->visits, sum->visits);
		row->time_ns = capped_sum(row->time_ns, sum->time_ns);
		recording_spread_add(&row->spread, &sum->spread);
	}
	interned_for_each(count, &profile->region_counts) {
		const struct profile_region_sum *sum = &profile->region_sums.items[count->sum];
		uint64_t *total =
			&view->counts[sum->region * view->counter_count + count->counter - 1];

		if (is_chosen(selection, sum))
			*total = capped_sum(*total == HPROF_UNKNOWN ? 0 : *total, count->value);
	}
	return NULL;
}

static void add_weights(const struct profile *profile, struct selection selection,
			struct region_view *view)
{
	selection.regions = NULL;
	interned_for_each(cost, &profile->costs)
		if (selection_includes(&selection, profile, cost))
			view->rows[cost->region].self_weight += cost->amount.weight;
	for (size_t region = MAX(profile->regions.count, 1); region--;) {
		struct region_row *row = &view->rows[region];

		row->region = region;
		row->total_weight += row->self_weight;
		if (region)
			view->rows[profile->regions.items[region].parent].total_weight +=
				row->total_weight;
	}
}

static int shortest_first(const void *left, const void *right, void *context)
{
	const struct region_row *rows = context;
	const struct region_row *a = &rows[*(const uint32_t *)left],
				*b = &rows[*(const uint32_t *)right];

	return COMPARE(a->time_ns, b->time_ns) ?: COMPARE(b, a);
}

/* The regions around a chosen one stay, to show where it is. */
static struct error *link_rows(const struct profile *profile, const struct selection *selection,
			       struct region_view *view)
{
	SCOPED(drop_memory) uint32_t *order = calloc(profile->regions.count + 1, sizeof(*order));
	SCOPED(drop_memory) bool *is_kept = calloc(profile->regions.count + 1, sizeof(*is_kept));
	size_t count = 0;

	TRY_ALLOC(order && is_kept);
	for (size_t region = interned_count(&profile->regions); region; region--) {
		const struct region_row *row = &view->rows[region];

		is_kept[region] |= (row->threads || row->total_weight) &&
				   (!selection->regions || selection->regions[region]);
		is_kept[profile->regions.items[region].parent] |= is_kept[region];
		if (is_kept[region])
			order[count++] = region;
	}
	qsort_r(order, count, sizeof(*order), shortest_first, view->rows);
	for (size_t i = 0; i < count; i++) {
		struct region_row *parent = &view->rows[profile->regions.items[order[i]].parent];

		view->rows[order[i]].next_sibling = parent->first_child;
		parent->first_child = order[i];
	}
	return NULL;
}

struct error *region_view_build(const struct profile *profile, const struct selection *selection,
				struct region_view *view)
{
	const size_t count = interned_count(&profile->regions) + 1;

	view->counter_count = interned_count(&profile->region_counters);
	view->rows = calloc(count, sizeof(*view->rows));
	view->counts = calloc(count * view->counter_count + 1, sizeof(*view->counts));
	TRY_ALLOC(view->rows && view->counts);
	for (size_t i = 0; i < count * view->counter_count; i++)
		view->counts[i] = HPROF_UNKNOWN;
	TRY(add_sums(profile, selection, view));
	add_weights(profile, *selection, view);
	return link_rows(profile, selection, view);
}

uint32_t region_view_next(const struct profile *profile, const struct region_view *view,
			  uint32_t region, bool descend)
{
	if (descend && view->rows[region].first_child)
		return view->rows[region].first_child;
	while (region && !view->rows[region].next_sibling)
		region = profile->regions.items[region].parent;
	return view->rows[region].next_sibling;
}

void region_view_free(struct region_view *view)
{
	free(view->rows);
	free(view->counts);
}
