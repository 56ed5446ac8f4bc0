// SPDX-License-Identifier: GPL-2.0-only
/* The plug-in for one ABI of MPI: turns the arguments of calls into events. */
#include "runtime/mpi/note.h"
#include "runtime/pmpi/job.h"
#include "runtime/pmpi/shapes.h"

static const struct handlers {
	void (*before)(struct visit *visit), (*after)(struct visit *visit);
} shapes[SHAPES] = {
	[INIT] = { before_init, after_init },
	[FINALIZE] = { before_finalize, after_finalize },
	[ABORT] = { before_abort, NULL },
	[TRANSFER] = { before_transfer, after_transfer },
	[PERSISTENT] = { NULL, after_persistent },
	[MATCH] = { NULL, after_match },
	[MATCHED] = { before_matched, after_matched },
	[START] = { before_start, NULL },
	[COMPLETE] = { before_complete, after_complete },
	[FORGET] = { before_forget, NULL },
	[COLLECTIVE] = { NULL, after_collective },
	[DERIVE] = { NULL, after_derive },
	[ASSEMBLE] = { NULL, after_assemble },
	[DISSOLVE] = { before_dissolve, after_dissolve },
	[RENAME] = { NULL, after_rename },
};

static const char *load(void *library)
{
	signatures_load();
	return api_load(library);
}

static void before(struct visit *visit)
{
	const enum shape shape = signatures[visit->call].shape;

	/* Outside MPI_Init and MPI_Finalize, a question to MPI would end the program. */
	visit->is_followed = job_is_running() != (shape == INIT);
	if (visit->is_followed && shapes[shape].before)
		shapes[shape].before(visit);
	else if (!visit->is_followed && (shape == TRANSFER || shape == COLLECTIVE))
		NOTE_ONCE(
			"MPI calls without MPI_Init, as in a session, are timed, but their messages are not counted");
}

static void after(struct visit *visit)
{
	const enum shape shape = signatures[visit->call].shape;

	if (visit->is_followed && shapes[shape].after)
		shapes[shape].after(visit);
}

EXPORTED const struct plugin hprof_mpi_plugin = { load, before, after };
