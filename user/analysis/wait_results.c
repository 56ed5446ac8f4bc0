// SPDX-License-Identifier: GPL-2.0-only
/* The first process takes over all results, and orders them regardless of who sent them. */
#include "analysis/wait_states.h"
#include "base/cursor.h"

struct collector {
	struct waits *waits;
	struct map steps;  /* numbers by ID */
	struct map work;   /* a sum plus one, by code */
	struct map totals; /* indexes plus one, by rank */
	VECTOR(struct result) results;
};

static void collector_free(struct collector *collector)
{
	map_free(&collector->steps);
	map_free(&collector->work);
	map_free(&collector->totals);
	vector_free(&collector->results);
}

struct error *wait_search_add(struct wait_search *search, const struct result *result)
{
	struct result fresh = { result->path, result->place, result->rank, result->kind,
				.pattern = result->pattern };
	uint32_t number = intern(&search->results, &fresh, pattern);

	TRY_ALLOC(number);

	struct result *sum = &search->results.items[number];

	sum->count += result->count;
	sum->ns += result->ns;
	sum->longest_ns = MAX(sum->longest_ns, result->longest_ns);
	return NULL;
}

/* Those that its results name and that it knows, each after its parent. */
static struct error *send_steps(const struct wait_search *search)
{
	const struct steps *steps = &search->trace->steps;
	SCOPED(map_free) struct map used = { 0 };
	struct buffer *out = search->post->out;

	interned_for_each(result, &search->results)
		TRY_ALLOC(map_put(&used, result->path, 0, true) &&
			  map_put(&used, result->place, 0, true));
	for (uint32_t number = interned_count(&steps->all); number; number--)
		if (map_get(&used, step_at(steps, number)->id, 0))
			TRY_ALLOC(map_put(&used, step_at(steps, step_at(steps, number)->parent)->id,
					  0, true));
	interned_for_each(step, &steps->all) {
		if (!map_get(&used, step->id, 0))
			continue;
		buffer_put_u64(out, step_at(steps, step->parent)->id);
		buffer_put_u8(out, step->kind);
		buffer_put_u32(out, step->line);
		buffer_put_string(out, step->name);
		buffer_put_string(out, step->file);
	}
	return post_deliver(search->post);
}

static struct error *take_steps(struct collector *collector, const struct buffer *box)
{
	struct steps *steps = &collector->waits->trace.steps;

	for (struct cursor in = cursor_over(box->bytes, box->size); cursor_left(&in);) {
		uint32_t parent = map_get(&collector->steps, cursor_u64(&in), 0);
		enum step_kind kind = cursor_u8(&in);
		uint32_t line = cursor_u32(&in);
		const char *name = cursor_string(&in);
		uint32_t number = steps_add(steps, parent, kind, name, cursor_string(&in), line);

		TRY_ALLOC(number &&
			  map_put(&collector->steps, step_at(steps, number)->id, 0, number));
	}
	return NULL;
}

/* A site's waits and causes each lie together. So does a function's part of the critical path. */
static int compare_results(const void *left, const void *right)
{
	const struct result *a = left, *b = right;

	return COMPARE(a->kind, b->kind) ?: COMPARE(a->pattern, b->pattern) ?:
	       COMPARE(a->path, b->path) ?: COMPARE(b->ns, a->ns)	    ?:
	       COMPARE(a->rank, b->rank) ?: COMPARE(a->place, b->place);
}

static uint32_t step_by_id(const struct collector *collector, uint64_t id)
{
	return map_get(&collector->steps, id, 0);
}

static struct error *take_results(struct collector *collector, const struct post *post)
{
	post_for_each(struct result, letter, sender, post) {
		struct result result = *letter;

		if (result.kind == RESULT_WORK) {
			uint64_t sum =
				(map_get(&collector->work, result.place, 0) ?: 1) + result.ns;

			TRY_ALLOC(map_put(&collector->work, result.place, 0, sum ?: 1));
			continue;
		}
		if (result.kind == RESULT_CRITICAL)
			result.path = critical_code(step_at(&collector->waits->trace.steps,
							    step_by_id(collector, result.place)));
		TRY_ALLOC(vector_push(&collector->results, result));
	}
	vector_sort(&collector->results, compare_results);
	return NULL;
}

static struct rank_totals *totals_of(const struct collector *collector, uint32_t rank)
{
	return &collector->waits->ranks.items[map_get(&collector->totals, rank, 0) - 1];
}

static struct error *add_site(struct collector *collector, const struct result *results,
			      size_t count)
{
	struct waits *waits = collector->waits;
	struct wait_site site = { results->pattern, step_by_id(collector, results->path),
				  .ranks = waits->rank_waits.items + waits->rank_waits.count,
				  .rank_count = count };

	for (const struct result *result = results; result < results + count; result++) {
		waits->rank_waits.items[waits->rank_waits.count++] =
			(struct rank_wait){ site.pattern,  site.path,  result->rank,
					    result->count, result->ns, result->longest_ns };
		totals_of(collector, result->rank)->waited_ns[site.pattern] += result->ns;
		site.count += result->count;
		site.ns += result->ns;
	}
	waits->pattern_ns[site.pattern] += site.ns;
	waits->waited_ns += site.ns;
	TRY_ALLOC(vector_push(&waits->sites, site));
	return NULL;
}

static void add_causes(struct collector *collector, struct wait_site *site,
		       const struct result *results, size_t count)
{
	struct waits *waits = collector->waits;

	site->causes = waits->causes.items + waits->causes.count;
	site->cause_count = count;
	for (const struct result *result = results; result < results + count; result++) {
		waits->causes.items[waits->causes.count++] =
			(struct wait_cause){ site->pattern, site->path,
					     result->rank,  step_by_id(collector, result->place),
					     result->ns,    NULL };
		totals_of(collector, result->rank)->caused_ns += result->ns;
	}
}

static struct error *add_critical_part(struct collector *collector, const struct result *results,
				       size_t count)
{
	SCOPED(map_free) struct map by_rank = { 0 };
	struct waits *waits = collector->waits;
	int64_t work_ns = (int64_t)((map_get(&collector->work, results->path, 0) ?: 1) - 1);
	struct critical_part part = { step_by_id(collector, results->place),
				      .mean_ns = MAX(work_ns, 0) / waits->trace.traced_count };

	for (const struct result *result = results; result < results + count; result++) {
		uint64_t rank_ns = map_get(&by_rank, result->rank, 0) + result->ns;

		TRY_ALLOC(map_put(&by_rank, result->rank, 0, rank_ns ?: 1));
		if (rank_ns > part.rank_ns) {
			part.rank = result->rank;
			part.rank_ns = rank_ns;
		}
		part.ns += result->ns;
		totals_of(collector, result->rank)->critical_ns += result->ns;
		TRY_ALLOC(vector_push(&waits->critical_shares,
				      (struct critical_share){ step_by_id(collector, result->place),
							       result->rank, result->ns }));
	}
	waits->critical_ns += part.ns;
	TRY_ALLOC(vector_push(&waits->critical, part));
	return NULL;
}

static int compare_sites(const void *left, const void *right)
{
	const struct wait_site *a = left, *b = right;

	return COMPARE(b->ns, a->ns) ?: COMPARE(a->ranks, b->ranks);
}

static int compare_parts(const void *left, const void *right, void *steps)
{
	const struct critical_part *a = left, *b = right;

	return COMPARE(b->ns, a->ns)
		       ?: COMPARE(step_at(steps, a->place)->id, step_at(steps, b->place)->id);
}

/* Every site has causes, and they come in the same order. */
static struct error *file_results(struct collector *collector)
{
	const struct result *all = collector->results.items;
	size_t count = collector->results.count, next_site = 0;
	struct waits *waits = collector->waits;

	TRY_ALLOC(vector_reserve(&waits->rank_waits, count) &&
		  vector_reserve(&waits->causes, count));
	for (size_t first = 0, end; first < count; first = end) {
		for (end = first + 1; end < count && all[end].kind == all[first].kind &&
				      all[end].pattern == all[first].pattern &&
				      all[end].path == all[first].path;)
			end++;
		if (all[first].kind == RESULT_WAIT)
			TRY(add_site(collector, all + first, end - first));
		else if (all[first].kind == RESULT_CAUSE)
			add_causes(collector, &waits->sites.items[next_site++], all + first,
				   end - first);
		else
			TRY(add_critical_part(collector, all + first, end - first));
	}
	vector_sort(&waits->sites, compare_sites);
	if (waits->critical.count)
		qsort_r(waits->critical.items, waits->critical.count, sizeof(struct critical_part),
			compare_parts, &waits->trace.steps);
	return NULL;
}

struct error *gather_wait_results(struct wait_search *search, struct waits *waits)
{
	SCOPED(collector_free) struct collector collector = { .waits = waits };
	struct post *post = search->post;

	for (size_t i = 0; i < waits->ranks.count; i++)
		TRY_ALLOC(map_put(&collector.totals, waits->ranks.items[i].rank, 0, i + 1));
	TRY(send_steps(search));
	for (uint32_t sender = 0; sender < post->count; sender++)
		TRY(take_steps(&collector, &post->in[sender]));
	interned_for_each(result, &search->results)
		post_send(post, 0, *result);
	TRY(post_deliver(post));
	TRY(take_results(&collector, post));
	return file_results(&collector);
}
