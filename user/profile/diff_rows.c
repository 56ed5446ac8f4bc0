// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sums both profiles into one table, run by run. The sides' own views cannot be joined instead:
 * rows that become one, such as a function and its clone, may be on one stack.
 */
#include "profile/diff_steps.h"
#include "profile/tree.h"
#include "profile/walk.h"

#define OWNER_KEYS (FLAT_COMMAND | FLAT_PROCESS | FLAT_THREAD)

struct group {
	const char *command, *thread, *region;
	uint32_t repeat, cpu_plus_one;
	bool is_cut;
};

/* A row's total is what passes between its outermost entry on a path and leaving that again. */
struct presence {
	struct amount before;
	uint32_t depth;
};

/* A scope that has been entered. Either row may be 0. */
struct level {
	const struct diff_site *site;
	uint32_t row, second_row;
};

struct builder {
	struct diff *diff;
	struct diff_table *table;
	enum diff_view view;
	unsigned int keys;
	int side;
	INTERNED(struct group) groups;
	struct group group;
	VECTOR(struct presence) presences; /* by row */
	VECTOR(struct level) path;
	struct amount passed;
	bool failed; /* for lack of memory */
};

static void builder_free(struct builder *builder)
{
	interned_free(&builder->groups);
	vector_free(&builder->presences);
	vector_free(&builder->path);
}

static struct error *share_name(struct builder *builder, const char *name, const char **shared)
{
	const struct diff_side *side = &builder->diff->sides[builder->side];

	*shared = name == side->command ? side->shared_command
					: strings_intern(&builder->diff->strings, name);
	TRY_ALLOC(*shared);
	return NULL;
}

/* IDs differ from run to run, so processes and threads go by their names. */
static struct error *group_of(void *context, const struct profile_cost *cost, uint32_t *group)
{
	struct builder *builder = context;
	const struct diff_side *side = &builder->diff->sides[builder->side];
	const struct profile *profile = side->profile;
	struct group key = {
		.repeat = diff_repeat_of(side, cost),
		.cpu_plus_one = builder->keys & FLAT_CPU ? cost->cpu_plus_one : 0,
		.is_cut = builder->view == DIFF_TOP_DOWN && stop_is_cut(cost->stop),
	};

	*group = 0;
	if (!key.repeat)
		return NULL;
	if (builder->keys & OWNER_KEYS)
		key.command = profile_process_of(profile, cost->thread)->name;
	if (builder->keys & FLAT_THREAD)
		key.thread = profile->threads.items[cost->thread].name;
	if (builder->keys & FLAT_REGION && cost->region)
		TRY_ALLOC(key.region = strings_intern(&builder->diff->strings,
						      profile->regions.items[cost->region].label));
	TRY_ALLOC(*group = intern(&builder->groups, &key, is_cut));
	return NULL;
}

static uint32_t row_of(struct builder *builder, struct diff_row key, const struct diff_site *site)
{
	key.shown_as = site ? site->function : key.function;

	uint32_t number = intern(&builder->table->rows, &key, is_gone);

	while (number && builder->presences.count <= number)
		if (!vector_push(&builder->presences, (struct presence){ 0 }))
			number = 0;
	builder->failed |= !number;
	if (!number)
		return 0;

	struct diff_row *row = &builder->table->rows.items[number];

	if (row->shown_as != key.shown_as)
		row->shown_as = NULL;
	if (site && key.line && builder->side == DIFF_A)
		row->line_in_a = site->own_line;
	return number;
}

static bool add_to_cell(struct diff_table *table, uint32_t row, uint32_t repeat,
			const struct amount *amount)
{
	uint32_t cell = intern(&table->cells, (&(struct diff_cell){ row, repeat, { 0 } }), repeat);

	if (cell)
		amount_add(&table->cells.items[cell].amount, amount);
	return cell;
}

static void credit(struct builder *builder, uint32_t number, const struct amount *amount,
		   bool is_total)
{
	struct diff_row *row = &builder->table->rows.items[number];

	amount_add(is_total ? &row->total[builder->side] : &row->self[builder->side], amount);
	if (is_total == builder->table->by_total)
		builder->failed |=
			!add_to_cell(builder->table, number, builder->group.repeat - 1, amount);
}

static void enter_row(struct builder *builder, uint32_t row)
{
	if (row && !builder->presences.items[row].depth++)
		builder->presences.items[row].before = builder->passed;
}

static void leave_row(struct builder *builder, uint32_t row)
{
	if (!row || --builder->presences.items[row].depth)
		return;

	const struct amount *before = &builder->presences.items[row].before;
	struct amount within = { .samples = builder->passed.samples - before->samples,
				 .weight = builder->passed.weight - before->weight };

	credit(builder, row, &within, true);
}

static struct diff_row owner_key(const struct builder *builder)
{
	return (struct diff_row){ .command = builder->group.command,
				  .thread = builder->group.thread,
				  .region = builder->group.region,
				  .cpu_plus_one = builder->group.cpu_plus_one };
}

static void set_line(struct diff_row *key, const struct diff_site *site)
{
	key->file = site->file;
	key->line = site->line;
	key->is_gone = site->is_gone;
}

static uint32_t flat_row(struct builder *builder, const struct diff_site *site,
			 const struct profile_frame *frame)
{
	const unsigned int keys = builder->keys;
	const struct profile *profile = builder->diff->sides[builder->side].profile;
	struct diff_row key = owner_key(builder);

	if (keys & FLAT_LINE)
		set_line(&key, site);
	if (keys & FLAT_FILE)
		key.file = site->file;
	if (keys & FLAT_LOOP)
		key.loop = site->loop;
	if (keys & FLAT_INSTRUCTION && profile->images.items[frame->image].kind != IMAGE_NAMED)
		key.offset = frame->offset;
	if (keys & (FLAT_FUNCTION | FLAT_LOOP | FLAT_INSTRUCTION) ||
	    (keys & FLAT_LINE && !key.file))
		key.function = site->function;
	if (keys & FLAT_IMAGE || key.function)
		key.image = site->image;
	return row_of(builder, key, site);
}

static uint32_t child_row(struct builder *builder, uint32_t parent, struct diff_row key)
{
	const struct diff_row *above = parent ? &builder->table->rows.items[parent] : NULL;

	/* Direct recursion is one row, as its depth depends on the compiler. */
	if (above && above->function == key.function && above->image == key.image &&
	    (!key.loop || above->loop == key.loop))
		return parent;
	key.parent = parent;
	key.depth = above ? above->depth + 1 : 0;
	return row_of(builder, key, NULL);
}

static uint32_t named_row(struct builder *builder, const char *name)
{
	struct diff_row key = owner_key(builder);

	if (name) {
		key.function = strings_intern(&builder->diff->strings, name);
		builder->failed |= !key.function;
	}
	return row_of(builder, key, NULL);
}

static uint32_t neighbour_row(struct builder *builder, const struct diff_site *site,
			      enum diff_relation relation)
{
	return row_of(builder,
		      (struct diff_row){ .image = site->image,
					 .function = site->function,
					 .relation = relation },
		      site);
}

static void find_rows(struct builder *builder, const struct profile_frame *frame,
		      const struct level *above, struct level *level)
{
	const struct diff_site *site = level->site;
	const char *chosen = builder->diff->function;
	struct diff_row key = { .image = site->image, .function = site->function };

	switch (builder->view) {
	case DIFF_FLAT:
		level->row = flat_row(builder, site, frame);
		break;
	case DIFF_TOP_DOWN:
	case DIFF_BOTTOM_UP:
		if (!above && builder->group.is_cut)
			level->second_row = named_row(builder, TREE_CUT_NAME);
		key.loop = site->is_level ? site->loop : NULL;
		level->row = child_row(builder, above ? above->row : level->second_row, key);
		break;
	case DIFF_NEIGHBOURS:
		if (site->function == chosen) {
			level->row = neighbour_row(builder, site, DIFF_ITSELF);
			if (above && above->site->function != chosen)
				level->second_row =
					neighbour_row(builder, above->site, DIFF_CALLER);
		} else if (above && above->site->function == chosen) {
			level->row = neighbour_row(builder, site, DIFF_CALLEE);
		} else if (above && above->site->function == site->function) {
			level->row = above->row;
		}
		break;
	case DIFF_SOURCE:
		key.image = NULL;
		set_line(&key, site);
		if (site->innermost == chosen)
			level->row = row_of(builder, key, site);
		else if (site->function == chosen && above)
			level->row = above->row;
		break;
	}
}

static struct error *begin_group(void *context, uint32_t number)
{
	struct builder *builder = context;
	struct group *group = &builder->group;

	*group = builder->groups.items[number];
	if (group->command)
		TRY(share_name(builder, group->command, &group->command));
	return group->thread ? share_name(builder, group->thread, &group->thread) : NULL;
}

/* Where loops were found but are not wanted, the innermost stands for its function. */
static bool is_skipped(const struct builder *builder, const struct profile_frame *frame,
		       uint32_t scope)
{
	const struct profile *profile = builder->diff->sides[builder->side].profile;

	return !(builder->diff->request.keys & FLAT_LOOP) && scope + 1 < frame->scope_count &&
	       profile->functions.items[profile_scopes_of(profile, frame)[scope + 1].function]
		       .is_loop;
}

static struct error *enter(void *context, const struct profile_frame *frame)
{
	struct builder *builder = context;
	const struct diff_site *sites = builder->diff->sides[builder->side].sites;

	for (uint32_t i = 0; i < frame->scope_count; i++) {
		struct level level = { .site = &sites[frame->first_scope + i] };
		size_t depth = builder->path.count;

		if (is_skipped(builder, frame, i))
			continue;
		find_rows(builder, frame, depth ? &builder->path.items[depth - 1] : NULL, &level);
		TRY_ALLOC(!builder->failed && vector_push(&builder->path, level));
		enter_row(builder, level.row);
		enter_row(builder, level.second_row);
	}
	return NULL;
}

static struct error *add_cost(void *context, const struct profile_cost *cost)
{
	struct builder *builder = context;
	size_t depth = builder->path.count;
	uint32_t row = depth ? builder->path.items[depth - 1].row : 0;

	if (!depth && builder->view != DIFF_NEIGHBOURS && builder->view != DIFF_SOURCE) {
		bool names_code = builder->view != DIFF_FLAT || builder->keys & FLAT_FUNCTION_KEYS;

		if ((row = named_row(builder, names_code ? "[unknown]" : NULL)))
			credit(builder, row, &cost->amount, true);
	}
	if (row)
		credit(builder, row, &cost->amount, false);
	amount_add(&builder->passed, &cost->amount);
	return NULL;
}

static void leave(void *context, const struct profile_frame *frame)
{
	struct builder *builder = context;

	for (uint32_t i = 0; i < frame->scope_count; i++) {
		if (is_skipped(builder, frame, i))
			continue;

		const struct level *level = &builder->path.items[--builder->path.count];

		leave_row(builder, level->row);
		leave_row(builder, level->second_row);
	}
}

static struct error *walk_sides(struct diff *diff, enum diff_view view, unsigned int keys,
				struct diff_table *table)
{
	static const struct profile_walker walker = { .group_of = group_of,
						      .begin_group = begin_group,
						      .enter = enter,
						      .cost = add_cost,
						      .leave = leave };

	for_each_side(side) {
		SCOPED(builder_free)
		struct builder builder = {
			.diff = diff, .table = table, .view = view, .keys = keys, .side = side
		};

		TRY(profile_walk(diff->sides[side].profile, &diff->sides[side].selection, &walker,
				 &builder));
		TRY_ALLOC(!builder.failed);
	}
	return NULL;
}

/* A cell of the top-down tree, on its way up through its callers. */
struct climber {
	uint32_t cell, caller;
	uint32_t row; /* of the bottom-up tree */
};

static bool is_heavy(const struct diff *diff, const struct diff_row *row,
		     const struct amount totals[DIFF_SIDES])
{
	for_each_side(side)
		if ((double)row->self[side].weight >=
		    diff->request.min_share * (double)totals[side].weight)
			return true;
	return false;
}

static struct error *climb(const struct diff *diff, const struct diff_table *calls,
			   struct climber *climber, uint32_t depth, struct diff_table *table)
{
	const struct diff_row *caller = &calls->rows.items[climber->caller];
	const struct diff_cell *cell = &calls->cells.items[climber->cell];
	struct diff_row key = { .image = caller->image,
				.function = caller->function,
				.shown_as = caller->function,
				.loop = caller->loop,
				.parent = climber->row,
				.depth = depth };

	TRY_ALLOC(climber->row = intern(&table->rows, &key, is_gone));
	TRY_ALLOC(add_to_cell(table, climber->row, cell->repeat, &cell->amount));
	amount_add(&table->rows.items[climber->row].self[diff->repeats.items[cell->repeat].side],
		   &cell->amount);
	climber->caller = caller->parent;
	return NULL;
}

/* Level by level, so that only the callers of heavy rows are ever made. */
static struct error *invert(const struct diff *diff, const struct diff_table *calls,
			    struct diff_table *table)
{
	SCOPED(drop_vector) VECTOR(struct climber) climbers = { 0 };
	struct amount totals[DIFF_SIDES] = { 0 };

	vector_for_each(repeat, &diff->repeats)
		amount_add(&totals[repeat->side], &repeat->total);
	for (uint32_t cell = 1; cell < calls->cells.count; cell++)
		TRY_ALLOC(vector_push(&climbers,
				      (struct climber){ cell, calls->cells.items[cell].row, 0 }));
	for (uint32_t depth = 0; climbers.count && depth <= DIFF_MAX_CALLERS; depth++) {
		size_t kept = 0;

		vector_for_each(climber, &climbers)
			TRY(climb(diff, calls, climber, depth, table));
		vector_for_each(climber, &climbers)
			if (climber->caller &&
			    is_heavy(diff, &table->rows.items[climber->row], totals))
				climbers.items[kept++] = *climber;
		climbers.count = kept;
	}
	return NULL;
}

struct error *diff_sum_rows(struct diff *diff, enum diff_view view, unsigned int keys,
			    struct diff_table *table)
{
	const unsigned int pieces = FLAT_LINE | FLAT_LOOP | FLAT_INSTRUCTION;

	table->splits_functions =
		!table->by_total && (view == DIFF_SOURCE || (view == DIFF_FLAT && keys & pieces));
	if (view != DIFF_BOTTOM_UP)
		return walk_sides(diff, view, keys, table);

	SCOPED(diff_table_free) struct diff_table calls = { 0 };

	TRY(walk_sides(diff, view, keys, &calls));
	return invert(diff, &calls, table);
}

void diff_table_free(struct diff_table *table)
{
	interned_free(&table->rows);
	interned_free(&table->cells);
	vector_free(&table->order);
}
