// SPDX-License-Identifier: GPL-2.0-only
/* How a rank begins and ends. */
#include "runtime/pmpi/job.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "recorder/mpi_preload.h"
#include "runtime/mpi/note.h"
#include "runtime/pmpi/clocks.h"
#include "runtime/pmpi/communicators.h"
#include "runtime/pmpi/shapes.h"

/* A recorder writes what it has at least once a second. */
#define LAST_WORDS_NS (1500 * NS_PER_MS)

static pid_t running_in;
static bool has_aborted;

bool job_is_running(void)
{
	return __atomic_load_n(&running_in, __ATOMIC_ACQUIRE);
}

void job_note_no_memory(void)
{
	NOTE_ONCE("memory ran out in the MPI wrappers, so some messages are not counted");
}

static uint64_t job_identity(void)
{
	return strtoull(getenv(MPI_JOB_VARIABLE) ?: "0", NULL, 16);
}

static void emit_collective(enum hprof_collective operation)
{
	hprof_emit_message(HPROF_TRACE_COLLECTIVE, &(struct hprof_message){
							   .communicator = HPROF_WORLD,
							   .peer = HPROF_NO_RANK,
							   .operation = operation,
						   });
}

void before_init(UNUSED struct visit *visit)
{
	clocks_announce();
}

void after_init(struct visit *visit)
{
	const struct communicator *world = communicators_world();

	if (visit->result || !communicators_start())
		return;
	__atomic_store_n(&running_in, getpid(), __ATOMIC_RELEASE);
	hprof_emit_rank(world->rank, world->size, job_identity());
	communicator_emit(world, "MPI_COMM_WORLD");
	clocks_start(world->rank, world->size);
	emit_collective(HPROF_COLLECTIVE_CREATE);
}

void before_finalize(UNUSED struct visit *visit)
{
	clocks_stop();
	communicators_stop();
	__atomic_store_n(&running_in, 0, __ATOMIC_RELEASE);
}

void after_finalize(UNUSED struct visit *visit)
{
	emit_collective(HPROF_COLLECTIVE_FREE);
}

/* Hydra and srun answer an abort by killing every rank's recorder at once. */
void before_abort(struct visit *visit)
{
	struct timespec rest = { LAST_WORDS_NS / NS_PER_S, LAST_WORDS_NS % NS_PER_S };

	NOTE("rank %d called MPI_Abort with code %d; what it did until then is recorded",
	     communicators_world()->rank, ARGUMENT(int, visit, CODE));
	__atomic_store_n(&has_aborted, true, __ATOMIC_RELAXED);
	while (hprof_is_recorded() && nanosleep(&rest, &rest) && errno == EINTR)
		;
}

__attribute__((destructor)) static void note_early_exit(void)
{
	if (running_in == getpid() && !has_aborted)
		NOTE("rank %d exited without MPI_Finalize; what it did until then is recorded",
		     communicators_world()->rank);
}
