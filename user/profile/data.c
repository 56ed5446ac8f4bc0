// SPDX-License-Identifier: GPL-2.0-only
/* Sums costs by their data. */
#include "profile/data.h"

/* On both architectures. A tag in a user's pointer is not so high. */
static bool is_kernel_address(uint64_t address)
{
	return address >> 56 == 0xff;
}

static uint32_t function_of(const struct profile *profile, uint32_t node, bool inlined)
{
	if (!node)
		return 0;

	const struct profile_frame *leaf = &profile->frames.items[profile->nodes.items[node].frame];

	return profile_scopes_of(profile, leaf)[inlined ? leaf->scope_count - 1 : 0].function;
}

/* `visitors` has each row with each thread that touched it. */
static struct error *add_cost(const struct profile *profile, const struct profile_cost *cost,
			      bool inlined, struct map *visitors, struct data_view *view)
{
	const struct profile_process *process = profile_process_of(profile, cost->thread);
	uint64_t address = profile->data.items[cost->datum].address;
	struct data_row key = { address, process->run,
				.process = is_kernel_address(address)
						   ? 0
						   : profile->threads.items[cost->thread].process };
	struct data_touch touch = { .row = intern(&view->rows, &key, process),
				    .function = function_of(profile, cost->node, inlined) };
	uint32_t number = intern(&view->touches, &touch, function);
	size_t before = visitors->count;

	TRY_ALLOC(touch.row && number &&
		  map_put(visitors, touch.row, profile->threads.items[cost->thread].life, true));
	view->rows.items[touch.row].thread_count += visitors->count - before;
	amount_add(&view->rows.items[touch.row].amount, &cost->amount);
	amount_add(&view->touches.items[number].amount, &cost->amount);
	return NULL;
}

static int compare_touches(const void *left, const void *right)
{
	const struct data_touch *a = left, *b = right;

	if (a->row != b->row)
		return COMPARE(a->row, b->row);
	return COMPARE(b->amount.weight, a->amount.weight) ?: COMPARE(a->function, b->function);
}

static int compare_rows(const void *left, const void *right)
{
	const struct data_row *a = left, *b = right;

	if (a->amount.weight != b->amount.weight)
		return COMPARE(b->amount.weight, a->amount.weight);
	return COMPARE(a->run, b->run) ?: COMPARE(a->process, b->process) ?: COMPARE(a->address, b->address);
}

struct error *data_view_build(const struct profile *profile, const struct selection *selection,
			      bool inlined, struct data_view *view)
{
	SCOPED(map_free) struct map visitors = { 0 };

	interned_for_each(cost, &profile->costs) {
		if (!selection_includes(selection, profile, cost))
			continue;
		if (cost->datum)
			TRY(add_cost(profile, cost, inlined, &visitors, view));
		else
			amount_add(&view->unaddressed, &cost->amount);
	}
	if (!view->rows.count)
		return NULL;
	interned_drop_index(&view->rows);
	interned_drop_index(&view->touches);
	qsort(view->touches.items + 1, interned_count(&view->touches), sizeof(struct data_touch),
	      compare_touches);
	for (size_t i = 1; i < view->touches.count; i++) {
		struct data_row *row = &view->rows.items[view->touches.items[i].row];

		if (!row->touch_count++)
			row->first_touch = i;
	}
	qsort(view->rows.items + 1, interned_count(&view->rows), sizeof(struct data_row),
	      compare_rows);
	return NULL;
}

void data_view_free(struct data_view *view)
{
	interned_free(&view->rows);
	interned_free(&view->touches);
}
