// SPDX-License-Identifier: GPL-2.0-only
/* Finds a route, and catches what it writes. */
#include "web/route.h"

#include <errno.h>

#include "web/status.h"

struct call {
	const struct route *route;
	struct route_request request;
};

static ssize_t append(void *cookie, const char *bytes, size_t size)
{
	struct buffer *answer = cookie;

	if (answer->size + size > ROUTE_MAX_ANSWER_BYTES) {
		errno = EFBIG;
		return 0;
	}
	buffer_put(answer, bytes, size);
	return answer->failed ? 0 : (ssize_t)size;
}

struct error *route_capture(struct error *(*print)(void *context, struct json_stream *json),
			    void *context, struct buffer *answer)
{
	struct output output = {
		.stream = fopencookie(answer, "w", (cookie_io_functions_t){ .write = append }),
		.name = "the answer",
		.held_fd = -1,
	};
	size_t before = answer->size;

	TRY_ALLOC(output.stream);

	struct error *error = print(context, &(struct json_stream){ .output = &output });
	bool failed = output_failed(&output);

	failed |= fclose(output.stream) != 0;
	buffer_free(&output.escaped);
	if (!error && failed)
		error = answer->failed || output.failure == ENOMEM
				? error_no_memory()
				: error_new("the answer is larger than %zu MiB; ask for less",
					    ROUTE_MAX_ANSWER_BYTES / MIB);
	if (error)
		answer->size = before;
	return error;
}

unsigned int route_status(const struct error *error)
{
	switch (error->code) {
	case ENOENT:
		return STATUS_NOT_FOUND;
	case ENOTSUP:
		return STATUS_NOT_IMPLEMENTED;
	case ENOMEM:
		return STATUS_UNAVAILABLE;
	case EIO:
		return STATUS_SERVER_FAULT;
	default:
		return STATUS_BAD_REQUEST;
	}
}

static struct error *print_error(void *message, struct json_stream *json)
{
	json_put(json, NULL, JSON_MEMBERS({ "error", json_text(message) }));
	output_end_line(json->output);
	return NULL;
}

void route_put_error(struct buffer *answer, const char *message)
{
	error_free(route_capture(print_error, (char *)message, answer));
}

static struct error *print_answer(void *context, struct json_stream *json)
{
	const struct call *call = context;

	return call->route->answer(&call->request, json);
}

const struct route *route_find(const char *path)
{
	for (const struct route *const *table = route_tables; *table; table++)
		for (const struct route *route = *table; route->path; route++)
			if (!strcmp(route->path, path))
				return route;
	return NULL;
}

struct error *route_unknown(const char *path)
{
	SCOPED(buffer_free) struct buffer known = { 0 };

	for (const struct route *const *table = route_tables; *table; table++)
		for (const struct route *route = *table; route->path; route++)
			buffer_printf(&known, "%s%s", known.size ? ", " : "", route->path);
	return error_coded(ENOENT, "a profile has no route '%s'; it has %s", path,
			   buffer_text(&known));
}

struct error *route_answer(struct served *served, const char *path, const char *text,
			   struct buffer *answer)
{
	SCOPED(query_free) struct query query = { 0 };
	struct call call = { route_find(path), { served, &query } };

	if (!call.route)
		return route_unknown(path);
	if (call.route->needs_pair && served->side_count < DIFF_SIDES)
		return error_coded(EINVAL, "%s compares two profiles, and this is one", path);
	TRY(query_parse(&query, text));
	TRY(query_check_names(&query, call.route->parameters, SERVED_PARAMETERS));
	return route_capture(print_answer, &call, answer);
}
