// SPDX-License-Identifier: GPL-2.0-only
/* Sums the tree into rows. */
#include "profile/flat.h"

#include "profile/walk.h"

/*
 * A row's total is the weight that passes between entering its outermost frame on a path and
 * leaving that frame again, which counts recursion once.
 */
struct presence {
	uint64_t weight_before;
	uint32_t depth;
};

struct builder {
	const struct profile *profile;
	unsigned int keys;
	INTERNED(struct flat_row) groups, rows;
	VECTOR(struct presence) presences; /* by row */
	VECTOR(uint32_t) path;		   /* the rows of the frames that have been entered */
	struct flat_row group;
	uint64_t weight;
};

static void builder_free(struct builder *builder)
{
	interned_free(&builder->groups);
	interned_free(&builder->rows);
	vector_free(&builder->presences);
	vector_free(&builder->path);
}

static struct error *group_of(void *context, const struct profile_cost *cost, uint32_t *group)
{
	struct builder *builder = context;
	const struct profile *profile = builder->profile;
	struct flat_row key = { 0 };

	if (builder->keys & FLAT_THREAD)
		key.thread = cost->thread;
	if (builder->keys & (FLAT_THREAD | FLAT_PROCESS))
		key.process = profile->threads.items[cost->thread].process;
	if (builder->keys & (FLAT_THREAD | FLAT_PROCESS | FLAT_COMMAND))
		key.command = profile_process_of(profile, cost->thread)->name;
	TRY_ALLOC(*group = intern(&builder->groups, &key, line));
	return NULL;
}

static struct error *begin_group(void *context, uint32_t group)
{
	struct builder *builder = context;

	builder->group = builder->groups.items[group];
	return NULL;
}

static uint32_t row_of(struct builder *builder, const struct flat_row *key)
{
	uint32_t row = intern(&builder->rows, key, line);

	while (builder->presences.count <= row)
		if (!vector_push(&builder->presences, (struct presence){ 0 }))
			return 0;
	return row;
}

static uint32_t scopes_that_count(const struct builder *builder, const struct profile_frame *frame)
{
	if (!(builder->keys & FLAT_CODE_KEYS))
		return 0;
	return builder->keys & (FLAT_LINE | FLAT_INLINED) ? frame->scope_count : 1;
}

static struct error *enter(void *context, const struct profile_frame *frame)
{
	struct builder *builder = context;
	const struct profile_scope *scope = profile_scopes_of(builder->profile, frame);

	for (uint32_t left = scopes_that_count(builder, frame); left; left--, scope++) {
		struct flat_row key = builder->group;

		if (builder->keys & FLAT_LINE) {
			key.file = scope->file;
			key.line = scope->line;
		}
		if (builder->keys & FLAT_FUNCTION || (builder->keys & FLAT_LINE && !key.file))
			key.function = scope->function;
		if (builder->keys & FLAT_IMAGE || key.function)
			key.image = frame->image;
		key.only_function = scope->function;

		uint32_t row = row_of(builder, &key);

		TRY_ALLOC(row && vector_push(&builder->path, row));
		if (builder->rows.items[row].only_function != scope->function)
			builder->rows.items[row].only_function = 0;
		if (!builder->presences.items[row].depth++)
			builder->presences.items[row].weight_before = builder->weight;
	}
	return NULL;
}

static struct error *add_cost(void *context, const struct profile_cost *cost)
{
	struct builder *builder = context;
	size_t depth = builder->path.count;
	uint32_t row = depth ? builder->path.items[depth - 1] : row_of(builder, &builder->group);

	TRY_ALLOC(row);
	amount_add(&builder->rows.items[row].self, &cost->amount);
	if (!depth)
		builder->rows.items[row].total_weight += cost->amount.weight;
	builder->weight += cost->amount.weight;
	return NULL;
}

static void leave(void *context, const struct profile_frame *frame)
{
	struct builder *builder = context;

	for (uint32_t left = scopes_that_count(builder, frame); left; left--) {
		uint32_t row = builder->path.items[--builder->path.count];
		struct presence *presence = &builder->presences.items[row];

		if (!--presence->depth)
			builder->rows.items[row].total_weight +=
				builder->weight - presence->weight_before;
	}
}

int flat_compare_keys(const struct flat_row *a, const struct flat_row *b)
{
	return strcmp(a->command ?: "", b->command ?: "") ?: COMPARE(a->process, b->process) ?:
	       COMPARE(a->thread, b->thread) ?: COMPARE(a->image, b->image) ?:
	       COMPARE(a->function, b->function) ?: strcmp(a->file ?: "", b->file ?: "") ?:
	       COMPARE(a->line, b->line);
}

static int by_self(const void *left, const void *right)
{
	const struct flat_row *a = left, *b = right;

	if (a->self.weight != b->self.weight)
		return COMPARE(b->self.weight, a->self.weight);
	return COMPARE(b->total_weight, a->total_weight) ?: flat_compare_keys(a, b);
}

static int by_total(const void *left, const void *right)
{
	const struct flat_row *a = left, *b = right;

	return COMPARE(b->total_weight, a->total_weight) ?: by_self(a, b);
}

struct error *flat_view_build(const struct profile *profile, const struct selection *selection,
			      unsigned int keys, enum flat_order order, struct flat_view *view)
{
	static const struct profile_walker walker = { group_of, begin_group, enter, add_cost,
						      leave };
	SCOPED(builder_free) struct builder builder = { .profile = profile, .keys = keys };

	TRY(profile_walk(profile, selection, &walker, &builder));
	interned_for_each(row, &builder.rows)
		TRY_ALLOC(vector_push(&view->rows, *row));
	vector_sort(&view->rows, order == FLAT_BY_TOTAL ? by_total : by_self);
	return NULL;
}

void flat_view_free(struct flat_view *view)
{
	vector_free(&view->rows);
}
