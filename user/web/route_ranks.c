// SPDX-License-Identifier: GPL-2.0-only
/* A metric by call path by rank: the heaviest paths, each with its spread over ranks or threads. */
#include <errno.h>
#include <inttypes.h>

#include "analysis/activities.h"
#include "base/text.h"
#include "formats/export_waits.h"
#include "profile/ranks.h"
#include "web/place_tree.h"
#include "web/route.h"

#define MAX_PATHS 250	   /* of the whole tree, and again below the chosen path */
#define LEAST_PART 10000.0 /* of its total: a lighter path is not even a candidate */
#define PATH_BINS 64
#define PLACE_BINS 512
#define HEAVIEST_PLACES 10
#define ALL_WAITS "waiting"

/* A range of a cost's `event`. */
struct metric {
	const char *key, *name, *meaning, *unit;
	uint32_t first, end;
	uint8_t decimals;
	bool is_wait_state;
	uint64_t total;
	double sample_weight; /* 0 unless it is sampled */
};

struct spread {
	uint64_t in_hand; /* of the place in hand */
	struct rank_spread places;
	uint64_t bins[PATH_BINS];
};

struct kept_path {
	uint32_t node, parent; /* the latter among those kept */
	struct spread total, self;
};

struct wait_states {
	struct export_waits found;
	struct profile warned;
};

struct view {
	const struct profile *profile;
	const struct place_tree *tree;
	const struct wait_states *waits;
	bool by_rank, leaves_out_waits;
	VECTOR(struct metric) metrics;
	const struct metric *metric;

	uint64_t *totals;    /* by node */
	uint32_t *kept_as;   /* by node: itself among `kept`, or else its nearest caller there */
	uint32_t chosen;     /* a node */
	bool is_chosen_self; /* without its callees */
	VECTOR(struct kept_path) kept;
	uint64_t *values; /* of the chosen path, by place */
};

static void view_free(struct view *view)
{
	vector_free(&view->metrics);
	vector_free(&view->kept);
	free(view->totals);
	free(view->kept_as);
	free(view->values);
}

static void release_waits(void *value)
{
	struct wait_states *waits = value;

	export_waits_free(&waits->found);
	profile_free(&waits->warned);
	free(waits);
}
DEFINE_DROP(wait_states, struct wait_states, release_waits)

static struct error *find_waits(struct view *view, struct served *served,
				const struct served_choice *choice)
{
	static const struct wait_states none;
	const struct served_side *side = choice->side;
	const char *key = side == served->sides ? "waits of the first" : "waits of the second";

	view->leaves_out_waits = view->profile->rank_count &&
				 selection_splits_threads(&choice->selection, view->profile);
	view->waits = view->leaves_out_waits || !view->profile->rank_count
			      ? &none
			      : served_find(served, key);
	if (view->waits)
		return NULL;

	SCOPED(drop_wait_states) struct wait_states *waits = calloc(1, sizeof(*waits));

	TRY_ALLOC(waits);
	TRY(export_waits_find(&waits->found,
			      &(struct trace_input){ side->paths, side->path_count,
						     side->load.formats, &side->search },
			      &waits->warned));
	view->waits = waits;
	return served_keep(served, key, take(waits), release_waits);
}

static void release_tree(void *tree)
{
	place_tree_free(tree);
	free(tree);
}
DEFINE_DROP(place_tree, struct place_tree, release_tree)

static struct error *find_tree(struct view *view, struct served *served,
			       const struct served_choice *choice)
{
	SCOPED(buffer_free) struct buffer key = { 0 };

	buffer_printf(&key, "places %d %s", view->by_rank, choice->key);
	TRY_ALLOC(!key.failed);
	view->tree = served_find(served, buffer_text(&key));
	if (view->tree)
		return NULL;

	SCOPED(drop_place_tree) struct place_tree *tree = calloc(1, sizeof(*tree));
	struct rank_metrics waits = view->waits->found.metrics;
	SCOPED(drop_memory)
	struct named_step *steps = calloc(waits.steps.count + 1, sizeof(*steps));

	/* The tree may outlive the analysis, so it takes names from the profile's pool. */
	TRY_ALLOC(tree && steps);
	for (size_t i = 0; i < waits.steps.count; i++) {
		steps[i] = waits.steps.items[i];
		TRY_ALLOC(steps[i].name = strings_intern(&choice->profile->strings, steps[i].name));
	}
	waits.steps.items = steps;
	TRY(place_tree_build(tree, view->profile, &choice->selection, &waits, view->by_rank));
	view->tree = tree;
	return served_keep(served, buffer_text(&key), take(tree), release_tree);
}

static double sample_weight_of(const struct profile_event *event)
{
	return event->exact ? 0 : (double)event->busy.weight / (double)MAX(event->busy.samples, 1);
}

static struct error *list_metrics(struct view *view)
{
	const struct rank_metrics *waits = &view->waits->found.metrics;
	const uint32_t first_wait = view->profile->events.count;

	for (uint32_t number = 1; number < first_wait; number++) {
		const struct profile_event *event = &view->profile->events.items[number];

		TRY_ALLOC(vector_push(&view->metrics,
				      (struct metric){ event->name, event->name, NULL, event->unit,
						       number, number + 1,
						       .decimals = event->decimals,
						       .sample_weight = sample_weight_of(event) }));
	}
	if (waits->all.count)
		TRY_ALLOC(vector_push(
			&view->metrics,
			(struct metric){ ALL_WAITS, "all waiting",
					 "time in MPI calls that another rank kept from ending",
					 "ns", first_wait, first_wait + WAIT_PATTERNS,
					 .is_wait_state = true }));
	for (uint32_t i = 0; i < waits->all.count; i++)
		TRY_ALLOC(vector_push(
			&view->metrics,
			(struct metric){ waits->all.items[i].key, waits->all.items[i].name,
					 waits->all.items[i].meaning, "ns", first_wait + i,
					 first_wait + i + 1, .is_wait_state = true }));

	SCOPED(drop_memory)
	uint64_t *sums = calloc(first_wait + waits->all.count + 1, sizeof(*sums));

	TRY_ALLOC(sums);
	vector_for_each(cost, &view->tree->shared.costs)
		sums[cost->event] += cost->value;
	vector_for_each(metric, &view->metrics)
		for (uint32_t event = metric->first; event < metric->end; event++)
			metric->total += sums[event];
	return NULL;
}

static struct error *choose_metric(struct view *view, const char *key)
{
	vector_for_each(metric, &view->metrics)
		if (!view->metric && !strcmp(metric->key, key))
			view->metric = metric;
	if (view->metric)
		return NULL;
	return error_coded(ENOENT, "there is no metric '%s'%s", key,
			   view->leaves_out_waits ? " here; wait states are of the whole run" : "");
}

static bool is_of_metric(const struct view *view, const struct shared_cost *cost)
{
	return cost->event >= view->metric->first && cost->event < view->metric->end;
}

static size_t count_nodes(const struct view *view)
{
	return MAX(view->tree->shared.nodes.count, 1);
}

static uint32_t parent_of(const struct view *view, uint32_t node)
{
	return view->tree->shared.nodes.items[node].parent;
}

static struct error *sum_totals(struct view *view)
{
	TRY_ALLOC(view->totals = calloc(count_nodes(view), sizeof(*view->totals)));
	vector_for_each(cost, &view->tree->shared.costs)
		view->totals[cost->node] += is_of_metric(view, cost) ? cost->value : 0;
	for (size_t node = count_nodes(view) - 1; node; node--)
		view->totals[parent_of(view, node)] += view->totals[node];
	return NULL;
}

/* A path that this choice of samples lacks gives way to the root. */
static void choose_path(struct view *view, const char *text)
{
	const uint64_t id = text ? strtoull(text, NULL, 16) : 0;

	for (size_t node = 1; id && node < count_nodes(view); node++)
		if (view->tree->ids[node] == id && view->totals[node])
			view->chosen = node;
	view->is_chosen_self &= view->chosen || !id;
}

/* A caller comes before its callees, also where they weigh the same. */
static int heaviest_first(const void *left, const void *right, void *context)
{
	const uint64_t *weights = context;
	const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return COMPARE(weights[b], weights[a]) ?: COMPARE(a, b);
}

static struct error *mark_heaviest_below(struct view *view, uint32_t top)
{
	SCOPED(drop_vector) VECTOR(uint32_t) candidates = { 0 };
	SCOPED(drop_memory) bool *is_below = calloc(count_nodes(view), sizeof(*is_below));
	const double least = (double)view->totals[top] / LEAST_PART;

	TRY_ALLOC(is_below);
	is_below[top] = true;
	for (uint32_t node = top + 1; node < count_nodes(view); node++) {
		is_below[node] = is_below[parent_of(view, node)];
		if (is_below[node] && (double)view->totals[node] > least)
			TRY_ALLOC(vector_push(&candidates, node));
	}
	if (candidates.count)
		qsort_r(candidates.items, candidates.count, sizeof(uint32_t), heaviest_first,
			view->totals);
	for (size_t i = 0; i < MIN(candidates.count, MAX_PATHS); i++)
		view->kept_as[candidates.items[i]] = true;
	return NULL;
}

static struct error *keep_paths(struct view *view)
{
	TRY_ALLOC(view->kept_as = calloc(count_nodes(view), sizeof(*view->kept_as)));
	TRY(mark_heaviest_below(view, 0));
	if (view->chosen)
		TRY(mark_heaviest_below(view, view->chosen));
	for (uint32_t node = view->chosen; node; node = parent_of(view, node))
		view->kept_as[node] = true;
	TRY_ALLOC(vector_push(&view->kept, (struct kept_path){ 0 }));
	for (uint32_t node = 1; node < count_nodes(view); node++) {
		const uint32_t above = view->kept_as[parent_of(view, node)];

		if (!view->kept_as[node]) {
			view->kept_as[node] = above;
			continue;
		}
		view->kept_as[node] = view->kept.count;
		TRY_ALLOC(vector_push(&view->kept, (struct kept_path){ node, .parent = above }));
	}
	return NULL;
}

/* Bins divide the places evenly, and in order. */
static size_t first_of_bin(size_t bin, size_t bins, size_t places)
{
	return (bin * places + bins - 1) / bins;
}

static void settle(struct spread *spread, uint32_t place, size_t places)
{
	rank_spread_add(&spread->places, place, spread->in_hand);
	spread->bins[place * MIN(places, PATH_BINS) / places] += spread->in_hand;
	spread->in_hand = 0;
}

static void settle_place(struct view *view, uint32_t place)
{
	for (size_t i = view->kept.count; i--;) {
		struct kept_path *path = &view->kept.items[i];

		if (!path->total.in_hand)
			continue;
		if (i)
			view->kept.items[path->parent].total.in_hand += path->total.in_hand;
		if (path->node == view->chosen)
			view->values[place] =
				view->is_chosen_self ? path->self.in_hand : path->total.in_hand;
		settle(&path->total, place, view->tree->places.count);
		settle(&path->self, place, view->tree->places.count);
	}
}

static struct error *spread_over_places(struct view *view)
{
	const struct shared_tree *shared = &view->tree->shared;

	TRY_ALLOC(view->values = calloc(view->tree->places.count + 1, sizeof(*view->values)));
	vector_for_each(cost, &shared->costs) {
		struct kept_path *path = &view->kept.items[view->kept_as[cost->node]];

		if (is_of_metric(view, cost)) {
			path->total.in_hand += cost->value;
			path->self.in_hand += path->node == cost->node ? cost->value : 0;
		}
		if (cost + 1 == shared->costs.items + shared->costs.count ||
		    cost[1].thread != cost->thread)
			settle_place(view, cost->thread);
	}
	return NULL;
}

static json_t *place_json(const struct view *view, size_t index)
{
	const struct place *place = &view->tree->places.items[index];
	const struct profile_thread *thread = &view->profile->threads.items[place->thread];
	const struct profile_process *process = profile_process_of(view->profile, place->thread);

	return JSON_MEMBERS(
		{ "rank", json_figure((uint64_t)place->rank_plus_one - 1) },
		{ "tid", view->by_rank ? json_null() : json_integer(thread->tid) },
		{ "name", json_text(view->by_rank ? NULL : thread->name) },
		{ "host", json_text(view->profile->runs.items[process->run].about.host) });
}

static json_t *spread_json(const struct view *view, const struct spread *spread)
{
	const size_t places = view->tree->places.count, count = MIN(places, PATH_BINS);
	const struct rank_balance balance = rank_balance_of(&spread->places, places);
	json_t *bins = json_array();

	for (size_t bin = 0; bin < count; bin++)
		bins = json_with_item(bins, json_figure(spread->bins[bin] /
							(first_of_bin(bin + 1, count, places) -
							 first_of_bin(bin, count, places))));
	return JSON_MEMBERS({ "sum", json_figure(spread->places.sum) },
			    { "least", json_figure(balance.least) },
			    { "most", json_figure(balance.most) },
			    { "most_at", balance.most ? place_json(view, spread->places.most_at)
						      : json_null() },
			    { "bins", bins });
}

static json_t *id_json(const struct view *view, uint32_t node)
{
	return json_sprintf("%" PRIx64, view->tree->ids[node]);
}

static json_t *path_json(const struct view *view, const struct kept_path *path)
{
	const struct shared_tree *shared = &view->tree->shared;
	const struct shared_function *function =
		path->node ? &shared->functions
				      .items[shared->frames
						     .items[shared->nodes.items[path->node].frame]
						     .function]
			   : NULL;
	const char *image = function && function->image
				    ? view->profile->images.items[function->image].name
				    : NULL;
	const uint64_t total = path->total.places.sum, self = path->self.places.sum;

	return JSON_MEMBERS(
		{ "id", id_json(view, path->node) },
		{ "parent", function ? id_json(view, parent_of(view, path->node)) : json_null() },
		{ "name", json_text(function ? function->name : NULL) },
		{ "image", json_text(image) },
		{ "is_inlined", json_boolean(function && function->kind == TREE_INLINED) },
		{ "is_runtime",
		  json_boolean(image && (function->in_kernel || is_runtime_library(image) ||
					 activity_of_library(image) != ACTIVITY_WORK)) },
		{ "total", spread_json(view, &path->total) },
		{ "self", self && self < total ? spread_json(view, &path->self) : json_null() },
		{ "has_callees", json_boolean(self < total) });
}

static json_t *bin_json(const struct view *view, size_t first, size_t end)
{
	uint64_t least = UINT64_MAX, most = 0, sum = 0;

	for (size_t i = first; i < end; i++) {
		least = MIN(least, view->values[i]);
		most = MAX(most, view->values[i]);
		sum += view->values[i];
	}
	return JSON_MEMBERS({ "first", place_json(view, first) },
			    { "last", end - first > 1 ? place_json(view, end - 1) : json_null() },
			    { "least", json_figure(least) },
			    { "mean", json_figure(sum / MAX(end - first, 1)) },
			    { "most", json_figure(most) });
}

static struct error *put_chosen(struct json_stream *json, const struct view *view)
{
	const size_t places = view->tree->places.count, bins = MIN(places, PLACE_BINS);
	SCOPED(drop_memory) uint32_t *order = calloc(places + 1, sizeof(*order));

	TRY_ALLOC(order);
	for (size_t i = 0; i < places; i++)
		order[i] = i;
	qsort_r(order, places, sizeof(*order), heaviest_first, view->values);
	json_put(json, "path", id_json(view, view->chosen));
	json_put(json, "self", json_boolean(view->is_chosen_self));
	json_begin_array(json, "places");
	for (size_t bin = 0; bin < bins; bin++)
		json_put(json, NULL,
			 bin_json(view, first_of_bin(bin, bins, places),
				  first_of_bin(bin + 1, bins, places)));
	json_end(json);
	json_begin_array(json, "heaviest");
	for (size_t i = 0; i < MIN(places, HEAVIEST_PLACES); i++)
		json_put(json, NULL, bin_json(view, order[i], order[i] + 1));
	json_end(json);
	return NULL;
}

static void put_overview(struct json_stream *json, const struct view *view)
{
	json_put_members(json,
			 JSON_MEMBERS({ "by", json_string(view->by_rank ? "rank" : "thread") },
				      { "has_ranks", json_boolean(view->profile->rank_count) },
				      { "place_count", json_figure(view->tree->places.count) },
				      { "leaves_out_waits", json_boolean(view->leaves_out_waits) },
				      { "metric", json_text(view->metric->key) }));
	json_begin_array(json, "metrics");
	vector_for_each(metric, &view->metrics)
		json_put(json, NULL,
			 JSON_MEMBERS({ "key", json_text(metric->key) },
				      { "name", json_text(metric->name) },
				      { "meaning", json_text(metric->meaning) },
				      { "unit", json_text(metric->unit) },
				      { "decimals", json_integer(metric->decimals) },
				      { "is_wait_state", json_boolean(metric->is_wait_state) },
				      { "total", json_figure(metric->total) },
				      { "sample_weight", json_real(metric->sample_weight) }));
	json_end(json);
	json_begin_array(json, "warnings");
	interned_for_each(warning, &view->waits->warned.warnings)
		json_put(json, NULL, json_text(warning->text));
	json_end(json);
}

static struct error *answer_ranks(const struct route_request *request, struct json_stream *json)
{
	static const char *const place_kinds[] = { "rank", "thread", NULL };
	SCOPED(view_free) struct view view = { 0 };
	const struct served_choice *choice;
	unsigned int by_thread = false;

	TRY(query_word(request->query, "by", place_kinds, &by_thread));
	TRY(query_flag(request->query, "self", &view.is_chosen_self));
	TRY(served_choose(request->served, request->query, &choice));
	view.profile = choice->profile;
	view.by_rank = view.profile->rank_count && !by_thread;
	TRY(find_waits(&view, request->served, choice));
	TRY(find_tree(&view, request->served, choice));
	TRY(list_metrics(&view));
	TRY(choose_metric(&view,
			  query_text(request->query, "metric")
				  ?: view.profile->events.items[choice->selection.event].name));
	TRY(sum_totals(&view));
	choose_path(&view, query_text(request->query, "path"));
	TRY(keep_paths(&view));
	TRY(spread_over_places(&view));

	json_begin_object(json, NULL);
	put_overview(json, &view);
	TRY(put_chosen(json, &view));
	json_begin_array(json, "paths");
	vector_for_each(path, &view.kept)
		json_put(json, NULL, path_json(&view, path));
	json_end(json);
	json_end(json);
	return NULL;
}

static struct error *embed_metrics(struct route_page *page, const char *by, const json_t **first)
{
	SCOPED(buffer_free) struct buffer query = { 0 };

	text_put_parameter(&query, "by", by);
	TRY(route_embed(page, "ranks", buffer_text(&query), first));

	const json_t *metrics = json_object_get(*first, "metrics");

	for (size_t i = 0; i < json_array_size(metrics); i++) {
		const json_t *metric = json_array_get(metrics, i);
		const json_t *key = json_object_get(metric, "key");

		if (json_equal(key, json_object_get(*first, "metric")) ||
		    !json_integer_value(json_object_get(metric, "total")))
			continue;
		query.size = 0;
		text_put_parameter(&query, "by", by);
		text_put_parameter(&query, "metric", json_string_value(key));
		TRY_ALLOC(!query.failed);
		TRY(route_embed(page, "ranks", buffer_text(&query), NULL));
	}
	return NULL;
}

static struct error *embed_ranks(struct route_page *page, UNUSED struct served *served)
{
	const json_t *first;

	TRY(embed_metrics(page, NULL, &first));
	if (json_is_true(json_object_get(first, "has_ranks")))
		TRY(embed_metrics(page, "thread", &first));
	return NULL;
}

const struct route ranks_routes[] = {
	{ .path = "ranks",
	  .parameters = "metric by path self",
	  .answer = answer_ranks,
	  .embed = embed_ranks },
	{ 0 },
};
