// SPDX-License-Identifier: GPL-2.0-only
/* Names, creates and finishes a recording's files, and finds those of its earlier runs. */
#include "recorder/series.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/formatted.h"
#include "base/message.h"
#include "base/text.h"
#include "recording/reader.h"

#define RECORDING_MODE 0600
#define UNFINISHED ".part"
#define STAMP_FORMAT "%Y%m%dT%H%M%S"
#define STAMP_LENGTH (sizeof("20260131T235959.999Z") - 1)

static PRINTF_LIKE(2, 3) struct error *set_text(char **slot, const char *format, ...)
{
	char *text = FORMATTED(format);

	TRY_ALLOC(text);
	free(*slot);
	*slot = text;
	return NULL;
}

/* In UTC, so that names sort by age all year round. */
static const char *put_stamp(struct buffer *to, uint64_t stamp_ms)
{
	const time_t seconds = (time_t)(stamp_ms / 1000);
	char text[32];
	struct tm time;

	strftime(text, sizeof(text), STAMP_FORMAT, gmtime_r(&seconds, &time));
	buffer_printf(to, "%s.%03uZ", text, (unsigned int)(stamp_ms % 1000));
	return buffer_text(to);
}

/* Whether the text begins with just what put_stamp() writes. */
static bool parse_stamp(const char *text, uint64_t *stamp_ms)
{
	SCOPED(buffer_free) struct buffer again = { 0 };
	struct tm time = { 0 };
	const char *rest = strptime(text, STAMP_FORMAT ".", &time);

	if (!rest || timegm(&time) < 0)
		return false;
	*stamp_ms = (uint64_t)timegm(&time) * 1000 + strtoul(rest, NULL, 10) % 1000;
	return !strncmp(text, put_stamp(&again, *stamp_ms), STAMP_LENGTH);
}

static int folder_length(const struct series *series)
{
	return (int)(basename(series->name) - series->name);
}

/* The holder deletes the file as it ends, so a lock counts only if the file is still there. */
static struct error *lock(struct series *series)
{
	SCOPED(drop_memory) char *path = NULL;
	struct stat status = { 0 };

	TRY(set_text(&path, "%.*s.%s.lock", folder_length(series), series->name,
		     basename(series->name)));
	while (!status.st_nlink) {
		drop_fd(&series->lock_fd);
		series->lock_fd =
			open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, RECORDING_MODE);
		if (series->lock_fd < 0)
			return error_coded(
				errno, "cannot create %s: %m; choose another output with -o", path);
		/* Some cluster file systems have no locks. */
		if (flock(series->lock_fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
			return error_new(
				"another recorder is writing %s.*; stop it, or choose another name with -o",
				series->name);
		if (fstat(series->lock_fd, &status))
			break;
	}
	series->lock_path = take(path);
	return NULL;
}

static struct error *judge_run(void *is_ours, const struct recording_run *run)
{
	struct utsname system;

	*(bool *)is_ours = run->part && !uname(&system) && !strcmp(run->host, system.nodename);
	return error_new("the rest does not matter");
}

static bool was_rotated_here(const char *path)
{
	SCOPED(drop_fd) int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct recording_summary summary;
	bool is_ours = false;

	if (fd >= 0)
		error_free(recording_read(fd, path, &(struct recording_visitor){ .run = judge_run },
					  &is_ours, &summary));
	return is_ours;
}

/* A file that a killed recorder left unfinished takes its place among the others. */
static struct error *adopt(struct series *series, const char *suffix, unsigned int *strangers)
{
	SCOPED(drop_memory) char *path = NULL;
	SCOPED(drop_memory) char *final = NULL;
	struct stat status;
	uint64_t stamp_ms;

	if (!parse_stamp(suffix, &stamp_ms) ||
	    (suffix[STAMP_LENGTH] && strcmp(suffix + STAMP_LENGTH, UNFINISHED) != 0))
		return NULL;
	series->last_stamp_ms = MAX(series->last_stamp_ms, stamp_ms);

	const bool unfinished = suffix[STAMP_LENGTH];

	if (!unfinished && !budget_is_limited(&series->budget))
		return NULL;
	TRY(set_text(&path, "%s.%s", series->name, suffix));
	TRY(set_text(&final, "%s.%.*s", series->name, (int)STAMP_LENGTH, suffix));

	const bool owned =
		!lstat(path, &status) && S_ISREG(status.st_mode) && status.st_uid == geteuid();

	if (owned && unfinished && !status.st_size && !unlink(path))
		return NULL;
	if (owned && was_rotated_here(path) && (!unfinished || !file_rename(path, final)))
		return budget_add(&series->budget, final);
	++*strangers;
	return NULL;
}

static int by_bytes(const struct dirent **a, const struct dirent **b)
{
	return strcmp((*a)->d_name, (*b)->d_name);
}

static struct error *adopt_earlier_files(struct series *series)
{
	SCOPED(drop_memory) struct dirent **entries = NULL;
	SCOPED(drop_memory) char *folder = NULL;
	const char *base = basename(series->name);
	const size_t length = strlen(base);
	struct error *error = NULL;
	unsigned int strangers = 0;

	TRY(set_text(&folder, "%.*s.", folder_length(series), series->name));

	int count = scandir(folder, &entries, NULL, by_bytes);

	if (count < 0)
		return error_os(errno, "cannot list %s", folder);
	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;

		if (!error && text_starts_with(name, base) && name[length] == '.')
			error = adopt(series, name + length + 1, &strangers);
		free(entries[i]);
	}
	if (strangers && budget_is_limited(&series->budget))
		message("the budget leaves out %u of the files %s.*, which this user did not record on this host",
			strangers, series->name);
	return error;
}

/* Stamps go on rising when the clock is set back. */
static struct error *create_stamped(struct series *series)
{
	SCOPED(buffer_free) struct buffer stamp = { 0 };

	series->last_stamp_ms =
		MAX(clock_ns(CLOCK_REALTIME) / NS_PER_MS, series->last_stamp_ms + 1);
	TRY(set_text(&series->path, "%s.%s" UNFINISHED, series->name,
		     put_stamp(&stamp, series->last_stamp_ms)));
	series->fd = open(series->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, RECORDING_MODE);
	if (series->fd >= 0)
		return NULL;
	return error_coded(errno, "cannot create %s: %m; choose another output with -o",
			   series->path);
}

static struct error *create_plain(struct series *series)
{
	char *moved_to;

	TRY(set_text(&series->path, "%s", series->name));

	struct error *error = file_create(series->path, RECORDING_MODE, &series->fd, &moved_to);

	if (moved_to) {
		free(series->moved_to);
		series->moved_to = moved_to;
	}
	return error;
}

struct error *series_create_file(struct series *series)
{
	struct stat status;

	TRY(series->rotation.enabled ? create_stamped(series) : create_plain(series));
	if (isatty(series->fd))
		return error_new(
			"%s is a terminal, and a recording is not text; name a file with -o",
			series->path);
	series->is_file = !lstat(series->path, &status) && S_ISREG(status.st_mode);
	return NULL;
}

static struct error *prepare_rotation(struct series *series)
{
	struct stat status;

	if (file_names_descriptor(series->name) ||
	    (!stat(series->name, &status) && !S_ISREG(status.st_mode)))
		return error_new("%s is no file, so it cannot be rotated; name one with -o",
				 series->name);
	TRY(lock(series));
	return adopt_earlier_files(series);
}

struct error *series_open(struct series *series, const char *name, const struct rotation *rotation)
{
	*series = (struct series){
		.rotation = *rotation,
		.fd = -1,
		.budget.limits = rotation->limits,
		.lock_fd = -1,
	};
	TRY_ALLOC(series->name = strdup(name));
	if (rotation->enabled)
		TRY(prepare_rotation(series));
	return series_create_file(series);
}

struct error *series_adopt(struct series *series, const char *path, int *fd)
{
	*series = (struct series){ .fd = -1, .is_file = true, .lock_fd = -1 };
	TRY_ALLOC(series->name = strdup(path));
	series->fd = take_fd(fd);
	return set_text(&series->path, "%s", path);
}

/* Returns 0 or an errno value. */
static int rename_to_free_number(const struct series *series, struct buffer *final)
{
	int code = EEXIST;

	for (uint32_t number = series->finished; code == EEXIST; number++) {
		final->size = 0;
		buffer_printf(final, "%s.%u", series->name, number);
		code = file_rename(series->path, buffer_text(final));
	}
	return code;
}

static int rename_to_stamp(const struct series *series, struct buffer *final)
{
	buffer_put(final, series->path, strlen(series->path) - strlen(UNFINISHED));
	return file_rename(series->path, buffer_text(final));
}

struct error *series_finish_file(struct series *series, bool is_last)
{
	SCOPED(buffer_free) struct buffer final = { 0 };

	/* Some file systems report a failed write only now. */
	if (close(take_fd(&series->fd)))
		return error_os(errno, "cannot write %s", series->path);
	series->finished++;
	if (is_last && !series->rotation.enabled)
		return NULL;

	int code = series->rotation.enabled ? rename_to_stamp(series, &final)
					    : rename_to_free_number(series, &final);

	/* Someone has moved it, or a full disk has no room for a name. Recording can go on. */
	if (code)
		message("cannot rename %s to %s: %s", series->path, buffer_text(&final),
			strerror(code));
	else
		TRY(set_text(&series->path, "%s", buffer_text(&final)));
	TRY(budget_add(&series->budget, series->path));
	budget_enforce(&series->budget, 0);
	return NULL;
}

void series_abandon_file(struct series *series)
{
	if (series->fd >= 0 && series->is_file)
		unlink(series->path);
	drop_fd(&series->fd);
}

void series_undo(struct series *series)
{
	if (!series->name)
		return;
	series_abandon_file(series);
	if (series->moved_to && rename(series->moved_to, series->name))
		message("the earlier %s is now %s", series->name, series->moved_to);
}

void series_close(struct series *series)
{
	if (!series->name)
		return;
	drop_fd(&series->fd);
	if (series->lock_path)
		unlink(series->lock_path);
	drop_fd(&series->lock_fd);
	budget_free(&series->budget);
	free(series->lock_path);
	free(series->moved_to);
	free(series->path);
	free(take(series->name));
}
