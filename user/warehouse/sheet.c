// SPDX-License-Identifier: GPL-2.0-only
/* Joins the regions' costs in an event with their visits and times. */
#include "warehouse/sheet.h"

#include <errno.h>
#include <inttypes.h>

static struct error *refuse_event(const struct stored_run *run, const char *event)
{
	SCOPED(buffer_free) struct buffer known = { 0 };

	vector_for_each(total, &run->totals)
		buffer_printf(&known, "%s%s", known.size ? ", " : "", total->event);
	return error_coded(ENOENT, "run %" PRId64 " has no event '%s'; it has %s", run->id, event,
			   known.size ? buffer_text(&known) : "none");
}

/* NULL if memory ran out. */
static struct sheet_region *region_named(struct run_sheet *sheet, struct map *numbers,
					 const char *name)
{
	struct sheet_region region = { .row.kind = SYMBOL_REGION };

	if (!(region.row.name = strings_intern(&sheet->costs.strings, name)))
		return NULL;
	if (!map_get(numbers, (uintptr_t)region.row.name, 0) &&
	    !(vector_push(&sheet->regions, region) &&
	      map_put(numbers, (uintptr_t)region.row.name, 0, sheet->regions.count)))
		return NULL;
	return &sheet->regions.items[map_get(numbers, (uintptr_t)region.row.name, 0) - 1];
}

static int compare_functions(const void *left, const void *right)
{
	const struct summary_row *a = left, *b = right;

	return COMPARE(b->cost.self, a->cost.self)
		       ?: COMPARE(b->cost.total, a->cost.total) ?: strcmp(a->name, b->name);
}

static int compare_regions(const void *left, const void *right)
{
	const struct sheet_region *a = left, *b = right;

	return COMPARE(b->time_ns, a->time_ns)
		       ?: COMPARE(b->row.cost.total, a->row.cost.total)
				  ?: strcmp(a->row.name, b->row.name);
}

struct error *warehouse_read_sheet(struct warehouse *warehouse, const struct stored_run *run,
				   const char *event, struct run_sheet *sheet)
{
	const struct run_total *total = stored_run_total(run, event);
	SCOPED(map_free) struct map numbers = { 0 };
	struct sheet_region *region;

	if (!total)
		return event ? refuse_event(run, event) : NULL;
	sheet->total = *total;
	TRY(warehouse_read_summary(warehouse, run, total->event, &sheet->costs));
	TRY(warehouse_read_summary(warehouse, run, REGION_TIME_EVENT, &sheet->times));
	vector_for_each(row, &sheet->costs.rows) {
		if (row->kind == SYMBOL_FUNCTION) {
			TRY_ALLOC(vector_push(&sheet->functions, *row));
			continue;
		}
		TRY_ALLOC(region = region_named(sheet, &numbers, row->name));
		region->row.cost = row->cost;
	}
	vector_for_each(row, &sheet->times.rows) {
		if (row->kind != SYMBOL_REGION)
			continue;
		TRY_ALLOC(region = region_named(sheet, &numbers, row->name));
		region->visits = row->cost.total_samples;
		region->time_ns = row->cost.total;
	}
	vector_sort(&sheet->functions, compare_functions);
	vector_sort(&sheet->regions, compare_regions);
	return NULL;
}

void run_sheet_free(struct run_sheet *sheet)
{
	vector_free(&sheet->functions);
	vector_free(&sheet->regions);
	run_summary_free(&sheet->costs);
	run_summary_free(&sheet->times);
}
