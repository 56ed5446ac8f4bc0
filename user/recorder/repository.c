// SPDX-License-Identifier: GPL-2.0-only
/* Asks the git program, with plumbing commands that no configuration makes run anything. */
#include "recorder/repository.h"

#include <fcntl.h>
#include <grp.h>
#include <inttypes.h>
#include <string.h>

#include "base/child.h"
#include "base/clock.h"
#include "base/text.h"

#define MAX_WORDS 24

struct question {
	const struct repository *repository;
	const char *const *words;
};

void repository_free(struct repository *repository)
{
	free(take(repository->root));
}

void commit_free(struct commit *commit)
{
	buffer_free(&commit->id);
	buffer_free(&commit->author);
	buffer_free(&commit->time);
}

static bool has_entry(const char *folder, const char *name, struct stat *status)
{
	SCOPED(buffer_free) struct buffer path = { 0 };

	buffer_printf(&path, "%s/%s", folder, name);
	return !lstat(buffer_text(&path), status);
}

static bool is_installation(const char *folder)
{
	static const char *const marks[] = { ".spack", "conda-meta", "pyvenv.cfg",
					     "INSTALL_RECEIPT.json", "easybuild" };
	struct stat status;

	for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
		if (has_entry(folder, marks[i], &status))
			return true;
	return !strcmp(basename(folder), "node_modules");
}

/* A home directory, or a clone in it such as .pyenv. */
static bool is_personal(const char *folder)
{
	SCOPED(drop_memory) char *home = realpath(getenv("HOME") ?: "", NULL);

	return *basename(folder) == '.' || (home && !strcmp(folder, home));
}

bool repository_find(const char *path, struct repository *repository)
{
	SCOPED(drop_memory) char *folder = strdup(path);
	struct stat status;

	for (char *end = folder ? strchr(folder, '\0') : NULL; end && end != folder;
	     end = strrchr(folder, '/')) {
		*end = '\0';
		if (has_entry(folder, ".git", &status)) {
			if (is_personal(folder))
				return false;
			*repository =
				(struct repository){ take(folder), status.st_uid, status.st_gid };
			return true;
		}
		if (is_installation(folder))
			return false;
	}
	return false;
}

bool repository_holds(const struct repository *repository, const char *path)
{
	const size_t length = strlen(repository->root);

	return !strncmp(path, repository->root, length) && (!path[length] || path[length] == '/');
}

/* In a hook, GIT_DIR would name another repository. Nor is anything to be fetched or written. */
static void clean_environment(void)
{
	for (char **entry = environ; *entry;) {
		if (text_starts_with(*entry, "GIT_") || text_starts_with(*entry, "HPROF_"))
			for (char **rest = entry; *rest; rest++)
				rest[0] = rest[1];
		else
			entry++;
	}
	setenv("GIT_ALLOW_PROTOCOL", "", true);
	setenv("GIT_NO_LAZY_FETCH", "1", true);
	setenv("GIT_OPTIONAL_LOCKS", "0", true);
}

static int become_git(void *context)
{
	const struct question *question = context;
	const struct repository *repository = question->repository;
	const char *words[MAX_WORDS] = { "git", "-c", "core.fsmonitor=", "-c",
					 "i18n.logOutputEncoding=UTF-8" };
	const char **next = words;

	while (*next)
		next++;
	for (const char *const *word = question->words; *word; word++)
		*next++ = *word;
	if (chdir(repository->root))
		return EXIT_FAILURE;
	clean_environment();

	/* It shares the asker's group, and so its end, as a change of user undoes the usual tie. */
	setpgid(0, getpgid(getppid()));
	if (!geteuid() && repository->owner) {
		if (setgroups(0, NULL) || setgid(repository->group) || setuid(repository->owner))
			return EXIT_FAILURE;
		setenv("GIT_CONFIG_GLOBAL", "/dev/null", true);
	}
	execvp(*words, (char **)words);
	return EXIT_FAILURE;
}

/* Appends the answer, less its last newline, if git gives one in time. */
static bool ask_until(const struct repository *repository, uint64_t deadline_ns,
		      const char *const *words, struct buffer *answer)
{
	SCOPED(child_free) struct child git = { 0 };
	SCOPED(drop_error)
	struct error *error = child_start(
		&git, (struct child_streams){ CHILD_NOTHING, CHILD_PIPE, CHILD_NOTHING },
		become_git, &(struct question){ repository, words });

	if (error || !child_listen(&git, deadline_ns, -1) || git.status)
		return false;
	buffer_put(answer, buffer_text(&git.said),
		   git.said.size - (git.said.size && git.said.bytes[git.said.size - 1] == '\n'));
	return !answer->failed;
}

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define ask(repository, answer, ...) ask_until(repository, UINT64_MAX, WORDS(__VA_ARGS__), answer)

const char *repository_put_name(const struct repository *repository, struct buffer *to)
{
	SCOPED(buffer_free) struct buffer origin = { 0 };

	ask(repository, &origin, "config", "--get", "remote.origin.url");
	while (text_ends_with(buffer_text(&origin), "/") ||
	       text_ends_with(buffer_text(&origin), ".git"))
		origin.size -= text_ends_with(buffer_text(&origin), "/") ? 1 : strlen(".git");

	const char *name = basename(buffer_text(&origin));

	/* An address may hold a password, or a token in its query. */
	if (!*name || *name == '.' || strpbrk(buffer_text(&origin), "?#") || strchr(name, '@'))
		name = basename(repository->root);
	buffer_printf(to, "%s", name);
	return buffer_text(to);
}

const char *repository_put_branch(const struct repository *repository, struct buffer *to)
{
	SCOPED(buffer_free) struct buffer name = { 0 };
	static const char prefix[] = "refs/heads/";

	ask(repository, &name, "symbolic-ref", "--quiet", "HEAD");
	if (text_starts_with(buffer_text(&name), prefix))
		buffer_printf(to, "%s", buffer_text(&name) + strlen(prefix));
	return buffer_text(to);
}

bool repository_read_commit(const struct repository *repository, const char *revision,
			    struct commit *commit)
{
	SCOPED(buffer_free) struct buffer answer = { 0 };
	char time_text[32];
	struct tm time;

	if (*revision == '-' || strstr(revision, "..") ||
	    !ask(repository, &answer, "rev-list", "--max-count=1", "--format=%H%n%ct%n%aN <%aE>",
		 revision, "--"))
		return false;

	char *rest = (char *)buffer_text(&answer);

	strsep(&rest, "\n"); /* a heading */

	const char *id = strsep(&rest, "\n"), *seconds = strsep(&rest, "\n");

	if (!rest || !gmtime_r(&(time_t){ strtoll(seconds, NULL, 10) }, &time))
		return false;
	strftime(time_text, sizeof(time_text), "%Y-%m-%dT%H:%M:%SZ", &time);
	buffer_printf(&commit->id, "%s", id);
	buffer_printf(&commit->time, "%s", time_text);
	buffer_printf(&commit->author, "%s", rest);
	return true;
}

static bool is_newer(const struct repository *repository, const char *name, struct timespec than)
{
	struct stat status;

	return has_entry(repository->root, name, &status) &&
	       timespec_ns(status.st_mtim) > timespec_ns(than);
}

/*
 * The log of HEAD tells what was checked out at the time. Of the files that differ since, those
 * that were edited, built and only then committed are older than the program.
 */
bool repository_has_moved_on(const struct repository *repository, const char *program,
			     struct timespec built)
{
	SCOPED(buffer_free) struct buffer then = { 0 }, names = { 0 }, path = { 0 };
	static const char log[] = ".git/logs/HEAD"; /* a linked tree has it elsewhere */
	struct stat status;

	if (has_entry(repository->root, log, &status) && !is_newer(repository, log, built))
		return false;
	buffer_printf(&then, "HEAD@{%" PRId64 " +0000}", (int64_t)built.tv_sec - 1);
	ask(repository, &names, "diff-tree", "-r", "-z", "--name-only", buffer_text(&then), "HEAD",
	    "--", ":!*.md", ":!*.rst");
	buffer_printf(&path, ":(literal)%s", program);
	for (size_t at = 0; at < names.size; at += strlen(buffer_text(&names) + at) + 1)
		if (is_newer(repository, buffer_text(&names) + at, built))
			return !ask(repository, &names, "ls-files", "--error-unmatch", "--",
				    buffer_text(&path));
	return false;
}

int repository_is_dirty(const struct repository *repository, uint64_t deadline_ns)
{
	SCOPED(buffer_free) struct buffer changes = { 0 };

	if (repository->owner != geteuid() ||
	    !ask_until(repository, deadline_ns,
		       WORDS("status", "--porcelain", "--untracked-files=no"), &changes))
		return -1;
	return changes.size != 0;
}
