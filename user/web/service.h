/* SPDX-License-Identifier: GPL-2.0-only */
/* What the threads of hprof serve share: connections to the database, and workers. */
#pragma once

#include "warehouse/warehouse.h"
#include "web/exchange.h"
#include "web/pool.h"
#include "web/worker.h"

struct service_options {
	struct warehouse_options warehouse;
	uint64_t max_upload_bytes;
	size_t workers; /* that keep profiles loaded; as many again read uploads */
	struct worker_limits limits;
};

/* Set `options`, and zero the rest. */
struct service {
	struct service_options options;
	struct pool connections; /* of struct warehouse */
	struct pool analysts;	 /* of struct worker, by the runs that they hold */
	struct pool digesters;	 /* likewise, each for one upload */
	int abandon_ends[2];
};

/* Opens the warehouse once, so that a wrong one is refused at the start. */
MUST_CHECK struct error *service_open(struct service *service);
struct api service_api(struct service *service);
void service_close(struct service *service);

/* Calls `work` with a connection that is this thread's meanwhile. */
MUST_CHECK struct error *service_with_warehouse(struct service *service,
						struct error *(*work)(void *context,
								      struct warehouse *warehouse),
						void *context);

/* As exchange_conclude(), for the codes of the warehouse and of workers. */
void service_conclude(struct exchange *exchange, struct error *error);

/* In service_upload.c: POST runs. */
void service_expect_upload(struct service *service, struct exchange *exchange);
void service_take_upload(struct service *service, struct exchange *exchange);

/* In service_raw.c: the raw file of runs/ID, or a profile's route. `path` follows "runs/". */
void service_answer_from_raw(struct service *service, struct exchange *exchange, const char *path);
