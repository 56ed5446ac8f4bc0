// SPDX-License-Identifier: GPL-2.0-only
/*
 * A rank joins the directory if its header names this job. Otherwise it takes a lock, under which
 * the first to come moves an earlier experiment aside and makes the new one.
 */
#include "recorder/experiment.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/directory.h"
#include "base/file.h"
#include "recording/job.h"

#define FILE_MODE 0600
#define NESTED_NAME "hprof.data"
#define UNFINISHED ".unfinished"
#define MAX_FILTER_BYTES (64 * MIB)

#define PATIENCE_S 60 /* with one holder of the lock */
#define LONGEST_NAP_US 250000

/* Ranks of a job that has no identity are taken to start within this time. */
#define ANONYMOUS_START_S 300

struct joiner {
	struct experiment *experiment;
	const struct experiment_request *request;
	const struct job *job;
	char rank_name[32];
};

static int open_directory(const char *path)
{
	return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static bool is_experiment(const char *path)
{
	SCOPED(drop_fd) int fd = open_directory(path);

	return experiment_read_header(fd, &(struct experiment_header){ 0 });
}

/* The configuration is an experiment's first visible file, so the order of these tests matters. */
static bool holds_other_things(const char *path)
{
	SCOPED(drop_directory) DIR *directory = opendir(path);

	for (const struct dirent *entry; directory && (entry = readdir(directory));)
		if (strspn(entry->d_name, ".") < strlen(entry->d_name) &&
		    strcmp(entry->d_name, UNFINISHED) != 0)
			return !experiment_read_header(dirfd(directory),
						       &(struct experiment_header){ 0 });
	return false;
}

struct error *experiment_locate(const char *output, char **path)
{
	SCOPED(buffer_free) struct buffer name = { 0 };
	struct stat status;
	size_t length = strlen(output);

	while (length > 1 && output[length - 1] == '/')
		length--;
	buffer_put(&name, output, length);

	/* Neither a link to a directory nor "." can be moved aside by the next job. */
	const char *text = buffer_text(&name), *base = basename(text);
	const bool stays = strspn(base, ".") == strlen(base) ||
			   (!lstat(text, &status) && S_ISLNK(status.st_mode) &&
			    !stat(text, &status) && S_ISDIR(status.st_mode));

	if (stays || holds_other_things(text))
		buffer_printf(&name, "/" NESTED_NAME);
	buffer_text(&name);
	TRY_ALLOC(!name.failed);
	*path = (char *)take(name.bytes);
	return NULL;
}

/* 0 unless the directory is this job's. */
static uint32_t turn_of(int fd, const struct job *job)
{
	struct experiment_header header;
	struct stat status;

	if (!experiment_read_header(fd, &header) || header.job != job->identity ||
	    header.size != job->size)
		return 0;
	if (job->is_anonymous && (fstatat(fd, EXPERIMENT_CONFIGURATION, &status, 0) ||
				  time(NULL) > status.st_mtime + ANONYMOUS_START_S))
		return 0;
	return header.turn;
}

/* Takes the descriptor if the rank had no file there yet. */
static struct error *claim(const struct joiner *joiner, int *fd)
{
	struct experiment *experiment = joiner->experiment;

	experiment->rank_fd =
		openat(*fd, joiner->rank_name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE);
	if (experiment->rank_fd >= 0)
		experiment->fd = take_fd(fd);
	else if (errno != EEXIST)
		return error_coded(errno, "cannot create %s/%s: %m; choose another output with -o",
				   experiment->path, joiner->rank_name);
	return NULL;
}

static struct error *join_at_once(const struct joiner *joiner)
{
	SCOPED(drop_fd) int fd = open_directory(joiner->experiment->path);

	return turn_of(fd, joiner->job) == 1 ? claim(joiner, &fd) : NULL;
}

/*
 * This job's directory may have been moved aside: by another job, or by a rank that has gone on to
 * its next recording. Finds the earliest that lacks this rank, and returns the job's latest turn.
 */
static uint32_t find_own(const struct joiner *joiner, int *found)
{
	SCOPED(buffer_free) struct buffer name = { 0 };
	uint32_t earliest = UINT32_MAX, latest = 0;
	struct stat status;

	for (int copy = 0;
	     !lstat(file_put_old_name(&name, joiner->experiment->path, copy), &status) || copy < 2;
	     copy++) {
		SCOPED(drop_fd) int fd = open_directory(buffer_text(&name));
		const uint32_t turn = turn_of(fd, joiner->job);

		latest = MAX(latest, turn);
		if (!turn || turn > earliest || !fstatat(fd, joiner->rank_name, &status, 0))
			continue;
		earliest = turn;
		drop_fd(found);
		*found = take_fd(&fd);
	}
	return latest;
}

/* Others see the whole file or none. */
static struct error *publish(const char *path, int directory, const char *name,
			     const struct buffer *contents)
{
	SCOPED(drop_fd)
	int fd = openat(directory, UNFINISHED,
			O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, FILE_MODE);

	TRY_ALLOC(!contents->failed);
	if (fd >= 0)
		TRY(file_write_fd(fd, path, contents->bytes, contents->size));
	if (fd < 0 || close(take_fd(&fd)) || renameat(directory, UNFINISHED, directory, name))
		return error_coded(errno, "cannot write %s/%s: %m; choose another output with -o",
				   path, name);
	return NULL;
}

static struct error *create(const struct joiner *joiner, uint32_t turn, int *fd)
{
	SCOPED(buffer_free) struct buffer configuration = { 0 };
	SCOPED(buffer_free) struct buffer filter = { 0 };
	const struct experiment_request *request = joiner->request;
	const char *path = joiner->experiment->path;
	struct stat status;

	/* Before anything moves: it may be the copy in the earlier experiment. */
	if (request->filter)
		TRY(file_read(request->filter, MAX_FILTER_BYTES, &filter));
	if (!lstat(path, &status) &&
	    (!S_ISDIR(status.st_mode) || is_experiment(path) || holds_other_things(path)))
		TRY(file_move_aside(path, &joiner->experiment->moved_to));
	if ((mkdir(path, 0777) && errno != EEXIST) || (*fd = open_directory(path)) < 0)
		return error_coded(errno, "cannot create %s: %m; choose another output with -o",
				   path);
	experiment_put_header(
		&configuration,
		&(struct experiment_header){ joiner->job->identity, joiner->job->size, turn });
	buffer_printf(&configuration, "%s", request->configuration ?: "");
	TRY(publish(path, *fd, EXPERIMENT_CONFIGURATION, &configuration));
	return request->filter ? publish(path, *fd, EXPERIMENT_FILTER, &filter) : NULL;
}

static struct error *join_under_lock(const struct joiner *joiner)
{
	SCOPED(drop_fd) int fd = -1;
	const uint32_t latest = find_own(joiner, &fd);

	if (fd < 0)
		TRY(create(joiner, latest + 1, &fd));
	return claim(joiner, &fd);
}

static struct error *join_in_turn(const struct joiner *joiner, const char *parent, const char *lock)
{
	const struct experiment *experiment = joiner->experiment;
	uint64_t holder = 0, since_ns = monotonic_ns();
	struct stat status;

	for (unsigned int nap_us = 1000;; nap_us = MIN(2 * nap_us, LONGEST_NAP_US)) {
		/* Opening a directory makes an NFS client forget the names that it has cached. */
		drop_fd(&(int){ open_directory(parent) });
		TRY(join_at_once(joiner));
		if (experiment->rank_fd >= 0)
			return NULL;
		if (!mkdir(lock, 0700)) {
			struct error *error = join_under_lock(joiner);

			rmdir(lock);
			if (error || experiment->rank_fd >= 0)
				return error;
		} else if (errno != EEXIST) {
			return error_coded(errno,
					   "cannot create %s: %m; choose another output with -o",
					   experiment->path);
		} else if (!lstat(lock, &status) && timespec_ns(status.st_mtim) != holder) {
			holder = timespec_ns(status.st_mtim);
			since_ns = monotonic_ns();
		}
		if (monotonic_ns() - since_ns > PATIENCE_S * NS_PER_S)
			return error_new(
				"%s has locked %s for %d s; if no other job is starting, remove it with rmdir",
				lock, experiment->path, PATIENCE_S);
		usleep(nap_us);
	}
}

static bool is_same_file(const char *path, const struct stat *own)
{
	struct stat status;

	return !stat(path, &status) && status.st_dev == own->st_dev && status.st_ino == own->st_ino;
}

void experiment_follow(struct experiment *experiment, const struct job *job)
{
	char link[32], *path = NULL;
	struct stat own;

	snprintf(link, sizeof(link), "/proc/self/fd/%d", experiment->fd);
	if (!fstat(experiment->fd, &own) && !is_same_file(experiment->path, &own))
		path = realpath(link, NULL);
	if (path) {
		free(experiment->path);
		experiment->path = path;
	}
	if (asprintf(&path, "%s/" EXPERIMENT_RANK_FORMAT, experiment->path, job->rank) < 0)
		return;
	free(experiment->rank_path);
	experiment->rank_path = path;
}

struct error *experiment_join(struct experiment *experiment, const char *output,
			      const struct experiment_request *request, const struct job *job)
{
	SCOPED(buffer_free) struct buffer parent = { 0 };
	SCOPED(buffer_free) struct buffer lock = { 0 };
	struct joiner joiner = { experiment, request, job, "" };

	*experiment = (struct experiment){ .fd = -1, .rank_fd = -1 };
	TRY(experiment_locate(output, &experiment->path));

	const char *base = basename(experiment->path);

	snprintf(joiner.rank_name, sizeof(joiner.rank_name), EXPERIMENT_RANK_FORMAT, job->rank);
	buffer_printf(&parent, "%.*s.", (int)(base - experiment->path), experiment->path);
	buffer_printf(&lock, "%s%s.making", buffer_text(&parent), base);
	TRY_ALLOC(!parent.failed && !lock.failed);
	TRY(join_in_turn(&joiner, buffer_text(&parent), buffer_text(&lock)));
	experiment_follow(experiment, job);
	TRY_ALLOC(experiment->rank_path);
	return NULL;
}

void experiment_undo(struct experiment *experiment)
{
	if (!experiment->rank_path)
		return;
	unlinkat(experiment->fd, EXPERIMENT_FILTER, 0);
	unlinkat(experiment->fd, EXPERIMENT_CONFIGURATION, 0);
	if (experiment->moved_to && !rmdir(experiment->path))
		rename(experiment->moved_to, experiment->path);
}

void experiment_close(struct experiment *experiment)
{
	if (!experiment->path)
		return;
	drop_fd(&experiment->rank_fd);
	drop_fd(&experiment->fd);
	free(experiment->moved_to);
	free(experiment->rank_path);
	free(take(experiment->path));
}
