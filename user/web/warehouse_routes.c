// SPDX-License-Identifier: GPL-2.0-only
#include "web/warehouse_routes.h"

#include <errno.h>
#include <inttypes.h>

#include "warehouse/run_json.h"

#define DEFAULT_RUNS 100
#define DEFAULT_FUNCTIONS 100

struct error *answer_with(struct json_stream *json, json_t *object)
{
	TRY_ALLOC(object);
	json_begin_object(json, NULL);
	json_put_members(json, object);
	json_end(json);
	return NULL;
}

struct error *warehouse_run_by_id(struct warehouse *warehouse, int64_t id, struct run_list *list)
{
	TRY(warehouse_list_runs(warehouse, &(struct run_filter){ .id = id }, list));
	return list->items.count ? NULL : error_coded(ENOENT, "there is no run %" PRId64, id);
}

static struct error *parse_run_id(const char *text, int64_t *id)
{
	struct run_sides sides;

	TRY(run_sides_parse(&text, &sides));
	*id = sides.ids[DIFF_A][0];
	if (sides.counts[DIFF_A] + sides.counts[DIFF_B] > 1)
		return error_coded(EINVAL, "this takes one run; compare has several");
	return NULL;
}

static struct error *answer_workloads(const struct warehouse_request *request,
				      struct json_stream *json)
{
	struct run_filter filter = { 0 };
	json_t *answer = NULL;

	TRY(query_run_filter(request->query, request->storage, &filter));
	filter.last = 0;
	TRY(warehouse_describe_workloads(request->warehouse, &filter, &answer));
	return answer_with(json, answer);
}

static struct error *answer_runs(const struct warehouse_request *request, struct json_stream *json)
{
	SCOPED(run_list_free) struct run_list runs = { 0 };
	struct run_filter filter = { .last = DEFAULT_RUNS,
				     .commit = query_text(request->query, "commit") };
	uint64_t before = 0;

	TRY(query_run_filter(request->query, request->storage, &filter));
	TRY(query_count(request->query, "before", INT64_MAX, &before));
	TRY(query_flag(request->query, "pinned", &filter.only_pinned));
	filter.before_run = (int64_t)before;
	TRY(warehouse_list_runs(request->warehouse, &filter, &runs));
	return answer_with(json, json_of_run_list(&runs));
}

static struct error *answer_run(const struct warehouse_request *request, struct json_stream *json)
{
	SCOPED(run_list_free) struct run_list runs = { 0 };
	uint64_t top = DEFAULT_FUNCTIONS;
	json_t *answer = NULL;
	int64_t id;

	TRY(parse_run_id(request->id, &id));
	TRY(query_count(request->query, "top", UINT32_MAX, &top));
	TRY(warehouse_run_by_id(request->warehouse, id, &runs));
	TRY(warehouse_describe_run(request->warehouse, runs.items.items,
				   query_text(request->query, "event"), top, &answer));
	return answer_with(json, answer);
}

static struct error *answer_pin(const struct warehouse_request *request, struct json_stream *json)
{
	SCOPED(run_list_free) struct run_list runs = { 0 };
	int64_t id;

	TRY(parse_run_id(request->id, &id));
	TRY(warehouse_pin(request->warehouse, id, !request->undoes));
	TRY(warehouse_run_by_id(request->warehouse, id, &runs));
	return answer_with(json, json_of_stored_run(runs.items.items));
}

static const struct warehouse_route run_routes[] = {
	{ "workloads", METHODS_READ, SERIES_PARAMETERS, answer_workloads },
	{ "runs", METHODS_READ ", POST", FILTER_PARAMETERS " commit pinned last before",
	  answer_runs },
	{ "runs/*", METHODS_READ, "event top", answer_run },
	{ "runs/*/pin", METHODS_CHANGE, NULL, answer_pin },
	{ 0 },
};

static bool matches(const char *pattern, const char *path, struct buffer *id)
{
	size_t head = strcspn(pattern, "*");

	if (!pattern[head] || strncmp(pattern, path, head) != 0)
		return !strcmp(pattern, path) && !pattern[head];

	size_t length = strcspn(path + head, "/");

	if (!length || strcmp(pattern + head + 1, path + head + length) != 0)
		return false;
	buffer_put(id, path + head, length);
	return true;
}

const struct warehouse_route *warehouse_route_find(const char *path, struct buffer *id)
{
	static const struct warehouse_route *const tables[] = { run_routes, history_routes };

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		for (const struct warehouse_route *route = tables[i]; route->path; route++)
			if (matches(route->path, path, id))
				return route;
	return NULL;
}
