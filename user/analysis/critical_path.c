// SPDX-License-Identifier: GPL-2.0-only
/*
 * Walks back from the rank that ends last, and at each wait moves to the rank that was waited for.
 * The walk is serial, so the first process does it, with the ends of the waits alone.
 */
#include "analysis/wait_states.h"

struct crossing {
	int64_t ns;
	uint32_t rank, late_rank;
	uint16_t lane, late_lane;
};

/* A rank's whole period, or a piece of the path. */
struct leg {
	struct period period;
	uint32_t rank, lane;
};

struct walk {
	VECTOR(struct crossing) crossings;
	struct map next; /* by rank and lane: its latest crossing not yet passed, plus one */
	int64_t *begins; /* by rank */
	struct leg last;
};

struct tallying {
	struct wait_search *search;
	enum result_kind kind;
	uint32_t rank;
};

static void walk_free(struct walk *walk)
{
	vector_free(&walk->crossings);
	map_free(&walk->next);
	free(walk->begins);
}

static int compare_crossings(const void *left, const void *right)
{
	const struct crossing *a = left, *b = right;

	return COMPARE(a->rank, b->rank) ?: COMPARE(a->lane, b->lane) ?: COMPARE(a->ns, b->ns);
}

static struct error *collect_periods(const struct trace *trace, struct post *post,
				     struct walk *walk)
{
	vector_for_each(rank, &trace->ranks)
		if (rank->calls.count)
			post_send(post, 0, (struct leg){ rank_period(rank), rank->number, 0 });
	TRY(post_deliver(post));
	TRY_ALLOC(walk->begins = calloc(trace->seats.count, sizeof(*walk->begins)));
	walk->last.period.to_ns = INT64_MIN;
	post_for_each(struct leg, leg, sender, post) {
		walk->begins[leg->rank] = leg->period.from_ns;
		if ((COMPARE(leg->period.to_ns, walk->last.period.to_ns)
			     ?: COMPARE(walk->last.rank, leg->rank)) > 0)
			walk->last = *leg;
	}
	return NULL;
}

static struct error *collect_crossings(struct wait_search *search, struct walk *walk)
{
	vector_for_each(wait, &search->waits)
		if (wait->late.ns == wait->period.to_ns)
			post_send(search->post, 0,
				  (struct crossing){ wait->late.ns, wait->rank, wait->late.rank,
						     wait->lane, wait->late.lane });
	TRY(post_deliver(search->post));
	post_for_each(struct crossing, crossing, sender, search->post)
		TRY_ALLOC(vector_push(&walk->crossings, *crossing));
	vector_sort(&walk->crossings, compare_crossings);
	for (size_t i = 0; i < walk->crossings.count; i++)
		TRY_ALLOC(map_put(&walk->next, walk->crossings.items[i].rank,
				  walk->crossings.items[i].lane, i + 1));
	return NULL;
}

/* Each is taken once at most, so the walk ends whatever the clocks say. */
static struct error *take_crossing(struct walk *walk, const struct leg *leg,
				   const struct crossing **taken)
{
	*taken = NULL;
	for (size_t next = map_get(&walk->next, leg->rank, leg->lane); next--;) {
		const struct crossing *crossing = &walk->crossings.items[next];

		if (crossing->rank != leg->rank || crossing->lane != leg->lane)
			break;
		if (crossing->ns > leg->period.to_ns)
			continue;
		*taken = crossing;
		map_remove(&walk->next, leg->rank, leg->lane);
		TRY_ALLOC(!next || map_put(&walk->next, leg->rank, leg->lane, next));
		break;
	}
	return NULL;
}

static struct error *send_legs(const struct trace *trace, struct post *post, struct walk *walk)
{
	const struct crossing *crossing;

	for (struct leg leg = walk->last;;
	     leg = (struct leg){ { 0, crossing->ns }, crossing->late_rank, crossing->late_lane }) {
		TRY(take_crossing(walk, &leg, &crossing));
		leg.period.from_ns = crossing ? crossing->ns : walk->begins[leg.rank];
		post_send(post, trace->seats.items[leg.rank].process, leg);
		if (!crossing)
			return NULL;
	}
}

static struct error *tally(void *context, uint32_t place, int64_t ns)
{
	const struct tallying *tallying = context;
	const struct step *step = step_at(&tallying->search->trace->steps, place);

	return wait_search_add(
		tallying->search,
		&(struct result){
			.place = tallying->kind == RESULT_WORK ? critical_code(step) : step->id,
			.rank = tallying->rank,
			.kind = tallying->kind,
			.ns = ns,
		});
}

/* Until a thread's first event, its rank's first thread stands in for it. */
static struct error *tally_leg(struct wait_search *search, const struct leg *leg)
{
	const struct rank *rank = trace_rank(search->trace, leg->rank);
	const struct lane *lane = &rank->lanes.items[leg->lane];
	struct tallying tallying = { search, RESULT_CRITICAL, leg->rank };
	struct period before = { leg->period.from_ns,
				 MIN(lane->spans.items->ns, leg->period.to_ns) };

	TRY(timeline_walk(rank->lanes.items, before, SIZE_MAX, tally, &tallying));
	return timeline_walk(lane, leg->period, SIZE_MAX, tally, &tallying);
}

/* What the path is compared with. */
static struct error *tally_work(struct wait_search *search)
{
	struct tallying tallying = { search, RESULT_WORK, 0 };

	vector_for_each(rank, &search->trace->ranks)
		if (rank->calls.count)
			TRY(timeline_walk(rank->lanes.items, rank_period(rank), SIZE_MAX, tally,
					  &tallying));
	vector_for_each(wait, &search->waits)
		if (!wait->lane && !wait->is_in_finalize)
			TRY(tally(&tallying, wait->path,
				  wait->period.from_ns - wait->period.to_ns));
	return NULL;
}

struct error *find_critical_path(struct wait_search *search)
{
	SCOPED(walk_free) struct walk walk = { 0 };
	struct post *post = search->post;

	TRY(tally_work(search));
	TRY(collect_periods(search->trace, post, &walk));
	TRY(collect_crossings(search, &walk));
	if (!post->index)
		TRY(send_legs(search->trace, post, &walk));
	TRY(post_deliver(post));
	post_for_each(struct leg, leg, sender, post)
		TRY(tally_leg(search, leg));
	return NULL;
}
