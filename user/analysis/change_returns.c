// SPDX-License-Identifier: GPL-2.0-only
/* Changes that a later one of the same row undid. */
#include "analysis/change_steps.h"

#define LASTING_RUNS 12 /* a level that is left sooner was a bump */
#define SURE_ERRORS 3.5

/* A change that is in effect. */
struct standing {
	struct change *change;
	double size; /* what later ones have left of it */
};

struct row_changes {
	const struct change_limits *limits;
	VECTOR(struct standing) standing;
};

static bool is_noise(const struct row_changes *row, const struct change *first,
		     const struct change *last, double net)
{
	return fabs(net) <
		       SURE_ERRORS * hypot(first->point.before_error, last->point.after_error) ||
	       !size_matters(first, net, row->limits);
}

static struct standing *opposite_of(const struct row_changes *row, double size)
{
	struct standing *latest =
		row->standing.count ? &row->standing.items[row->standing.count - 1] : NULL;

	return latest && latest->size * size < 0 ? latest : NULL;
}

/* Of a bump, only what stays behind counts. Returns whether any of the later change is left. */
static bool level_bump(struct row_changes *row, struct change *later)
{
	for (struct standing *top; (top = opposite_of(row, change_size(later)));) {
		struct change *earlier = top->change;
		const double net = top->size + change_size(later);

		if (later->point.at >= earlier->point.at + LASTING_RUNS)
			break;
		if (is_noise(row, earlier, later, net)) {
			earlier->fate = later->fate = CHANGE_WENT_AWAY;
			row->standing.count--;
			return false;
		}
		if (net * top->size > 0) {
			earlier->point.after = earlier->point.before + net;
			earlier->point.after_error = later->point.after_error;
			earlier->vanishes = false;
			top->size = net;
			later->fate = CHANGE_WENT_AWAY;
			return false;
		}
		later->point.before = later->point.after - net;
		later->point.before_error = earlier->point.before_error;
		later->appears = earlier->vanishes && !later->point.before;
		earlier->fate = CHANGE_WENT_AWAY;
		row->standing.count--;
	}
	return true;
}

/* The repair of a regression is no news, but the loss of an improvement is. */
static bool undo_earlier(struct row_changes *row, struct change *later)
{
	double left = change_size(later);

	for (struct standing *top; (top = opposite_of(row, left));) {
		const bool is_even = is_noise(row, top->change, later, top->size + left);

		if (!is_even && fabs(left) < fabs(top->size)) {
			top->size += left;
			return left > 0;
		}
		top->change->fate = CHANGE_WENT_AWAY;
		row->standing.count--;
		if (is_even && left < 0) {
			later->fate = CHANGE_WENT_AWAY;
			return false;
		}
		if (is_even)
			break;
		left += top->size;
	}
	return true;
}

static int by_row_and_place(const void *left, const void *right)
{
	const struct change *a = *(struct change *const *)left, *b = *(struct change *const *)right;

	return COMPARE(a->scope, b->scope) ?: COMPARE((uintptr_t)a->row, (uintptr_t)b->row) ?:
	       COMPARE(a->point.at, b->point.at);
}

struct error *changes_settle_returns(const struct change_limits *limits, struct changes *changes)
{
	static bool (*const passes[])(struct row_changes *, struct change *) = { level_bump,
										 undo_earlier };
	SCOPED(drop_vector) VECTOR(struct change *) order = { 0 };
	SCOPED(drop_memory) struct standing *room = calloc(changes->items.count + 1, sizeof(*room));
	struct row_changes row = { .limits = limits, .standing.items = room };

	TRY_ALLOC(room);
	vector_for_each(change, &changes->items)
		TRY_ALLOC(vector_push(&order, change));
	vector_sort(&order, by_row_and_place);
	for (size_t pass = 0; pass < ARRAY_SIZE(passes); pass++) {
		for (size_t i = 0; i < order.count; i++) {
			struct change *change = order.items[i];

			if (!i || change->row != order.items[i - 1]->row ||
			    change->scope != order.items[i - 1]->scope)
				row.standing.count = 0;
			if (change->fate == CHANGE_LASTS && change_size(change) &&
			    passes[pass](&row, change))
				room[row.standing.count++] =
					(struct standing){ change, change_size(change) };
		}
	}
	return NULL;
}
