// SPDX-License-Identifier: GPL-2.0-only
/* Reads the variables of Open MPI, of MPICH's Hydra and of Slurm. */
#include "source/launcher.h"

#include <limits.h>
#include <string.h>
#include <sys/socket.h>
#include <xxhash.h>

#include "base/file.h"
#include "base/text.h"
#include "recording/trace_model.h"

/* Slurm numbers batch scripts and interactive shells as steps above this. */
#define SLURM_LAST_ORDINARY_STEP 0xfffffff0

struct launcher {
	const char *name;
	const char *rank, *size, *ranks_here;
	const char *identity[5]; /* whichever are set: each is the same on all nodes */
	bool (*put_more_identity)(struct buffer *to);
};

static const char *value_of(const char *variable)
{
	const char *value = variable ? getenv(variable) : NULL;

	return value && *value ? value : NULL;
}

/* Hydra names no job, but each node's proxy is told the port on which this mpiexec listens. */
static bool put_hydra_port(struct buffer *to)
{
	SCOPED(buffer_free) struct buffer words = { 0 };
	static const char option[] = "\0--control-port";
	struct ucred proxy;
	char path[64];
	uint64_t fd;

	if (!text_to_count(value_of("PMI_FD") ?: "", &fd) || fd > INT_MAX ||
	    getsockopt((int)fd, SOL_SOCKET, SO_PEERCRED, &proxy, &(socklen_t){ sizeof(proxy) }))
		return false;
	snprintf(path, sizeof(path), "/proc/%d/cmdline", proxy.pid);
	error_free(file_read(path, MIB, &words));

	const char *text = buffer_text(&words);
	const char *found = words.failed ? NULL : memmem(text, words.size, option, sizeof(option));

	if (found)
		buffer_put_string(to, found + sizeof(option));
	return found;
}

/* Slurm is last, as mpirun may start its daemons with srun. */
static const struct launcher launchers[] = {
	{ "HPROF_RANKS", "HPROF_RANK", "HPROF_RANKS", NULL, { "HPROF_JOB" }, NULL },
	{ "Open MPI",
	  "OMPI_COMM_WORLD_RANK",
	  "OMPI_COMM_WORLD_SIZE",
	  "OMPI_COMM_WORLD_LOCAL_SIZE",
	  { "PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "OMPI_MCA_orte_precondition_transports" },
	  NULL },
	{ "PMI", "PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS", { "PMI_JOBID" }, put_hydra_port },
	{ "Slurm",
	  "SLURM_PROCID",
	  "SLURM_STEP_NUM_TASKS",
	  "SLURM_STEP_TASKS_PER_NODE",
	  { "SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_SRUN_COMM_PORT" },
	  NULL },
};

/* What is typed at the prompt of `srun --pty bash` or salloc runs once, and is no rank. */
static bool is_interactive(const struct launcher *launcher)
{
	uint64_t step;

	return text_starts_with(launcher->rank, "SLURM") &&
	       (value_of("SLURM_PTY_PORT") ||
		!text_to_count(value_of("SLURM_STEP_ID") ?: "", &step) ||
		step > SLURM_LAST_ORDINARY_STEP);
}

/* A number, or the largest in Slurm's list of them by node, such as 2(x3),1. */
static uint32_t most_on_a_host(const char *list, uint32_t size)
{
	uint64_t most = 0;

	for (; list; list = strchr(list, ',')) {
		list += *list == ',';
		most = MAX(most, strtoull(list, NULL, 10));
	}
	return most && most < size ? most : size;
}

static struct error *identify(const struct launcher *launcher, struct job *job)
{
	SCOPED(buffer_free) struct buffer facts = { 0 };

	for (const char *const *variable = launcher->identity; *variable; variable++)
		if (value_of(*variable))
			buffer_put_string(&facts, value_of(*variable));
	job->is_anonymous = !(launcher->put_more_identity && launcher->put_more_identity(&facts)) &&
			    !facts.size;
	TRY_ALLOC(!facts.failed);
	job->identity = XXH64(facts.bytes, facts.size, job->size) ?: 1;
	return NULL;
}

static struct error *read_job(const struct launcher *launcher, struct job *job)
{
	const char *rank_text = value_of(launcher->rank), *size_text = value_of(launcher->size);
	uint64_t rank = 0, size;

	if (!text_to_count(size_text, &size) || !size || size > RECORDING_MAX_RANKS)
		return error_new("%s=%s is no number of ranks from 1 to %d; correct it or unset it",
				 launcher->size, size_text, RECORDING_MAX_RANKS);
	if (size > 1 && (!text_to_count(rank_text ?: "", &rank) || rank >= size))
		return error_new("%s=%s is no rank below %s=%s; correct them, or set HPROF_RANKS=1",
				 launcher->rank, rank_text ?: "", launcher->size, size_text);
	*job = (struct job){
		.launcher = launcher->name,
		.rank = rank,
		.size = size,
		.ranks_here = most_on_a_host(value_of(launcher->ranks_here), size),
	};
	return identify(launcher, job);
}

struct error *launcher_find_job(struct job *job)
{
	*job = (struct job){ 0 };
	for (size_t i = 0; i < ARRAY_SIZE(launchers); i++)
		if (value_of(launchers[i].size) && !is_interactive(&launchers[i]))
			return read_job(&launchers[i], job);
	return NULL;
}
