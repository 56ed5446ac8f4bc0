// SPDX-License-Identifier: GPL-2.0-only
/* The calls that start, wait for, test and free requests. */
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "runtime/mpi/note.h"
#include "runtime/pmpi/job.h"
#include "runtime/pmpi/requests.h"
#include "runtime/pmpi/shapes.h"

#define FEW 32

/* MPI overwrites the handles that it completes, so they are copied first. */
struct completion {
	int count;
	uint64_t moment;
	MPI_Request *handles;
	void *allocated;
	MPI_Status few_statuses[FEW];
	MPI_Request few_handles[FEW];
};

static int request_count(const struct visit *visit)
{
	if (!WORD(visit, REQUESTS))
		return 0;
	return has(visit, LENGTH) ? MAX(ARGUMENT(int, visit, LENGTH), 0) : 1;
}

void before_start(struct visit *visit)
{
	const MPI_Request *handles = ARGUMENT(MPI_Request *, visit, REQUESTS);
	struct operation operation;

	for (int i = 0; i < request_count(visit); i++) {
		if (!requests_activate(handles[i], &operation)) {
			NOTE_ONCE(
				"persistent collective and partitioned operations are timed, but their bytes are not counted");
			continue;
		}
		if (operation.message.request)
			operation_emit_start(&operation);
		communicator_release(operation.communicator);
	}
}

void before_complete(struct visit *visit)
{
	struct completion *completion = NOTES(struct completion, visit);
	const size_t count = completion->count = request_count(visit);
	MPI_Status *statuses = completion->few_statuses;

	completion->handles = completion->few_handles;
	completion->allocated = NULL;
	if (count > FEW) {
		statuses = completion->allocated =
			malloc((count + 1) * (sizeof(MPI_Status) + sizeof(MPI_Request)));
		completion->handles = statuses ? (MPI_Request *)(statuses + count) : NULL;
	}
	if (!statuses) {
		completion->count = 0;
		job_note_no_memory();
	}
	if (!completion->count)
		return;
	memcpy(completion->handles, ARGUMENT(void *, visit, REQUESTS), count * sizeof(MPI_Request));
	completion->moment = requests_now();
	if (has(visit, STATUS) && ARGUMENT(MPI_Status *, visit, STATUS) == MPI_STATUS_IGNORE)
		WORD(visit, STATUS) = (word)statuses;
	if (has(visit, STATUSES) && ARGUMENT(MPI_Status *, visit, STATUSES) == MPI_STATUSES_IGNORE)
		WORD(visit, STATUSES) = (word)statuses;
}

/* `status` is NULL if it failed. */
static void finish(const struct completion *completion, int index, const MPI_Status *status)
{
	struct operation operation;

	if (index < 0 || index >= completion->count ||
	    completion->handles[index] == mpi.no_request ||
	    !requests_finish(completion->handles[index], completion->moment, &operation))
		return;
	if (!status)
		operation_emit_failure(&operation);
	else if (operation.message.request)
		operation_emit_end(&operation, status);
	communicator_release(operation.communicator);
}

/* After an error, only the handles that have changed are sure to be complete. */
static void finish_failed(const struct visit *visit, const struct completion *completion)
{
	for (int i = 0; i < completion->count; i++)
		if (ARGUMENT(MPI_Request *, visit, REQUESTS)[i] != completion->handles[i])
			finish(completion, i, NULL);
}

static void finish_reported(const struct visit *visit, const struct completion *completion)
{
	const MPI_Status *statuses = has(visit, STATUS) ? ARGUMENT(MPI_Status *, visit, STATUS)
							: ARGUMENT(MPI_Status *, visit, STATUSES);
	const int *indices = has(visit, INDICES) ? ARGUMENT(int *, visit, INDICES) : NULL;
	int count = indices ? 1 : completion->count;

	/* MPI_UNDEFINED, as a count or an index, is negative. */
	if (has(visit, DONE_COUNT))
		count = *ARGUMENT(int *, visit, DONE_COUNT);
	if (has(visit, FLAG) && !*ARGUMENT(int *, visit, FLAG))
		count = 0;
	for (int i = 0; i < count; i++) {
		const int error = visit->result ? statuses[i].MPI_ERROR : MPI_SUCCESS;

		if (error != MPI_ERR_PENDING)
			finish(completion, indices ? indices[i] : i, error ? NULL : &statuses[i]);
	}
}

void after_complete(struct visit *visit)
{
	const struct completion *completion = NOTES(struct completion, visit);

	if (completion->count &&
	    (!visit->result || (visit->result == MPI_ERR_IN_STATUS && has(visit, STATUSES))))
		finish_reported(visit, completion);
	if (visit->result)
		finish_failed(visit, completion);
	free(completion->allocated);
}

void before_forget(struct visit *visit)
{
	struct operation operation;

	if (!request_count(visit) ||
	    !requests_remove(HANDLE_REQUEST, (word)*ARGUMENT(MPI_Request *, visit, REQUESTS),
			     &operation))
		return;
	if (operation.message.request && operation.kind == OPERATION_SEND) {
		operation_emit_end(&operation, NULL);
	} else if (operation.message.request) {
		operation_emit_failure(&operation);
		NOTE_ONCE(
			"a receive was freed before it completed, so its message, if any, counts only at the sender");
	}
	communicator_release(operation.communicator);
}
