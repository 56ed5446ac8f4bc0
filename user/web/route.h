/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A route turns a path and a query into JSON, and knows nothing of HTTP. The same ones serve
 * hprof view, a warehouse's runs and the page of --html.
 *
 * An error's code chooses the status: ENOENT is 404, ENOTSUP 501, ENOMEM 503, EIO 500, and any
 * other, or none, 400. What the route had written by then is dropped.
 */
#pragma once

#include "report/json.h"
#include "web/served.h"

#define ROUTE_MAX_ANSWER_BYTES (64 * MIB)

struct route_request {
	struct served *served;
	const struct query *query;
};

/* The answers that a self-contained page holds. */
struct route_page;

struct route {
	const char *path;	/* below a profile's base, as "tree" or "diff/tree" */
	const char *parameters; /* beside SERVED_PARAMETERS, with spaces between; or NULL */
	bool needs_pair;

	/* Writes one JSON value: to `json`, or to `json->output` with a command's own printer. */
	struct error *(*answer)(const struct route_request *request, struct json_stream *json);

	/* May be NULL. Calls route_embed() for what the viewer will ask, the most needed first. */
	struct error *(*embed)(struct route_page *page, struct served *served);
};

/* Appends what `print` writes, unless it fails or passes ROUTE_MAX_ANSWER_BYTES. */
MUST_CHECK struct error *route_capture(struct error *(*print)(void *context,
							      struct json_stream *json),
				       void *context, struct buffer *answer);

/* The HTTP status for an error of a route, and its JSON. */
unsigned int route_status(const struct error *error);
void route_put_error(struct buffer *answer, const char *message);

/* NULL if there is none. The error for that lists those that there are. */
const struct route *route_find(const char *path);
RETURNS_ERROR struct error *route_unknown(const char *path);

/* Appends the answer of the route at `path`. `query` is still encoded, and may be "". */
MUST_CHECK struct error *route_answer(struct served *served, const char *path, const char *query,
				      struct buffer *answer);

/*
 * Puts a request's answer, or its error, in the page. `answer` may be NULL; else it gets the
 * answer, which the page owns, or NULL if there was an error or no room. That is no failure.
 */
MUST_CHECK struct error *route_embed(struct route_page *page, const char *path, const char *query,
				     const json_t **answer);

/* The bytes that this route may still embed, by which to choose how far to prune. */
size_t route_page_room(const struct route_page *page);

/* In routes.c. The list ends with NULL, and each table with a route that has no path. */
extern const struct route *const route_tables[];

extern const struct route overview_routes[], tree_routes[], function_routes[], source_routes[];
extern const struct route diff_routes[], timeline_routes[], ranks_routes[];
