// SPDX-License-Identifier: GPL-2.0-only
/* The wrappers do nothing until a program calls MPI, so a script may get them too. */
#include "recorder/mpi_preload.h"

#include "base/buffer.h"
#include "base/text.h"
#include "recording/job.h"

static bool is_launcher(const char *program)
{
	const char *slash = strrchr(program, '/'), *name = slash ? slash + 1 : program;

	return text_starts_with(name, "mpirun") || text_starts_with(name, "mpiexec");
}

static struct error *set(struct environment *environment, struct buffer *setting)
{
	char *settings[] = { (char *)buffer_text(setting), NULL };

	TRY_ALLOC(!setting->failed);
	return environment_set(environment, settings);
}

struct error *mpi_preload(struct environment *environment, enum mpi_choice choice,
			  const char *program, const struct job *job, const char *experiment)
{
	SCOPED(buffer_free) struct buffer identity = { 0 };
	SCOPED(buffer_free) struct buffer meeting = { 0 };
	SCOPED(buffer_free) struct buffer sanitizer = { 0 };

	if (choice == WRAP_NEVER ||
	    (choice == WRAP_IF_LAUNCHED && !job->launcher && !is_launcher(program)))
		return NULL;

	/* The command may change its directory. */
	SCOPED(drop_memory) char *directory = experiment ? realpath(experiment, NULL) : NULL;

	if (directory) {
		buffer_printf(&meeting, MPI_MEETING_VARIABLE "=%s/.meeting", directory);
		TRY(set(environment, &meeting));
	}
	buffer_printf(&identity, MPI_JOB_VARIABLE "=" JOB_FORMAT, job->identity);
	TRY(set(environment, &identity));

	/* AddressSanitizer otherwise ends a program in which it is not the first library. */
	buffer_printf(&sanitizer, "ASAN_OPTIONS=verify_asan_link_order=0:%s",
		      getenv("ASAN_OPTIONS") ?: "");
	TRY(set(environment, &sanitizer));
	return environment_preload(environment, (const char *[]){ "libhprof-mpi.so", NULL });
}
