// SPDX-License-Identifier: GPL-2.0-only
/* The heaviest part of the top-down or the bottom-up tree, around one node. */
#include <errno.h>
#include <inttypes.h>

#include "web/tree_index.h"
#include "web/viewer_routes.h"

#define DEFAULT_NODES 2000
#define MAX_NODES 100000
#define MAX_MATCHES 100

/* It keeps a bottom-up tree within TREE_MAX_INVERTED_NODES. */
#define CALLERS_PERCENT_LIMIT 0.005
#define CALLERS_OF_ONE_PERCENT_LIMIT 0.02

#define SAVED_NODES 20000
#define SAVED_NODES_OF_PART 2000

struct answer {
	struct tree_index *index;
	struct tree_matches matches;
	bool *skipped;
	struct node_list chosen;
	struct map places; /* in `chosen`, counted from 1 */
};

static void answer_free(struct answer *answer)
{
	tree_matches_free(&answer->matches);
	free(answer->skipped);
	vector_free(&answer->chosen.nodes);
	map_free(&answer->places);
}

static void free_index(void *index)
{
	tree_index_free(index);
	free(index);
}

DEFINE_DROP(index, struct tree_index, free_index)

static struct error *build(const struct query *query, const struct served_choice *choice,
			   bool bottom_up, struct tree_index *index)
{
	struct tree_request wanted = { .bottom_up = bottom_up };
	const struct profile_function *function = NULL;
	bool with_loops = false;

	TRY(query_flag(query, "loops", &with_loops));
	if (query_text(query, "function"))
		TRY(route_find_function(choice->profile, query_text(query, "function"), NULL,
					&function));
	wanted.without_loops = !with_loops;
	wanted.root = function ? function->name : NULL;
	wanted.by_total = function;
	if (bottom_up)
		wanted.percent_limit =
			function ? CALLERS_OF_ONE_PERCENT_LIMIT : CALLERS_PERCENT_LIMIT;
	index->profile = choice->profile;
	index->by_self = bottom_up && !function;
	TRY(tree_view_build_as(choice->profile, &choice->selection, &wanted, &index->view));
	return tree_index_prepare(index);
}

static struct error *find_index(const struct route_request *request, bool bottom_up,
				struct tree_index **index)
{
	static const char *const names[] = { "loops", "function", NULL };
	SCOPED(buffer_free) struct buffer key = { 0 };
	const struct served_choice *choice;

	TRY(served_choose(request->served, request->query, &choice));
	TRY_ALLOC(route_key(&key, request, choice, bottom_up ? "callers" : "tree", names));
	*index = served_find(request->served, buffer_text(&key));
	if (*index)
		return NULL;

	SCOPED(drop_index) struct tree_index *fresh = *index = calloc(1, sizeof(*fresh));

	TRY_ALLOC(fresh);
	TRY(build(request->query, choice, bottom_up, fresh));
	return served_keep(request->served, buffer_text(&key), take(fresh), free_index);
}

static struct error *parse_id(const char *text, uint64_t *id)
{
	if (strlen(text) > TREE_ID_DIGITS || text[strspn(text, "0123456789abcdef")])
		return error_coded(EINVAL, "node takes the id of a node, not '%s'", text);
	*id = strtoull(text, NULL, 16);
	return NULL;
}

static json_t *id_json(struct tree_index *index, uint32_t node)
{
	return json_sprintf("%" PRIx64, tree_index_id(index, node));
}

static json_t *with_child_count(json_t *object, const struct answer *answer, uint32_t node)
{
	const struct tree_node *nodes = answer->index->view.nodes.items;
	uint64_t count = 0;

	for (uint32_t child = nodes[node].first_child; child; child = nodes[child].next_sibling)
		count += !(answer->skipped && answer->skipped[child]);
	return json_with_member(object, "children", json_figure(count));
}

static json_t *node_json(const struct answer *answer, uint32_t node)
{
	static const char *const kinds[] = {
		[TREE_PROCESS] = "process", [TREE_CUT] = "cut",	  [TREE_FUNCTION] = "function",
		[TREE_INLINED] = "inlined", [TREE_LOOP] = "loop",
	};
	const struct tree_node *own = &answer->index->view.nodes.items[node];
	uint64_t parent = node ? map_get(&answer->places, own->parent, 0) - 1 : HPROF_UNKNOWN;
	json_t *object = JSON_MEMBERS({ "id", id_json(answer->index, node) },
				      { "parent", json_figure(parent) },
				      { "name", json_text(node ? own->name : "all") },
				      { "kind", json_text(node ? kinds[own->kind] : "root") },
				      { "weight", json_figure(own->self.weight) },
				      { "total_weight", json_figure(own->total.weight) },
				      { "total_samples", json_figure(own->total.samples) });

	object = with_child_count(json_with_image(object, answer->index->profile, own->image),
				  answer, node);
	if (own->guessed)
		object = json_with_member(object, "guessed", json_true());
	if (answer->matches.weights && !answer->skipped)
		object = json_with_member(object, "matched_weight",
					  json_figure(answer->matches.weights[node]));
	return object;
}

/* The outermost matches in the whole tree, heaviest first. */
static void put_matches(struct json_stream *json, const struct answer *answer)
{
	struct tree_index *index = answer->index;
	const bool *is_match = answer->matches.is_match;
	uint32_t best[MAX_MATCHES + 1];
	size_t count = 0;

	for (uint32_t node = 0;
	     (node = tree_view_next(&index->view, node,
				    answer->matches.weights[node] && !is_match[node]));) {
		size_t at = MIN(count, MAX_MATCHES);

		if (answer->matches.weights[node])
			tree_index_id(index, node);
		if (!is_match[node] || !answer->matches.weights[node])
			continue;
		for (;
		     at && tree_index_weight(index, best[at - 1]) < tree_index_weight(index, node);
		     at--)
			best[at] = best[at - 1];
		best[at] = node;
		count++;
	}
	json_put(json, "match_count", json_figure(count));
	json_begin_array(json, "matches");
	for (size_t i = 0; i < MIN(count, MAX_MATCHES); i++)
		json_put(json, NULL, id_json(index, best[i]));
	json_end(json);
}

/* Bottom up, a search chooses among the functions at the top. */
static struct error *skip_other_functions(struct answer *answer)
{
	const struct tree_view *view = &answer->index->view;

	TRY_ALLOC(answer->skipped = calloc(view->nodes.count, sizeof(*answer->skipped)));
	for (uint32_t node = 0; (node = tree_view_next(view, node, !node));)
		answer->skipped[node] = !answer->matches.is_match[node];
	return NULL;
}

static struct error *answer_either(const struct route_request *request, bool bottom_up,
				   struct json_stream *json)
{
	const char *search = query_text(request->query, "search");
	SCOPED(answer_free) struct answer answer = { 0 };
	uint64_t id = 0, limit = DEFAULT_NODES;
	bool only_children = false;

	TRY(query_count(request->query, "limit", MAX_NODES, &limit));
	TRY(query_flag(request->query, "only_children", &only_children));
	TRY(parse_id(query_text(request->query, "node") ?: "0", &id));
	TRY(find_index(request, bottom_up, &answer.index));
	if (search)
		TRY(tree_index_search(answer.index, search, &answer.matches));
	if (search && bottom_up)
		TRY(skip_other_functions(&answer));
	TRY(tree_index_choose(answer.index, tree_index_find(answer.index, id), limit, only_children,
			      answer.skipped, &answer.chosen));

	json_begin_object(json, NULL);
	json_put(json, "left_out_light", json_boolean(answer.index->view.left_out_light));
	json_put(json, "left_out_deep", json_boolean(answer.index->view.left_out_deep));
	json_begin_array(json, "nodes");
	vector_for_each(node, &answer.chosen.nodes) {
		TRY_ALLOC(map_put(&answer.places, *node, 0, node - answer.chosen.nodes.items + 1));
		json_put(json, NULL, node_json(&answer, *node));
	}
	json_end(json);
	if (search && !bottom_up)
		put_matches(json, &answer);
	json_end(json);
	return NULL;
}

static struct error *answer_tree(const struct route_request *request, struct json_stream *json)
{
	return answer_either(request, false, json);
}

static struct error *answer_callers(const struct route_request *request, struct json_stream *json)
{
	return answer_either(request, true, json);
}

static struct error *embed_tree_of(struct route_page *page, const char *selection)
{
	if (*selection)
		return route_embed_limited(page, "tree", selection, "", SAVED_NODES_OF_PART);
	TRY(route_embed_limited(page, "tree", "", "", SAVED_NODES));
	return route_embed_limited(page, "tree", "", "loops=1", SAVED_NODES_OF_PART);
}

static struct error *embed_callers_of(struct route_page *page, const char *selection)
{
	return route_embed_limited(page, "callers", selection, "",
				   *selection ? SAVED_NODES_OF_PART : SAVED_NODES);
}

static struct error *embed_tree(struct route_page *page, struct served *served)
{
	return route_embed_selections(page, served, embed_tree_of);
}

static struct error *embed_callers(struct route_page *page, struct served *served)
{
	return route_embed_selections(page, served, embed_callers_of);
}

#define PARAMETERS "node limit only_children search loops function"

const struct route tree_routes[] = {
	{ "tree", PARAMETERS, .answer = answer_tree, .embed = embed_tree },
	{ "callers", PARAMETERS, .answer = answer_callers, .embed = embed_callers },
	{ 0 },
};
