// SPDX-License-Identifier: GPL-2.0-only
/* The course of a comparison, the order of its rows, and what follows from them. */
#include <math.h>

#include "base/formatted.h"
#include "profile/diff_steps.h"

#define MAX_LINES 3	   /* below a flagged function */
#define MIN_LINE_PART 0.15 /* of its change */
#define MOST 0.6

struct error *diff_note(struct diff *diff, const char *format, ...)
{
	SCOPED(drop_memory) char *text = FORMATTED(format);
	const char *kept = text ? strings_intern(&diff->strings, text) : NULL;

	TRY_ALLOC(kept && vector_push(&diff->notes, kept));
	return NULL;
}

static double size_of(const struct diff *diff, const struct diff_row *row)
{
	return MAX(row->estimate.mean[DIFF_A], row->estimate.mean[DIFF_B] / diff->shift);
}

struct ordering {
	const struct diff *diff;
	const struct diff_row *rows;
	enum diff_view view;
};

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct ordering *by = context;
	const struct diff_row *a = &by->rows[*(const uint32_t *)left];
	const struct diff_row *b = &by->rows[*(const uint32_t *)right];
	int order = COMPARE(a->parent, b->parent) ?: COMPARE(a->relation, b->relation);

	if (by->view == DIFF_SOURCE)
		order = strcmp(a->file ?: "", b->file ?: "") ?: COMPARE(a->is_gone, b->is_gone) ?:
			COMPARE(a->line, b->line);
	if (!order && by->view != DIFF_TOP_DOWN)
		order = COMPARE(b->estimate.flagged * fabs(b->estimate.change),
				a->estimate.flagged * fabs(a->estimate.change));
	return order ?: COMPARE(size_of(by->diff, b), size_of(by->diff, a)) ?: COMPARE(a, b);
}

/* From an order by parent to one that is depth first. A row's number is above its parent's. */
static struct error *nest(struct diff_table *table)
{
	struct span {
		uint32_t size, next_place;
	};
	SCOPED(drop_memory) struct span *spans = calloc(table->rows.count + 1, sizeof(*spans));
	SCOPED(drop_memory) uint32_t *nested = calloc(table->rows.count + 1, sizeof(*nested));

	TRY_ALLOC(spans && nested);
	for (size_t row = interned_count(&table->rows); row; row--)
		spans[table->rows.items[row].parent].size += ++spans[row].size;
	vector_for_each(row, &table->order) {
		struct span *parent = &spans[table->rows.items[*row].parent];

		nested[parent->next_place] = *row;
		spans[*row].next_place = parent->next_place + 1;
		parent->next_place += spans[*row].size;
	}
	for (size_t i = 0; i < table->order.count; i++)
		table->order.items[i] = nested[i];
	return NULL;
}

static struct error *finish_table(struct diff *diff, enum diff_view view, struct diff_table *table)
{
	TRY(diff_estimate_rows(diff, table));
	for (uint32_t row = 1; row < table->rows.count; row++)
		TRY_ALLOC(vector_push(&table->order, row));
	if (table->order.count)
		qsort_r(table->order.items, table->order.count, sizeof(uint32_t), compare_rows,
			&(struct ordering){ diff, table->rows.items, view });
	return nest(table);
}

/* Keeps a row's list short, and in the order of the changes. */
static void attach_line(struct diff *diff, struct diff_row *row, uint32_t number)
{
	struct diff_row *lines = diff->lines.rows.items;
	double part = lines[number].estimate.change / row->estimate.change;
	uint32_t *link = &row->first_line;

	if (part < MIN_LINE_PART)
		return;
	while (*link && lines[*link].estimate.change / row->estimate.change >= part)
		link = &lines[*link].next_line;
	lines[number].next_line = *link;
	*link = number;
	link = &row->first_line;
	for (int kept = 0; *link && kept < MAX_LINES; kept++)
		link = &lines[*link].next_line;
	*link = 0;
}

static struct error *find_changed_lines(struct diff *diff)
{
	const unsigned int keys = diff->request.keys;

	if (diff->request.view != DIFF_FLAT || !(keys & FLAT_FUNCTION) ||
	    keys & (FLAT_LINE | FLAT_INSTRUCTION) || diff->table.by_total ||
	    !diff_count_flagged(&diff->table))
		return NULL;
	TRY(diff_sum_rows(diff, DIFF_FLAT, keys | FLAT_LINE, &diff->lines));
	TRY(diff_estimate_rows(diff, &diff->lines));
	for (uint32_t number = 1; number < diff->lines.rows.count; number++) {
		struct diff_row key = diff->lines.rows.items[number];
		uint32_t row;

		if (!key.line)
			continue;
		key.file = keys & FLAT_FILE ? key.file : NULL;
		key.line = 0;
		key.is_gone = false;
		TRY_ALLOC(row = intern(&diff->table.rows, &key, is_gone));
		if (diff->table.rows.items[row].estimate.flagged)
			attach_line(diff, &diff->table.rows.items[row], number);
	}
	return NULL;
}

struct error *diff_build(struct diff *diff, const struct diff_request *request)
{
	const enum diff_view view = request->view;

	diff->request = *request;
	TRY(diff_pair_runs(diff));
	diff_estimate_total(diff);
	TRY(diff_match_names(diff));
	TRY(diff_match_lines(diff));
	TRY(diff_match_loops(diff));
	TRY(diff_sum_rows(diff, DIFF_FLAT, FLAT_IMAGE | FLAT_FUNCTION, &diff->functions));
	TRY(diff_find_shift(diff));
	TRY(finish_table(diff, DIFF_FLAT, &diff->functions));

	diff->table.by_total = view == DIFF_TOP_DOWN || view == DIFF_NEIGHBOURS ||
			       (view != DIFF_BOTTOM_UP && request->by_total);
	TRY(diff_sum_rows(diff, view, request->keys, &diff->table));
	TRY(finish_table(diff, view, &diff->table));
	TRY(find_changed_lines(diff));
	return diff_note_doubts(diff);
}

void diff_free(struct diff *diff)
{
	for_each_side(side) {
		free(diff->sides[side].repeat_of_run);
		free(diff->sides[side].sites);
		vector_free(&diff->sides[side].files);
		map_free(&diff->sides[side].file_numbers);
	}
	vector_free(&diff->repeats);
	diff_table_free(&diff->table);
	diff_table_free(&diff->functions);
	diff_table_free(&diff->lines);
	vector_free(&diff->notes);
	strings_free(&diff->strings);
}

size_t diff_count_flagged(const struct diff_table *table)
{
	size_t count = 0;

	interned_for_each(row, &table->rows)
		count += row->estimate.flagged;
	return count;
}

const struct diff_row *diff_main_change(const struct diff *diff)
{
	const struct diff_row *rows = diff->table.rows.items, *greatest = NULL, *deepest;

	interned_for_each(row, &diff->table.rows)
		if (row->estimate.flagged &&
		    (!greatest || fabs(row->estimate.change) > fabs(greatest->estimate.change)))
			greatest = row;
	if (!greatest || diff->request.view != DIFF_TOP_DOWN)
		return greatest;
	deepest = greatest;
	vector_for_each(number, &diff->table.order) {
		const struct diff_row *row = &rows[*number];

		if (&rows[row->parent] == deepest && row->estimate.flagged &&
		    row->estimate.change / greatest->estimate.change >= MOST)
			deepest = row;
	}
	return deepest;
}

/* Of the function that grew most for its size. */
static struct diff_gate steepest_growth(const struct diff *diff)
{
	struct diff_gate gate = { DIFF_GATE_ONE_FUNCTION, 0, NULL };

	interned_for_each(row, &diff->functions.rows) {
		const struct diff_estimate *cost = &row->estimate;

		if (cost->flagged && cost->change > gate.growth * cost->mean[DIFF_A] &&
		    diff_part_of_total(diff, cost->mean[DIFF_A]) >= DIFF_GATE_MIN_SHARE) {
			gate.growth = cost->change / cost->mean[DIFF_A];
			gate.row = row;
		}
	}
	return gate;
}

struct diff_gate diff_gate(const struct diff *diff, double limit, double function_limit)
{
	const double total = diff_part_of_total(diff, diff->total.change);
	const double reach = total + diff_part_of_total(diff, diff->total.margin);
	const struct diff_gate steepest = steepest_growth(diff);
	const struct diff_row *worst = NULL;
	double net = 0;

	/* Net, so that a cost which only moved to another function is no regression. */
	interned_for_each(row, &diff->functions.rows) {
		if (!row->estimate.flagged)
			continue;
		net += diff_part_of_total(diff, row->estimate.change);
		if (row->estimate.change > (worst ? worst->estimate.change : 0))
			worst = row;
	}
	if (diff->total.flagged && total > limit)
		return (struct diff_gate){ DIFF_GATE_TOTAL, total, worst };
	if (net > MAX(limit, diff->request.min_change) && reach > limit)
		return (struct diff_gate){ DIFF_GATE_FUNCTIONS, net, worst };
	if (steepest.growth > function_limit)
		return steepest;
	return (struct diff_gate){ reach > limit ? DIFF_GATE_UNSURE : DIFF_GATE_PASSED, reach,
				   NULL };
}
