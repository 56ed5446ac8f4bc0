/* SPDX-License-Identifier: GPL-2.0-only */
/* The routes that need only a warehouse's database. Each answers as a command's --json does. */
#pragma once

#include "report/json.h"
#include "web/exchange.h"
#include "web/warehouse_query.h"

struct warehouse_request {
	struct warehouse *warehouse;
	const char *id; /* what stands for the asterisk in the route's path */
	bool undoes;	/* it is a DELETE */
	const struct query *query;
	struct filter_storage *storage;
};

struct warehouse_route {
	const char *path;
	const char *methods; /* as an Allow header has them */
	const char *parameters;
	struct error *(*answer)(const struct warehouse_request *request, struct json_stream *json);
};

/* It ends with a route that has no path. */
extern const struct warehouse_route history_routes[];

/* NULL if there is none. `id` gets the part of the path that an asterisk matched. */
const struct warehouse_route *warehouse_route_find(const char *path, struct buffer *id);

/* The one run with this ID, or ENOENT. */
MUST_CHECK struct error *warehouse_run_by_id(struct warehouse *warehouse, int64_t id,
					     struct run_list *list);

/* A whole answer. Consumes the object, which is NULL for a lack of memory. */
MUST_CHECK struct error *answer_with(struct json_stream *json, json_t *object);
