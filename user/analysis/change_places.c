// SPDX-License-Identifier: GPL-2.0-only
/* Changes at one place that are one event: cost that moved, and what another change has told. */
#include "analysis/change_steps.h"
#include "base/strings.h"

#define SLACK ((size_t)2) /* runs, by which two estimates of one place may differ */
#define EQUAL_ERRORS 3.0
#define EQUAL_PART 0.03	  /* moving code changes its cost a little */
#define CROWD 3		  /* of functions that differ from a run-wide change */
#define SCALE_DOUBT 0.005 /* a function's own change moves the scales a little */
#define MOST (2.0 / 3)

/* What a function's cost with its callees says of a change in its own. */
enum kin {
	KIN_UNKNOWN,
	KIN_PAID,   /* it stayed, so the callees made up for it */
	KIN_UNPAID, /* it changed too */
};

struct party {
	struct change *change;
	double left; /* of its size, without the sign, that no other party accounts for */
	double error;
	bool grows;
	bool is_whole; /* it appeared or vanished, as do the many light functions of the total's
			  rest */
	enum kin kin;
};

struct place {
	const double *scales;
	const struct change_limits *limits;
	VECTOR(struct change *) changes;
	VECTOR(struct party) parties;
};

static void place_free(struct place *place)
{
	vector_free(&place->changes);
	vector_free(&place->parties);
}

static void dismiss(struct change *change)
{
	change->point.after = change->point.before;
}

struct callees {
	double cost, variance;
};

static struct callees callees_of(const struct place *place, const struct history_row *row,
				 size_t from, size_t to)
{
	const double runs = (double)(to - from);
	double sum = 0, squares = 0;

	for (size_t run = from; run < to; run++) {
		const double cost = (row->with_callees[run] - row->costs[run]) / place->scales[run];

		sum += cost;
		squares += cost * cost;
	}
	return (struct callees){ sum / runs,
				 fmax(0, squares - sum * sum / runs) / runs / fmax(runs - 1, 1) };
}

static enum kin kin_of(const struct place *place, const struct change *change)
{
	const struct change_point *point = &change->point;
	const double size = change_size(change);

	if (change->appears || change->vanishes)
		return KIN_UNKNOWN;
	if (change->scope == SCOPE_REGION)
		return KIN_UNPAID;
	if (!change->row || !change->row->with_callees)
		return KIN_UNKNOWN;

	const struct callees before =
		callees_of(place, change->row,
			   point->at - MIN(point->at - point->from, NEARBY_RUNS), point->at);
	const struct callees after =
		callees_of(place, change->row, point->at, MIN(point->at + NEARBY_RUNS, point->to));
	const double paid = (before.cost - after.cost) / size;
	const double doubt = (EQUAL_ERRORS * sqrt(before.variance + after.variance) +
			      SCALE_DOUBT * before.cost) /
			     fabs(size);

	if (paid > MOST && doubt < paid)
		return KIN_PAID;
	return paid + doubt < 1 ? KIN_UNPAID : KIN_UNKNOWN;
}

/* Renaming makes one function vanish, and inlining leaves its caller's cost with callees alone. */
static bool may_trade(const struct party *a, const struct party *b)
{
	if (a->grows == b->grows || !a->left || !b->left)
		return false;
	if (a->kin == KIN_PAID || b->kin == KIN_PAID)
		return true;
	return (a->is_whole && b->kin != KIN_UNPAID) || (b->is_whole && a->kin != KIN_UNPAID);
}

static void trade(struct party *a, struct party *b)
{
	const double amount = fmin(a->left, b->left), error = hypot(a->error, b->error);

	a->left -= amount;
	b->left -= amount;
	a->error = b->error = error;
	a->change->partner = a->change->partner ?: b->change->row;
	b->change->partner = b->change->partner ?: a->change->row;
}

static int by_size(const void *left, const void *right)
{
	const struct party *a = left, *b = right;

	return COMPARE(a->left, b->left) ?: COMPARE((uintptr_t)a->change, (uintptr_t)b->change);
}

static double tolerance(const struct party *party)
{
	return EQUAL_ERRORS * party->error + EQUAL_PART * fabs(change_size(party->change));
}

/* Equal amounts are the best evidence, and lie side by side once they are sorted. */
static void trade_equals(struct place *place)
{
	for (size_t i = 0; i + 1 < place->parties.count; i++) {
		struct party *a = &place->parties.items[i], *b = a + 1;

		if (may_trade(a, b) && b->left - a->left <= tolerance(b))
			trade(a, b);
	}
}

/* The light are paid first, so that what is left over stays with the heaviest. */
static void trade_in_bulk(struct place *place, bool (*is_payer)(const struct party *), bool grows)
{
	struct party *parties = place->parties.items;
	size_t payer = place->parties.count;

	vector_for_each(party, &place->parties) {
		while (payer && party->grows != grows && party->left) {
			struct party *other = &parties[payer - 1];

			if (other->grows != grows || !is_payer(other) || !other->left)
				payer--;
			else if (may_trade(party, other))
				trade(party, other);
			else
				break;
		}
	}
}

static bool is_whole(const struct party *party)
{
	return party->is_whole;
}

static bool is_paid(const struct party *party)
{
	return party->kin == KIN_PAID;
}

static void settle(const struct place *place, const struct party *party)
{
	struct change *change = party->change;
	const double size = fabs(change_size(change));

	/* Callees that made up for it may each be too light to be seen. */
	if (party->left == size) {
		change->fate = party->kin == KIN_PAID ? CHANGE_MOVED : change->fate;
		return;
	}
	if (party->left < size / 2 && (party->left <= tolerance(party) ||
				       !size_matters(change, party->left, place->limits))) {
		change->fate = CHANGE_MOVED;
		return;
	}
	if (party->grows)
		change->point.before = change->point.after - party->left;
	else
		change->point.after = change->point.before - party->left;
	change->appears = change->vanishes = false;
}

static struct error *find_moves(struct place *place, enum change_scope scope)
{
	place->parties.count = 0;
	vector_for_each(item, &place->changes) {
		struct change *change = *item;
		const bool is_rest = scope == SCOPE_FUNCTION && change->scope == SCOPE_TOTAL &&
				     change_matters(change, place->limits);

		if ((change->scope != scope && !is_rest) || !change_size(change))
			continue;
		TRY_ALLOC(vector_push(
			&place->parties,
			(struct party){
				.change = change,
				.left = fabs(change_size(change)),
				.error = hypot(change->point.before_error,
					       change->point.after_error),
				.grows = change_size(change) > 0,
				.is_whole = change->appears || change->vanishes || is_rest,
				.kin = kin_of(place, change),
			}));
	}
	vector_sort(&place->parties, by_size);
	trade_equals(place);
	for (int grows = false; grows <= true; grows++)
		trade_in_bulk(place, is_whole, grows);
	for (int grows = false; grows <= true; grows++)
		trade_in_bulk(place, is_paid, grows);
	vector_for_each(party, &place->parties)
		settle(place, party);
	return NULL;
}

/*
 * A row that only missed a run-wide change did not change. And no two functions feel a new machine
 * or compiler alike, so of many that differ from it, only those that stand out are news.
 */
static void excuse_followers(const struct place *place, const struct change *run_wide)
{
	const double shared = run_wide->point.after / run_wide->point.before;
	size_t count = 0;

	vector_for_each(change, &place->changes)
		count += (*change)->scope == SCOPE_FUNCTION && (*change)->fate != CHANGE_MOVED;
	vector_for_each(item, &place->changes) {
		struct change *change = *item;
		const struct change_point *point = &change->point;

		if (change == run_wide || change->fate == CHANGE_MOVED || change->appears ||
		    change->vanishes)
			continue;

		const double measured =
			(point->after * shared - point->before) * copysign(1, change_size(change));

		if (measured < EQUAL_ERRORS * hypot(point->before_error, point->after_error) ||
		    !size_matters(change, measured, place->limits) ||
		    change->scope == SCOPE_TOTAL ||
		    (count > CROWD && fabs(log(point->after / point->before)) < fabs(log(shared))))
			dismiss(change);
	}
}

/* A region costs what its inner regions do, so the innermost is flagged. */
static struct error *excuse_outer_regions(const struct place *place)
{
	SCOPED(strings_free) struct strings paths = { 0 };
	SCOPED(map_free) struct map regions = { 0 };
	SCOPED(drop_vector) VECTOR(struct change *) told = { 0 };

	vector_for_each(change, &place->changes) {
		if ((*change)->scope != SCOPE_REGION)
			continue;

		const char *path = strings_intern(&paths, (*change)->row->name);

		TRY_ALLOC(path && map_put_pointer(&regions, (uintptr_t)path, 0, *change));
	}
	vector_for_each(inner, &place->changes) {
		if ((*inner)->scope != SCOPE_REGION || (*inner)->fate == CHANGE_MOVED ||
		    !change_matters(*inner, place->limits))
			continue;

		const char *name = (*inner)->row->name;

		for (const char *slash = strchr(name, '/'); slash; slash = strchr(slash + 1, '/')) {
			const char *path = strings_intern_bytes(&paths, name, slash - name);
			struct change *outer = map_get_pointer(&regions, (uintptr_t)path, 0);

			TRY_ALLOC(path);
			if (outer && change_size(*inner) / change_size(outer) > MOST)
				TRY_ALLOC(vector_push(&told, outer));
		}
	}
	vector_for_each(outer, &told)
		dismiss(*outer);
	return NULL;
}

static struct error *settle_place(struct place *place)
{
	const struct change *run_wide = NULL;

	if (!place->changes.items[0]->point.is_gradual) {
		TRY(find_moves(place, SCOPE_FUNCTION));
		TRY(find_moves(place, SCOPE_REGION));
	}
	vector_for_each(change, &place->changes)
		if ((*change)->scope == SCOPE_RUN_WIDE && change_matters(*change, place->limits))
			run_wide = *change;
	if (run_wide)
		excuse_followers(place, run_wide);
	return excuse_outer_regions(place);
}

/* A change, and the run that stands for its place. Those of drifts follow those of steps. */
struct anchored {
	struct change *change;
	size_t anchor;
};

static int by_anchor(const void *left, const void *right)
{
	const struct anchored *a = left, *b = right;

	return COMPARE(a->anchor, b->anchor) ?: COMPARE((uintptr_t)a->change, (uintptr_t)b->change);
}

static size_t heaviest_run(const double *weights, size_t count, size_t earliest, size_t latest)
{
	size_t best = earliest - MIN(earliest, SLACK);

	for (size_t run = best; run < MIN(latest + SLACK + 1, count); run++)
		best = weights[run] > weights[best] ? run : best;
	return best;
}

/* Large and sharp changes mark places, and each change joins the best marked one in its range. */
static struct error *anchor_changes(struct changes *changes, size_t runs, struct anchored *order)
{
	SCOPED(drop_memory) double *weights = calloc(2 * runs, sizeof(*weights));

	TRY_ALLOC(weights);
	vector_for_each(change, &changes->items) {
		const struct change_point *point = &change->point;
		const double whole =
			change->scope == SCOPE_RUN_WIDE ? point->before : change->total;

		weights[point->is_gradual * runs + point->at] +=
			fabs(change_size(change)) / (whole + fabs(change_size(change))) /
			(double)(point->latest - point->earliest + 1);
	}
	vector_for_each(change, &changes->items) {
		const size_t first = change->point.is_gradual * runs;
		const size_t run = heaviest_run(weights + first, runs, change->point.earliest,
						change->point.latest);

		*order++ = (struct anchored){ change, first + heaviest_run(weights + first, runs,
									   run, run) };
	}
	return NULL;
}

struct error *changes_settle_places(const struct history *history, const double *scales,
				    const struct change_limits *limits, struct changes *changes)
{
	const size_t count = changes->items.count;
	SCOPED(place_free) struct place place = { .scales = scales, .limits = limits };
	SCOPED(drop_memory) struct anchored *order = calloc(count + 1, sizeof(*order));

	TRY_ALLOC(order);
	TRY(anchor_changes(changes, history->run_count, order));
	qsort(order, count, sizeof(*order), by_anchor);
	for (size_t i = 0; i < count; i++) {
		TRY_ALLOC(vector_push(&place.changes, order[i].change));
		if (i + 1 < count && order[i + 1].anchor == order[i].anchor)
			continue;
		TRY(settle_place(&place));
		place.changes.count = 0;
	}
	return NULL;
}
