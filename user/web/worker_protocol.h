/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Between the server and a worker, which is this program started anew, so that it holds no token,
 * password or other run. The server sends an order, and the worker sends one reply.
 */
#pragma once

#include <stdint.h>

#include "profile/diff.h"

/* hprof serve WORKER_OPTION MEMORY_BYTES INPUT_COUNT */
#define WORKER_OPTION "--be-worker"
#define WORKER_MAX_RUNS 16 /* of a side */
#define WORKER_MAX_INPUTS (DIFF_SIDES * WORKER_MAX_RUNS)
#define WORKER_MAX_REPLY_BYTES (256 * MIB)

enum {
	WORKER_CHANNEL_FD = 3,
	WORKER_LEASH_FD, /* a pipe, whose closing kills the worker however busy it is */
	WORKER_FIRST_INPUT_FD,
};

/* An order has two strings with terminators. */
enum worker_order {
	ORDER_LOAD,   /* the IDs of each side's runs, as 1,2; B's is empty for a single profile */
	ORDER_ROUTE,  /* a path and a query */
	ORDER_DIGEST, /* an upload's name, and the query that has its key */
};

#define REPLY_SUCCESS (-1)

/* `size` bytes follow: an order's strings, an answer, or an error's message. */
struct worker_header {
	int32_t kind; /* an order; or REPLY_SUCCESS, or the error's code */
	uint32_t size;
};

/* The whole life of a worker. Returns its exit status. */
int worker_main(uint64_t memory_bytes, unsigned int input_count);
