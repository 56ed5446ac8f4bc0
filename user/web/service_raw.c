// SPDX-License-Identifier: GPL-2.0-only
/* What needs runs' raw files: a worker keeps them loaded, and answers a profile's routes. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "web/route.h"
#include "web/service.h"
#include "web/warehouse_routes.h"

#define RAW_ROUTE "raw"

struct raw_runs {
	struct run_sides sides;
	struct buffer ids[DIFF_SIDES];
	struct buffer key; /* has the digests, as an ID may be used again */
	int fds[WORKER_MAX_INPUTS];
	size_t count;
};

static void raw_runs_free(struct raw_runs *runs)
{
	for_each_side(side)
		buffer_free(&runs->ids[side]);
	buffer_free(&runs->key);
	while (runs->count)
		drop_fd(&runs->fds[--runs->count]);
}

static struct error *open_run(struct warehouse *warehouse, struct raw_runs *runs, int side,
			      int64_t id)
{
	SCOPED(run_list_free) struct run_list list = { 0 };
	SCOPED(buffer_free) struct buffer path = { 0 };

	TRY(warehouse_run_by_id(warehouse, id, &list));

	struct error *error = warehouse_raw_path(warehouse, list.items.items, &path);

	if (error && error->code == ENOENT)
		error->code = ESTALE;
	TRY(error);
	runs->fds[runs->count] = open(buffer_text(&path), O_RDONLY | O_CLOEXEC);
	if (runs->fds[runs->count] < 0)
		return error_coded(errno == ENOENT ? ESTALE : EIO,
				   "cannot open the raw file of run %" PRId64 ": %m", id);
	runs->count++;
	buffer_printf(&runs->ids[side], "%s%" PRId64, runs->ids[side].size ? "," : "", id);
	buffer_printf(&runs->key, "%d %" PRId64 " %s ", side, id, list.items.items->raw);
	TRY_ALLOC(!runs->ids[side].failed && !runs->key.failed);
	return NULL;
}

static struct error *open_runs(void *context, struct warehouse *warehouse)
{
	struct raw_runs *runs = context;

	for_each_side(side)
		for (size_t i = 0; i < runs->sides.counts[side]; i++)
			TRY(open_run(warehouse, runs, side, runs->sides.ids[side][i]));
	return NULL;
}

/* A reader's own codes say nothing of the request. */
static struct error *as_unreadable(struct error *error)
{
	if (error && error->code != EAGAIN && error->code != E2BIG && error->code != ENOSYS &&
	    error->code != ENOTSUP && error->code != ENOMEM)
		error->code = EBADMSG;
	return error;
}

static struct error *load(struct worker *worker, const struct worker_limits *limits,
			  struct raw_runs *runs)
{
	SCOPED(buffer_free) struct buffer reply = { 0 };

	TRY(worker_start(worker, limits, runs->fds, runs->count));

	struct error *error =
		worker_ask(worker, limits, ORDER_LOAD, buffer_text(&runs->ids[DIFF_A]),
			   buffer_text(&runs->ids[DIFF_B]), &reply);

	if (error)
		worker_stop(worker);
	return as_unreadable(error);
}

static struct error *analyse(struct service *service, struct raw_runs *runs, const char *route,
			     struct exchange *exchange)
{
	const struct worker_limits *limits = &service->options.limits;
	struct pool_slot *slot;

	TRY(pool_borrow(&service->analysts, buffer_text(&runs->key), limits->time_ns, &slot));

	struct worker *worker = slot->item;
	struct error *error = worker->pid ? NULL : load(worker, limits, runs);

	if (!error)
		error = worker_ask(worker, limits, ORDER_ROUTE, route, exchange->query,
				   &exchange->body);
	pool_return(&service->analysts, slot, worker->pid);
	return error;
}

static struct error *answer(struct service *service, struct exchange *exchange, const char *path)
{
	SCOPED(raw_runs_free) struct raw_runs runs = { 0 };

	TRY(run_sides_parse(&path, &runs.sides));

	bool wants_file = !strcmp(path, RAW_ROUTE);

	if (!wants_file && !route_find(path))
		return route_unknown(path);
	TRY(service_with_warehouse(service, open_runs, &runs));
	if (!wants_file)
		return analyse(service, &runs, path, exchange);
	if (runs.count > 1)
		return error_coded(EINVAL, "a raw file is one run's");
	exchange->type = "application/octet-stream";
	exchange->file_fd = take_fd(&runs.fds[0]);
	return NULL;
}

void service_answer_from_raw(struct service *service, struct exchange *exchange, const char *path)
{
	service_conclude(exchange, answer(service, exchange, path));
}
