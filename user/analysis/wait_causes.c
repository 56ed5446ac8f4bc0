// SPDX-License-Identifier: GPL-2.0-only
/*
 * A rank is late because it did more than the one that waits since the two were last in step. That
 * need not be what it ran during the wait, so their times in each function are compared.
 *
 * One wait has few samples, and the difference of two such profiles is mostly noise. So differences
 * are summed with their signs over all waits at a call path, and only then is the waiting shared
 * among the functions that are in excess.
 */
#include "analysis/wait_states.h"

#define MAX_SPANS_PER_WAIT 1024
#define MAX_CAUSES 8 /* for one call path and late rank */

/* A wait as one of its two ranks sees it. */
struct meeting {
	struct period period;
	int64_t in_step_ns;
	uint64_t path;
	uint32_t rank, other, lane;
	uint8_t pattern;
	bool is_late;
};

/* The late rank's time at a place, less the waiting ranks'. Code 0 has the waiting itself. */
struct excess {
	uint32_t late_rank, pattern;
	uint64_t path, code, place;

	int64_t ns;
};

struct comparison {
	const struct steps *steps;
	INTERNED(struct excess) excesses;
	const struct meeting *meeting;
};

static void comparison_free(struct comparison *comparison)
{
	interned_free(&comparison->excesses);
}

static struct error *tell_both_ranks(const struct wait_search *search)
{
	struct post *post = search->post;

	vector_for_each(wait, &search->waits) {
		struct meeting meeting = { wait->period,
					   wait->in_step_ns,
					   step_at(&search->trace->steps, wait->path)->id,
					   wait->rank,
					   wait->late.rank,
					   wait->lane,
					   wait->pattern,
					   false };

		post_send(post, post->index, meeting);
		meeting.rank = wait->late.rank;
		meeting.other = wait->rank;
		meeting.lane = wait->late.lane;
		meeting.is_late = true;
		post_send(post, search->trace->seats.items[meeting.rank].process, meeting);
	}
	return post_deliver(post);
}

/* Only made-up times can make it wrap. */
static int64_t wrapping_sum(int64_t a, int64_t b)
{
	return (int64_t)((uint64_t)a + (uint64_t)b);
}

static struct error *accumulate(struct comparison *comparison, struct excess excess)
{
	int64_t ns = excess.ns;

	excess.ns = 0;

	uint32_t number = intern(&comparison->excesses, &excess, place);

	TRY_ALLOC(number);
	comparison->excesses.items[number].ns =
		wrapping_sum(comparison->excesses.items[number].ns, ns);
	return NULL;
}

static struct error *add_excess(void *context, uint32_t place, int64_t ns)
{
	struct comparison *comparison = context;
	const struct meeting *meeting = comparison->meeting;
	const struct step *step = step_at(comparison->steps, place);

	return accumulate(comparison,
			  (struct excess){ meeting->is_late ? meeting->rank : meeting->other,
					   meeting->pattern, meeting->path, step->code, step->id,
					   meeting->is_late ? ns : -ns });
}

static int compare_meetings(const void *left, const void *right)
{
	const struct meeting *a = *(const struct meeting *const *)left;
	const struct meeting *b = *(const struct meeting *const *)right;

	return COMPARE(a->rank, b->rank) ?: COMPARE(a->other, b->other) ?:
					    COMPARE(a->period.to_ns, b->period.to_ns);
}

/* Both ranks know of all waits between them, so they agree on when they were last in step. */
static struct error *compare_ranks(const struct wait_search *search, struct comparison *comparison)
{
	SCOPED(drop_vector) VECTOR(const struct meeting *) meetings = { 0 };
	const struct meeting *previous = NULL;
	int64_t met_ns = INT64_MIN;

	post_for_each(struct meeting, meeting, sender, search->post)
		TRY_ALLOC(vector_push(&meetings, meeting));
	vector_sort(&meetings, compare_meetings);
	for (size_t i = 0; i < meetings.count; previous = meetings.items[i++]) {
		const struct meeting *meeting = comparison->meeting = meetings.items[i];
		struct period waited = meeting->period;

		if (!previous || previous->rank != meeting->rank ||
		    previous->other != meeting->other)
			met_ns = INT64_MIN;
		else if (previous->period.to_ns < waited.to_ns)
			met_ns = previous->period.to_ns;

		struct period since = { MIN(MAX(met_ns, meeting->in_step_ns), waited.from_ns),
					meeting->is_late ? waited.to_ns : waited.from_ns };

		TRY(timeline_walk(
			&trace_rank(search->trace, meeting->rank)->lanes.items[meeting->lane],
			since, MAX_SPANS_PER_WAIT, add_excess, comparison));
		if (meeting->is_late)
			TRY(add_excess(comparison, 0, waited.to_ns - waited.from_ns));
	}
	return NULL;
}

static int compare_sites(const struct excess *a, const struct excess *b)
{
	return COMPARE(a->late_rank, b->late_rank) ?: COMPARE(a->pattern, b->pattern) ?:
						      COMPARE(a->path, b->path);
}

static int compare_places(const void *left, const void *right)
{
	const struct excess *a = left, *b = right;

	return compare_sites(a, b) ?: COMPARE(a->code, b->code) ?: COMPARE(b->ns, a->ns) ?:
				      COMPARE(a->place, b->place);
}

static int compare_sizes(const void *left, const void *right)
{
	const struct excess *a = left, *b = right;

	return COMPARE(b->ns, a->ns) ?: COMPARE(a->code, b->code);
}

/* Leaves one for each code that is in excess, with its foremost place, and returns their number. */
static size_t fold_places(struct excess *all, size_t count)
{
	size_t kept = 0;

	for (size_t first = 0, end; first < count; first = end) {
		struct excess sum = all[first];

		for (end = first + 1; end < count && all[end].code == sum.code; end++)
			sum.ns = wrapping_sum(sum.ns, all[end].ns);
		if (sum.ns > 0)
			all[kept++] = sum;
	}
	qsort(all, kept, sizeof(*all), compare_sizes);
	return kept;
}

/* The first has the waiting, as its code is 0. */
static struct error *share_waiting(struct wait_search *search, struct excess *site, size_t count)
{
	struct result result = { .path = site->path,
				 .rank = site->late_rank,
				 .kind = RESULT_CAUSE,
				 .pattern = site->pattern };
	uint64_t waited_ns = site->ns, left_ns = waited_ns;
	struct excess *causes = site + 1;
	unsigned __int128 whole_ns = 0;

	count = fold_places(causes, count - 1);
	for (size_t i = 0; i < count; i++)
		whole_ns += causes[i].ns;
	for (size_t i = 0; i < MIN(count, MAX_CAUSES); i++) {
		result.place = causes[i].place;
		result.ns = i + 1 == count ? left_ns
					   : (unsigned __int128)waited_ns * causes[i].ns / whole_ns;
		left_ns -= result.ns;
		if (result.ns)
			TRY(wait_search_add(search, &result));
	}
	result.place = 0;
	result.ns = left_ns;
	return left_ns ? wait_search_add(search, &result) : NULL;
}

static struct error *sum_excesses(const struct wait_search *search, struct comparison *comparison)
{
	interned_for_each(excess, &comparison->excesses)
		post_send(search->post, search->trace->seats.items[excess->late_rank].process,
			  *excess);
	interned_free(&comparison->excesses);
	TRY(post_deliver(search->post));
	post_for_each(struct excess, excess, sender, search->post)
		TRY(accumulate(comparison, *excess));
	return NULL;
}

struct error *find_wait_causes(struct wait_search *search)
{
	SCOPED(comparison_free) struct comparison comparison = { .steps = &search->trace->steps };

	TRY(tell_both_ranks(search));
	TRY(compare_ranks(search, &comparison));
	TRY(sum_excesses(search, &comparison));

	size_t count = interned_count(&comparison.excesses);

	if (!count)
		return NULL;

	struct excess *all = comparison.excesses.items + 1;

	qsort(all, count, sizeof(*all), compare_places);
	for (size_t first = 0, end; first < count; first = end) {
		for (end = first + 1; end < count && !compare_sites(&all[first], &all[end]);)
			end++;
		TRY(share_waiting(search, all + first, end - first));
	}
	return NULL;
}
