// SPDX-License-Identifier: GPL-2.0-only
/* A table from each handle to its operations, the newest first. */
#include "runtime/pmpi/requests.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/map.h"
#include "runtime/pmpi/job.h"

struct pending {
	struct operation operation;
	uint64_t moment;
	struct pending *older;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map table;
static struct pending *spares; /* so that the program's heap sees no traffic of ours */
static uint64_t last_number, last_moment;

uint64_t requests_next_number(void)
{
	return __atomic_add_fetch(&last_number, 1, __ATOMIC_RELAXED);
}

uint64_t requests_now(void)
{
	return __atomic_load_n(&last_moment, __ATOMIC_ACQUIRE);
}

/* An int's word may have anything in its upper half. */
static uint64_t key_of(word handle)
{
	return sizeof(MPI_Request) == sizeof(uint32_t) ? (uint32_t)handle : handle;
}

static void keep_spare(struct pending *pending)
{
	pending->older = spares;
	spares = pending;
}

void requests_add(enum handle_kind kind, word handle, const struct operation *operation)
{
	pthread_mutex_lock(&lock);

	struct pending *new = spares ?: calloc(1, sizeof(*new));

	if (new) {
		spares = new->older;
		*new = (struct pending){ *operation, last_moment + 1,
					 map_get_pointer(&table, key_of(handle), kind) };
		__atomic_store_n(&last_moment, new->moment, __ATOMIC_RELEASE);
	}

	const bool ok = new &&map_put_pointer(&table, key_of(handle), kind, new);

	if (new && !ok)
		keep_spare(new);
	pthread_mutex_unlock(&lock);
	if (!ok) {
		communicator_release(operation->communicator);
		job_note_no_memory();
	}
}

void requests_post(MPI_Request handle, const struct operation *operation)
{
	if (operation->kind != OPERATION_RECEIVE && api_is_shared_request(handle))
		operation_emit_end(operation, NULL);
	else
		requests_add(HANDLE_REQUEST, (word)handle, operation);
}

enum change {
	REMOVE,
	ACTIVATE,
	FINISH
};

static void take_out(struct map_entry *entry, struct pending *newer, struct pending *pending)
{
	if (newer)
		newer->older = pending->older;
	else if (pending->older)
		entry->value = (uintptr_t)pending->older;
	else
		map_remove(&table, entry->key, entry->subkey);
	keep_spare(pending);
}

static bool look_up(enum handle_kind kind, word handle, uint64_t moment, enum change change,
		    struct operation *operation)
{
	pthread_mutex_lock(&lock);

	struct map_entry *entry = table.capacity ? map_probe(&table, key_of(handle), kind) : NULL;
	struct pending *newer = NULL, *pending = entry ? map_entry_pointer(entry) : NULL;

	for (; pending && pending->moment > moment; pending = pending->older)
		newer = pending;
	if (pending && change == ACTIVATE && !pending->operation.is_persistent)
		pending = NULL;
	if (pending) {
		struct operation *kept = &pending->operation;

		if (change == ACTIVATE && kept->message.communicator)
			kept->message.request = requests_next_number();
		*operation = *kept;
		if (change == FINISH)
			kept->message.request = 0;
		if (change == REMOVE || !kept->is_persistent)
			take_out(entry, newer, pending);
		else if (kept->communicator)
			communicator_hold(kept->communicator);
	}
	pthread_mutex_unlock(&lock);
	return pending;
}

bool requests_remove(enum handle_kind kind, word handle, struct operation *operation)
{
	return look_up(kind, handle, UINT64_MAX, REMOVE, operation);
}

bool requests_activate(MPI_Request handle, struct operation *operation)
{
	return look_up(HANDLE_REQUEST, (word)handle, UINT64_MAX, ACTIVATE, operation);
}

bool requests_finish(MPI_Request handle, uint64_t moment, struct operation *operation)
{
	return look_up(HANDLE_REQUEST, (word)handle, moment, FINISH, operation);
}

void operation_emit_start(const struct operation *operation)
{
	static const uint8_t events[] = {
		[OPERATION_SEND] = HPROF_TRACE_SEND,
		[OPERATION_RECEIVE] = HPROF_TRACE_RECEIVE_POSTED,
		[OPERATION_COLLECTIVE] = HPROF_TRACE_COLLECTIVE_POSTED,
	};

	hprof_emit_message(events[operation->kind], &operation->message);
}

static void emit_bare(enum hprof_trace_kind kind, const struct operation *operation)
{
	hprof_emit_message(kind, &(struct hprof_message){
					 .communicator = operation->message.communicator,
					 .request = operation->message.request,
					 .peer = HPROF_NO_RANK,
				 });
}

void operation_emit_failure(const struct operation *operation)
{
	if (operation->message.request)
		emit_bare(HPROF_TRACE_CANCELLED, operation);
}

static void emit_receive(const struct operation *operation, const MPI_Status *status)
{
	struct hprof_message message = operation->message;
	MPI_Count bytes = 0;

	mpi.Get_elements_x(status, mpi.byte, &bytes);
	message.received = MAX(bytes, 0);
	message.peer = communicator_peer(operation->communicator, status->MPI_SOURCE);
	message.tag = status->MPI_TAG;
	hprof_emit_message(HPROF_TRACE_RECEIVE, &message);
}

void operation_emit_end(const struct operation *operation, const MPI_Status *status)
{
	int is_cancelled = false;

	if (operation->kind == OPERATION_COLLECTIVE) {
		if (operation->new_origin)
			communicator_adopt(operation->new_handle, operation->new_origin);
		hprof_emit_message(HPROF_TRACE_COLLECTIVE, &operation->message);
		return;
	}
	if (status && operation->message.request)
		mpi.Test_cancelled(status, &is_cancelled);
	if (is_cancelled)
		operation_emit_failure(operation);
	else if (operation->kind == OPERATION_SEND)
		emit_bare(HPROF_TRACE_SEND_DONE, operation);
	else if (status)
		emit_receive(operation, status);
}
