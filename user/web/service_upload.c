// SPDX-License-Identifier: GPL-2.0-only
/* An upload goes to a file with no name, a worker digests it, and one transaction stores it. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/clock.h"
#include "warehouse/raw.h"
#include "warehouse/run_json.h"
#include "web/route.h"
#include "web/service.h"
#include "web/warehouse_routes.h"

#define QUEUE_PATIENCE_NS (60 * NS_PER_S)

struct upload {
	int fd;
	struct query query;
	struct buffer digested;
	struct add_result result;
};

static void upload_free(struct upload *upload)
{
	query_free(&upload->query);
	buffer_free(&upload->digested);
	add_result_free(&upload->result);
}

/* A client gives a file up for good on these codes, so a fault of ours must have none of them. */
static struct error *blame_server(struct error *error)
{
	if (error && (!error->code || error->code == ENOENT))
		error->code = EIO;
	return error;
}

/* On the disk of the raw files, as /tmp may be small. A kill leaves nothing behind. */
static struct error *create_body(void *context, struct warehouse *warehouse)
{
	SCOPED(raw_file_drop) struct raw_file file = { 0 };
	int *fd = context;

	TRY(raw_file_create(warehouse, &file));
	*fd = fcntl(file.fd, F_DUPFD_CLOEXEC, 0);
	return *fd < 0 ? error_os(errno, "cannot keep the upload") : NULL;
}

static struct error *admit(struct service *service, struct exchange *exchange)
{
	SCOPED(query_free) struct query query = { 0 };
	SCOPED(run_key_free) struct run_key key = { 0 };

	if (exchange->body_size > service->options.max_upload_bytes)
		return error_coded(E2BIG,
				   "the upload has %" PRIu64
				   " bytes, and this server takes %" PRIu64
				   "; record less, or raise its --max-upload",
				   exchange->body_size, service->options.max_upload_bytes);
	TRY(query_parse(&query, exchange->query));
	TRY(query_run_key(&query, &key));
	return blame_server(service_with_warehouse(service, create_body, &exchange->body_fd));
}

void service_expect_upload(struct service *service, struct exchange *exchange)
{
	struct error *error = exchange->is_chunked ? NULL : admit(service, exchange);

	if (error)
		service_conclude(exchange, error);
	if (exchange->is_chunked)
		exchange_refuse(exchange, STATUS_LENGTH_REQUIRED,
				"an upload needs a Content-Length; send a file, and not a pipe");
}

static struct error *store(void *context, struct warehouse *warehouse)
{
	struct upload *upload = context;

	return warehouse_add_digested(warehouse, &upload->digested, upload->fd, &upload->result);
}

static struct error *digest_and_store(struct service *service, struct worker *worker,
				      const struct exchange *exchange, struct upload *upload)
{
	const struct worker_limits *limits = &service->options.limits;

	if (lseek(upload->fd, 0, SEEK_SET))
		return error_os(errno, "cannot read the upload");
	TRY(worker_start(worker, limits, &upload->fd, 1));
	TRY(worker_ask(worker, limits, ORDER_DIGEST, query_text(&upload->query, "name") ?: "upload",
		       exchange->query, &upload->digested));
	/* It could still write to the file. */
	worker_stop(worker);
	return service_with_warehouse(service, store, upload);
}

static struct error *print_result(void *result, struct json_stream *json)
{
	return answer_with(json, json_of_add_result(result));
}

static struct error *add(struct service *service, struct exchange *exchange, struct upload *upload)
{
	struct pool_slot *slot;

	if (upload->fd < 0)
		return error_coded(EINVAL, "the upload is empty; send a profile as the body");
	TRY(query_parse(&upload->query, exchange->query));
	TRY(pool_borrow(&service->digesters, NULL, QUEUE_PATIENCE_NS, &slot));

	struct error *error = digest_and_store(service, slot->item, exchange, upload);

	pool_return(&service->digesters, slot, false);
	return blame_server(error) ?: route_capture(print_result, &upload->result, &exchange->body);
}

void service_take_upload(struct service *service, struct exchange *exchange)
{
	SCOPED(upload_free) struct upload upload = { .fd = exchange->body_fd };

	service_conclude(exchange, add(service, exchange, &upload));
	if (exchange->status != STATUS_OK)
		return;
	exchange->run = upload.result.id;
	exchange->status = upload.result.is_new ? STATUS_CREATED : STATUS_OK;
}
