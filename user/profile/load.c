// SPDX-License-Identifier: GPL-2.0-only
/* Finds the recordings that a path stands for. */
#include "profile/load.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/text.h"
#include "profile/ledger.h"
#include "profile/names.h"
#include "profile/scaling.h"
#include "profile/sums.h"

/* NAME.old and NAME.old.2 are earlier runs, which a recorder moved out of its way. */
static int is_current(const struct dirent *entry)
{
	for (const char *old = entry->d_name; (old = strstr(old, ".old")); old++) {
		const char *rest = old + strlen(".old");

		if (!*rest || (*rest == '.' && !rest[1 + strspn(rest + 1, "0123456789")]))
			return false;
	}
	return entry->d_name[0] != '.';
}

/* A file that is no recording costs a warning, as job logs often lie beside the recordings. */
static struct error *read_entry(struct profile *profile, const char *path,
				const struct load_options *options)
{
	size_t runs = profile->runs.count;
	struct stat status;

	if (!stat(path, &status) && !S_ISREG(status.st_mode))
		return NULL;

	SCOPED(drop_fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	SCOPED(drop_error)
	struct error *error = fd < 0 ? error_os(errno, "cannot open %s", path)
				     : profile_read_recording(profile, fd, path, options);

	if (!error || profile->runs.count > runs)
		return take(error);
	return profile_warn(profile, "left out: %s", error->message);
}

static struct error *read_directory(struct profile *profile, const struct load_options *options)
{
	SCOPED(drop_memory) struct dirent **entries = NULL;
	SCOPED(buffer_free) struct buffer path = { 0 };
	int count = scandir(profile->path, &entries, is_current, versionsort);
	struct error *error = NULL;

	if (count < 0)
		return error_os(errno, "cannot list %s", profile->path);
	for (int i = 0; i < count; i++) {
		path.size = 0;
		buffer_printf(&path, "%s%s%s", profile->path,
			      text_ends_with(profile->path, "/") ? "" : "/", entries[i]->d_name);
		if (!error)
			error = path.failed ? error_no_memory()
					    : read_entry(profile, buffer_text(&path), options);
		free(entries[i]);
	}
	if (!error && !profile->runs.count)
		return error_new("%s has no readable recording; name a file that hprof record or "
				 "hprofd wrote, or a directory of them",
				 profile->path);
	return error;
}

static struct error *cannot_open(const char *path)
{
	if (errno == ENOENT)
		return error_coded(errno,
				   "cannot open %s: %m; name a recording, or make one with "
				   "hprof record -- COMMAND",
				   path);
	if (errno == EACCES)
		return error_coded(errno,
				   "cannot open %s: %m; a recording is private to whoever "
				   "made it, so have them chown it to you",
				   path);
	return error_os(errno, "cannot open %s", path);
}

/* Each image that is embedded or found holds descriptors, and a machine has hundreds of images. */
static void allow_many_files(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

static struct error *check_ledgers(struct profile *profile)
{
	struct selection all = { .with_idle = true };
	bool sound = profile_ledger(profile, 0).stored == profile_total(profile, &all).samples;

	interned_for_each(ledger, &profile->ledgers)
		sound &= ledger_balances(&ledger->totals);
	if (sound)
		return NULL;
	return profile_warn(profile,
			    "the ledger of %s does not add up, which is a fault of its "
			    "recorder; the samples are intact",
			    profile->path);
}

struct error *profile_load(struct profile *profile, const char *path,
			   const struct load_options *options)
{
	bool from_input = !strcmp(path, "-");
	SCOPED(drop_fd) int fd = from_input ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return cannot_open(path);
	if (isatty(fd))
		return error_new("%s is a terminal; name a recording, or pipe one in", path);
	allow_many_files();
	TRY_ALLOC(profile->path = strings_intern(&profile->strings, path));
	if (S_ISDIR(status.st_mode))
		TRY(read_directory(profile, options));
	else
		TRY(profile_read_recording(profile, fd, from_input ? "standard input" : path,
					   options));
	interned_drop_index(&profile->nodes);
	interned_drop_index(&profile->data);
	TRY(profile_scale(profile));
	TRY(profile_fill_sums(profile));
	interned_drop_index(&profile->costs);
	TRY(check_ledgers(profile));
	return profile_name_frames(profile);
}
