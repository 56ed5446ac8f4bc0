// SPDX-License-Identifier: GPL-2.0-only
/* The API of hprof serve: finds what answers a request, and lends it a connection. */
#include "web/service.h"

#include <errno.h>
#include <fcntl.h>

#include "base/clock.h"
#include "base/message.h"
#include "base/text.h"
#include "web/route.h"
#include "web/view_api.h"
#include "web/warehouse_routes.h"

#define READING_CONNECTIONS 8 /* beside those of uploads, which may all wait for one lock */
#define CONNECTION_PATIENCE_NS (30 * NS_PER_S)
#define IDLE_NS (600 * NS_PER_S)
#define RUNS_BASE "runs/"

struct call {
	const struct warehouse_route *route;
	struct warehouse_request request;
	struct buffer *answer;
};

static void close_connection(void *warehouse)
{
	warehouse_close(warehouse);
}

static void stop_worker(void *worker)
{
	worker_stop(worker);
}

/* One that has lain idle may have lost its database, which should not fail a request. */
static struct error *connect_anew_if_needed(struct service *service, struct warehouse *warehouse)
{
	if (warehouse->sql && sql_is_postgres(warehouse->sql))
		error_free(sql_query(warehouse->sql, NULL, "SELECT 1", NULL));
	if (warehouse->sql && !sql_is_broken(warehouse->sql))
		return NULL;
	warehouse_close(warehouse);
	return warehouse_open(warehouse, &service->options.warehouse);
}

struct error *service_with_warehouse(struct service *service,
				     struct error *(*work)(void *context,
							   struct warehouse *warehouse),
				     void *context)
{
	struct pool_slot *slot;

	TRY(pool_borrow(&service->connections, NULL, CONNECTION_PATIENCE_NS, &slot));

	struct warehouse *warehouse = slot->item;
	struct error *error = connect_anew_if_needed(service, warehouse);

	if (error) {
		pool_return(&service->connections, slot, false);
		/* Whatever the cause, it is not the request's. */
		if (error->code != ENOMEM)
			error->code = EAGAIN;
		return error;
	}
	error = work(context, warehouse);
	pool_return(&service->connections, slot, true);
	return error;
}

static unsigned int status_of(const struct error *error)
{
	switch (error->code) {
	case EAGAIN:
	case EBUSY:
		return STATUS_UNAVAILABLE;
	case ESTALE:
		return STATUS_GONE;
	case E2BIG:
		return STATUS_TOO_LARGE;
	case EBADMSG:
		return STATUS_UNPROCESSABLE;
	case ENOSPC:
	case EDQUOT:
		return STATUS_NO_SPACE;
	case 0:
	case EINVAL:
	case ENOENT:
	case ENOTSUP:
	case ENOMEM:
		return route_status(error);
	default:
		return STATUS_SERVER_FAULT;
	}
}

void service_conclude(struct exchange *exchange, struct error *error)
{
	exchange->status = error ? status_of(error) : STATUS_OK;
	if (!error)
		return;
	if (exchange->status >= STATUS_SERVER_FAULT)
		message("%s %.200s: %s", exchange->method, exchange->path, error->message);
	exchange_refuse(exchange, exchange->status, "%s", error->message);
	error_free(error);
}

static struct error *print_route(void *context, struct json_stream *json)
{
	const struct call *call = context;

	return call->route->answer(&call->request, json);
}

static struct error *call_route(void *context, struct warehouse *warehouse)
{
	struct call *call = context;

	call->request.warehouse = warehouse;
	return route_capture(print_route, call, call->answer);
}

static void filter_storage_free(struct filter_storage *storage)
{
	strings_free(&storage->strings);
}

static struct error *answer_route(struct service *service, struct exchange *exchange,
				  const struct warehouse_route *route, const char *id)
{
	SCOPED(query_free) struct query query = { 0 };
	SCOPED(filter_storage_free) struct filter_storage storage = { 0 };
	struct call call = {
		.route = route,
		.request = { NULL, id, !strcmp(exchange->method, "DELETE"), &query, &storage },
		.answer = &exchange->body,
	};

	TRY(query_parse(&query, exchange->query));
	TRY(query_check_names(&query, route->parameters, NULL));
	return service_with_warehouse(service, call_route, &call);
}

static struct error *print_server(void *context, struct json_stream *json)
{
	const struct exchange *exchange = context;

	return answer_with(
		json, api_describe_server("warehouse", NULL, exchange->access == ACCESS_WRITE));
}

static bool is_upload(const struct exchange *exchange)
{
	return !strcmp(exchange->method, "POST") && !strcmp(exchange->path, "runs");
}

static void expect_body(void *service, struct exchange *exchange)
{
	if (is_upload(exchange))
		service_expect_upload(service, exchange);
}

static void respond(void *service, struct exchange *exchange)
{
	SCOPED(buffer_free) struct buffer id = { 0 };
	const struct warehouse_route *route = warehouse_route_find(exchange->path, &id);

	if (is_upload(exchange)) {
		service_take_upload(service, exchange);
	} else if (route) {
		if (exchange_has_method(exchange, route->methods))
			service_conclude(exchange,
					 answer_route(service, exchange, route, buffer_text(&id)));
	} else if (text_starts_with(exchange->path, RUNS_BASE)) {
		if (exchange_has_method(exchange, METHODS_READ))
			service_answer_from_raw(service, exchange,
						exchange->path + strlen(RUNS_BASE));
	} else if (!strcmp(exchange->path, "server")) {
		if (exchange_has_method(exchange, METHODS_READ))
			service_conclude(exchange,
					 route_capture(print_server, exchange, &exchange->body));
	} else {
		exchange_refuse(
			exchange, STATUS_NOT_FOUND,
			"there is no route '%.200s'; there are server, workloads, runs, trend, compare and flags",
			exchange->path);
	}
}

static void tidy(void *context)
{
	struct service *service = context;

	pool_expire(&service->analysts, IDLE_NS);
	pool_expire(&service->connections, IDLE_NS);
}

static void abandon(void *context)
{
	struct service *service = context;

	pool_close(&service->connections);
	pool_close(&service->analysts);
	pool_close(&service->digesters);
	drop_fd(&service->abandon_ends[1]);
}

struct api service_api(struct service *service)
{
	return (struct api){ expect_body, respond, tidy, abandon, service, .takes_writes = true };
}

struct error *service_open(struct service *service)
{
	SCOPED(warehouse_close) struct warehouse first = { 0 };
	struct service_options *options = &service->options;

	TRY(warehouse_open(&first, &options->warehouse));
	options->warehouse.creates = false;
	if (pipe2(service->abandon_ends, O_CLOEXEC))
		return error_os(errno, "cannot make a pipe");
	options->limits.abandon_fd = service->abandon_ends[0];
	TRY(pool_init(&service->connections, READING_CONNECTIONS + options->workers,
		      sizeof(struct warehouse), close_connection));
	TRY(pool_init(&service->analysts, options->workers, sizeof(struct worker), stop_worker));
	return pool_init(&service->digesters, options->workers, sizeof(struct worker), stop_worker);
}

void service_close(struct service *service)
{
	pool_free(&service->digesters);
	pool_free(&service->analysts);
	pool_free(&service->connections);
	if (!service->abandon_ends[0])
		return;
	drop_fd(&service->abandon_ends[0]);
	drop_fd(&service->abandon_ends[1]);
}
