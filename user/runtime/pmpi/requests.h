/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The operations behind handles of requests and of matched messages.
 *
 * Once MPI has completed a request, it may give the same handle to another thread, before the first
 * has looked it up. So a handle may stand for several, and the moment before the call tells which.
 */
#pragma once

#include "runtime/pmpi/communicators.h"

enum handle_kind {
	HANDLE_REQUEST,
	HANDLE_MESSAGE
};
enum operation_kind {
	OPERATION_SEND,
	OPERATION_RECEIVE,
	OPERATION_COLLECTIVE
};

struct operation {
	enum operation_kind kind;
	bool is_persistent;
	struct hprof_message message;	   /* `request` is 0 while a persistent one is inactive */
	struct communicator *communicator; /* held, for a receive. NULL if the peer is null */
	MPI_Comm new_handle;		   /* of MPI_Comm_idup */
	uint64_t new_origin;		   /* likewise, or 0 */
};

/* From 1, and never the same twice. */
uint64_t requests_next_number(void);
uint64_t requests_now(void);

/* It takes over the hold on the communicator. */
void requests_add(enum handle_kind kind, word handle, const struct operation *operation);

/* As requests_add(), but completes one whose handle says that it is complete already. */
void requests_post(MPI_Request handle, const struct operation *operation);

/* These copy it out, and the caller releases its communicator. False if it is unknown. */
bool requests_remove(enum handle_kind kind, word handle, struct operation *operation);
bool requests_activate(MPI_Request handle, struct operation *operation);
bool requests_finish(MPI_Request handle, uint64_t moment, struct operation *operation);

void operation_emit_start(const struct operation *operation);

/* A receive needs its `status`; for the others it may be NULL. */
void operation_emit_end(const struct operation *operation, const MPI_Status *status);
void operation_emit_failure(const struct operation *operation);
