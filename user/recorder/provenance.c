// SPDX-License-Identifier: GPL-2.0-only
/* A child does the looking, and tells each tag as it learns it. In doubt it tells no commit. */
#include "recorder/provenance.h"

#include <fnmatch.h>
#include <string.h>

#include "base/child.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "recorder/launch.h"
#include "recorder/pipeline.h"
#include "recorder/repository.h"
#include "recording/run_key.h"

#define MAX_VALUE_BYTES 1024

/* A large tree takes long to compare, and the answer matters least. */
#define SHARE_OF_DIRTY 10

/* The file that the run is about. */
struct subject {
	char *path; /* without links; NULL if there is none */
	struct stat status;
	bool is_on_path;
};

static void subject_free(struct subject *subject)
{
	free(subject->path);
}

static void tell(const char *key, const char *value)
{
	if (value && *value)
		dprintf(STDOUT_FILENO, "%s=%.*s%c", key, MAX_VALUE_BYTES, value, '\0');
}

static bool is_one_of(const char *command, const char *const *patterns)
{
	while (*patterns && fnmatch(*patterns, basename(command), 0))
		patterns++;
	return *patterns;
}

static bool is_wrapper(const char *command)
{
	static const char *const names[] = { "chrt",	"env",	 "ionice",  "mpiexec", "mpirun",
					     "nice",	"nohup", "numactl", "setarch", "stdbuf",
					     "taskset", "time",	 "timeout", NULL };

	return is_one_of(command, names);
}

static bool is_interpreter(const char *command)
{
	static const char *const names[] = { "python", "python[23]*", "pypy*", "bash", "dash",
					     "sh",     "zsh",	      "perl",  "ruby", "node",
					     "julia",  "Rscript",     "lua",   NULL };

	return is_one_of(command, names);
}

static char **find_wrapped(char **words)
{
	for (char **word = words + 1; *word; word++) {
		SCOPED(drop_memory) char *path = NULL;
		SCOPED(drop_error) struct error *missing = launch_find(*word, &path);

		if (!missing)
			return word;
	}
	return NULL;
}

static char **find_script(char **words)
{
	struct stat status;

	do
		words++;
	while (*words && **words == '-' && !strpbrk(*words, "cem"));
	return *words && !stat(*words, &status) && S_ISREG(status.st_mode) ? words : NULL;
}

/* In `taskset -c 2 python3 fit.py`, it is fit.py. */
static void find_in_command(char **words, struct subject *subject)
{
	SCOPED(drop_memory) char *program = NULL;

	while (is_wrapper(*words) && find_wrapped(words))
		words = find_wrapped(words);

	char **script = is_interpreter(*words) ? find_script(words) : NULL;

	tell(WORKLOAD_TAG, basename(*(script ?: words)));
	if (!script)
		error_free(launch_find(*words, &program));
	subject->path = realpath(script ? *script : program ?: "", NULL);
	subject->is_on_path = !script && !strchr(*words, '/');
}

static void find_in_process(pid_t pid, struct subject *subject)
{
	char link[32];

	snprintf(link, sizeof(link), "/proc/%d/exe", pid);
	subject->path = realpath(link, NULL);
	tell(WORKLOAD_TAG, basename(subject->path ?: ""));
}

/* A tool that is merely installed from a clone has nothing to do with a run elsewhere. */
static bool find_repository_of(struct subject *subject, struct repository *repository)
{
	SCOPED(drop_memory) char *here = getcwd(NULL, 0);

	if (!subject->path || stat(subject->path, &subject->status) ||
	    !repository_find(subject->path, repository))
		return false;
	if (subject->is_on_path && !(here && repository_holds(repository, here)))
		repository_free(repository);
	return repository->root;
}

static void tell_of_commit(struct commit *commit)
{
	tell(COMMIT_TAG, buffer_text(&commit->id));
	tell(AUTHOR_TAG, buffer_text(&commit->author));
	tell(COMMIT_TIME_TAG, buffer_text(&commit->time));
}

static bool is_of_pipeline(const struct pipeline *pipeline, const char *commit)
{
	return pipeline->commit && (!commit || commit_is_named(pipeline->commit, commit));
}

static void tell_of_pipeline(const struct provenance_request *request,
			     const struct pipeline *pipeline)
{
	tell(PROJECT_TAG, pipeline->project);
	if (!is_of_pipeline(pipeline, request->commit))
		return;
	tell(COMMIT_TAG, pipeline->commit);
	tell(BRANCH_TAG, pipeline->branch);
	tell(AUTHOR_TAG, pipeline->author);
	tell(COMMIT_TIME_TAG, pipeline->commit_time);
}

static void tell_of_checkout(const struct provenance_request *request,
			     const struct repository *repository, const struct pipeline *pipeline,
			     struct commit *head)
{
	SCOPED(buffer_free) struct buffer branch = { 0 };

	tell_of_commit(head);
	/* A service checks out no branch, or one that it has made up. */
	if (is_of_pipeline(pipeline, buffer_text(&head->id)))
		tell(BRANCH_TAG, pipeline->branch);
	tell(BRANCH_TAG, repository_put_branch(repository, &branch));
	if (!request->may_run_filters)
		return;

	const int dirty = repository_is_dirty(repository, monotonic_ns() + request->timeout_ns /
										   SHARE_OF_DIRTY);

	if (dirty >= 0)
		tell(DIRTY_TAG, dirty ? "yes" : "no");
}

/* False if git cannot read it. `subject` is NULL for a pipeline's workspace. */
static bool tell_of_repository(const struct provenance_request *request,
			       const struct repository *repository, const struct subject *subject,
			       const struct pipeline *pipeline)
{
	SCOPED(commit_free) struct commit head = { 0 }, named = { 0 };
	SCOPED(buffer_free) struct buffer name = { 0 };

	if (!repository_read_commit(repository, "HEAD", &head))
		return false;
	tell(PROJECT_TAG, repository_put_name(repository, &name));
	if (request->commit) {
		if (!repository_read_commit(repository, request->commit, &named))
			return true;
		if (strcmp(buffer_text(&named.id), buffer_text(&head.id)) != 0)
			tell_of_commit(&named);
		else
			tell_of_checkout(request, repository, pipeline, &head);
		return true;
	}

	/* A pipeline builds its commit, though maybe in an earlier job and another folder. */
	const bool is_vouched_for = is_of_pipeline(pipeline, buffer_text(&head.id));

	if (!is_vouched_for && !subject)
		tell(PROVENANCE_DOUBT, "the pipeline's workspace is no longer at its commit");
	else if (!is_vouched_for &&
		 repository_has_moved_on(repository, subject->path, subject->status.st_mtim))
		tell(PROVENANCE_DOUBT, "git has changed the sources since the program was built");
	else
		tell_of_checkout(request, repository, pipeline, &head);
	return true;
}

static int look(void *context)
{
	const struct provenance_request *request = context;
	const struct pipeline pipeline = pipeline_find();
	SCOPED(repository_free) struct repository repository = { 0 };
	SCOPED(subject_free) struct subject subject = { 0 };

	if (request->pid)
		find_in_process(request->pid, &subject);
	else if (request->command)
		find_in_command(request->command, &subject);

	const bool holds_subject = find_repository_of(&subject, &repository);
	SCOPED(drop_memory) char *workspace = realpath(pipeline.workspace ?: "", NULL);

	if (!holds_subject && workspace)
		repository_find(workspace, &repository);
	if (repository.root &&
	    tell_of_repository(request, &repository, holds_subject ? &subject : NULL, &pipeline))
		return 0;
	if (!holds_subject || (workspace && !strcmp(workspace, repository.root)))
		tell_of_pipeline(request, &pipeline);
	if (holds_subject)
		tell(PROVENANCE_DOUBT, "git is missing, or cannot read the program's repository");
	return 0;
}

static void put_tag(struct buffer *tags, const char *key, const char *value)
{
	buffer_printf(tags, "%s=%.*s", key, MAX_VALUE_BYTES, value);
	buffer_put_u8(tags, '\0');
}

struct error *provenance_find(const struct provenance_request *request, struct buffer *tags)
{
	SCOPED(child_free) struct child child = { 0 };
	SCOPED(drop_error)
	struct error *failure = child_start(
		&child, (struct child_streams){ CHILD_NOTHING, CHILD_PIPE, CHILD_NOTHING }, look,
		(void *)request);
	const bool is_late = !child_listen(&child, monotonic_ns() + request->timeout_ns, -1);

	/* Each is written at once, and so arrives whole. */
	buffer_put(tags, buffer_text(&child.said), child.said.size);
	if (request->command && !request->pid)
		put_tag(tags, WORKLOAD_TAG, basename(*request->command));
	if (request->system_wide)
		put_tag(tags, WORKLOAD_TAG, "system");
	if (failure || is_late)
		put_tag(tags, PROVENANCE_DOUBT,
			failure ? failure->message : "git took longer than HPROF_GIT_TIMEOUT");
	TRY_ALLOC(!tags->failed);
	return NULL;
}
