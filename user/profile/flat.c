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

	/* Over ranks, a row is in one group of each. The last of them, and the weights before it.
	 */
	uint32_t group;
	uint64_t self_before, total_before;
};

/* A frame's rows, which are looked up once for each group and not for each context. */
struct span {
	uint32_t group, first, count;
};

struct builder {
	const struct profile *profile;
	unsigned int keys;
	INTERNED(struct flat_row) groups, rows;
	VECTOR(struct presence) presences; /* by row */
	VECTOR(uint32_t) path;		   /* the rows of the frames that have been entered */
	struct span *spans;		   /* by frame */
	VECTOR(uint32_t) span_rows;
	struct flat_row group;
	uint32_t group_number;
	uint64_t weight;
};

static void builder_free(struct builder *builder)
{
	interned_free(&builder->groups);
	interned_free(&builder->rows);
	vector_free(&builder->presences);
	vector_free(&builder->path);
	vector_free(&builder->span_rows);
	free(builder->spans);
}

static struct error *group_of(void *context, const struct profile_cost *cost, uint32_t *group)
{
	struct builder *builder = context;
	const struct profile *profile = builder->profile;
	struct flat_row key = { 0 };

	if (builder->keys & FLAT_RUN)
		key.run_plus_one = profile_process_of(profile, cost->thread)->run + 1;
	if (builder->keys & (FLAT_RANK | FLAT_OVER_RANKS))
		key.rank_plus_one = profile_process_of(profile, cost->thread)->rank_plus_one;
	if (builder->keys & FLAT_CPU)
		key.cpu_plus_one = cost->cpu_plus_one;
	if (builder->keys & FLAT_REGION)
		key.region = cost->region;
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
	if (builder->keys & FLAT_OVER_RANKS)
		builder->group.rank_plus_one = 0;
	builder->group_number = group;
	builder->span_rows.count = 0;
	return NULL;
}

/* Books what the row has gained as the share of its last group's rank. */
static void settle_rank(struct builder *builder, uint32_t number)
{
	struct flat_row *row = &builder->rows.items[number];
	struct presence *presence = &builder->presences.items[number];
	const uint32_t rank_plus_one = builder->groups.items[presence->group].rank_plus_one;

	if (rank_plus_one) {
		rank_spread_add(&row->self_by_rank, rank_plus_one - 1,
				row->self.weight - presence->self_before);
		rank_spread_add(&row->total_by_rank, rank_plus_one - 1,
				row->total_weight - presence->total_before);
	}
	presence->group = builder->group_number;
	presence->self_before = row->self.weight;
	presence->total_before = row->total_weight;
}

static uint32_t row_of(struct builder *builder, const struct flat_row *key)
{
	uint32_t row = intern(&builder->rows, key, line);

	while (builder->presences.count <= row)
		if (!vector_push(&builder->presences, (struct presence){ 0 }))
			return 0;
	if (builder->keys & FLAT_OVER_RANKS && row &&
	    builder->presences.items[row].group != builder->group_number)
		settle_rank(builder, row);
	return row;
}

static struct error *add_span_row(struct builder *builder, const struct profile_frame *frame,
				  const struct profile_scope *scope, uint32_t function,
				  uint32_t loop)
{
	struct flat_row key = builder->group;
	unsigned int keys = builder->keys;

	if (keys & (FLAT_LINE | FLAT_FILE | FLAT_INSTRUCTION))
		key.file = scope->file;
	if (keys & (FLAT_LINE | FLAT_INSTRUCTION))
		key.line = scope->line;
	if (keys & FLAT_LOOP)
		key.loop = loop;
	if (keys & FLAT_INSTRUCTION &&
	    builder->profile->images.items[frame->image].kind != IMAGE_NAMED)
		key.offset = frame->offset;
	if (keys & (FLAT_FUNCTION | FLAT_LOOP | FLAT_INSTRUCTION) ||
	    (keys & FLAT_LINE && !key.file))
		key.function = function;
	if (keys & FLAT_IMAGE || key.function || (keys & FLAT_FILE && !key.file))
		key.image = frame->image;
	key.only_function = function;

	uint32_t row = row_of(builder, &key);

	TRY_ALLOC(row && builder->span_rows.count < UINT32_MAX &&
		  vector_push(&builder->span_rows, row));
	if (builder->rows.items[row].only_function != function)
		builder->rows.items[row].only_function = 0;
	return NULL;
}

/* The rows that a frame is in, from the outermost to the one that gets its Self. */
static struct error *add_span_rows(struct builder *builder, const struct profile_frame *frame)
{
	const struct profile_function *functions = builder->profile->functions.items;
	const struct profile_scope *scopes = profile_scopes_of(builder->profile, frame);
	unsigned int keys = builder->keys;
	bool by_place = keys & (FLAT_LINE | FLAT_FILE);
	uint32_t holder = scopes->function, function = holder, loop = 0;

	if (!by_place && !(keys & (FLAT_INLINED | FLAT_LOOP | FLAT_INSTRUCTION)))
		return add_span_row(builder, frame, scopes, holder, 0);
	for (uint32_t i = 0; i < frame->scope_count; i++) {
		bool is_loop = functions[scopes[i].function].is_loop;
		bool is_last = i + 1 == frame->scope_count;
		bool counts = is_last || !functions[scopes[i + 1].function].is_loop;

		*(is_loop ? &loop : &function) = scopes[i].function;
		if (keys & FLAT_INSTRUCTION)
			counts = is_last;
		else if (keys & FLAT_LOOP && !by_place)
			counts = is_loop || (is_last && !loop);
		if (!counts)
			continue;

		bool of_holder =
			keys & FLAT_INSTRUCTION || (!loop && !by_place && !(keys & FLAT_INLINED));

		TRY(add_span_row(builder, frame, &scopes[i], of_holder ? holder : function, loop));
	}
	return NULL;
}

static struct span *span_of(const struct builder *builder, const struct profile_frame *frame)
{
	return &builder->spans[frame - builder->profile->frames.items];
}

static struct error *enter(void *context, const struct profile_frame *frame)
{
	struct builder *builder = context;
	struct span *span = span_of(builder, frame);

	if (!(builder->keys & FLAT_CODE_KEYS))
		return NULL;
	if (span->group != builder->group_number) {
		*span = (struct span){ builder->group_number, builder->span_rows.count, 0 };
		TRY(add_span_rows(builder, frame));
		span->count = builder->span_rows.count - span->first;
	}
	for (uint32_t i = 0; i < span->count; i++) {
		uint32_t row = builder->span_rows.items[span->first + i];

		TRY_ALLOC(vector_push(&builder->path, row));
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

	for (uint32_t left = span_of(builder, frame)->count; left; left--) {
		uint32_t row = builder->path.items[--builder->path.count];
		struct presence *presence = &builder->presences.items[row];

		if (!--presence->depth)
			builder->rows.items[row].total_weight +=
				builder->weight - presence->weight_before;
	}
}

int flat_compare_keys(const struct flat_row *a, const struct flat_row *b)
{
	return COMPARE(a->run_plus_one, b->run_plus_one) ?: COMPARE(a->rank_plus_one, b->rank_plus_one) ?:
	       COMPARE(a->cpu_plus_one, b->cpu_plus_one) ?: strcmp(a->command ?: "", b->command ?: "") ?: COMPARE(a->process, b->process) ?:
	       COMPARE(a->thread, b->thread) ?: COMPARE(a->region, b->region) ?: COMPARE(a->image, b->image) ?:
	       COMPARE(a->function, b->function) ?: strcmp(a->file ?: "", b->file ?: "") ?:
	       COMPARE(a->line, b->line) ?: COMPARE(a->loop, b->loop) ?: COMPARE(a->offset, b->offset);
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

	TRY_ALLOC(builder.spans = calloc(profile->frames.count + 1, sizeof(*builder.spans)));
	TRY(profile_walk(profile, selection, &walker, &builder));
	for (uint32_t row = 1; keys & FLAT_OVER_RANKS && row < builder.rows.count; row++)
		settle_rank(&builder, row);
	interned_for_each(row, &builder.rows)
		TRY_ALLOC(vector_push(&view->rows, *row));
	vector_sort(&view->rows, order == FLAT_BY_TOTAL ? by_total : by_self);
	return NULL;
}

void flat_view_free(struct flat_view *view)
{
	vector_free(&view->rows);
}
