// SPDX-License-Identifier: GPL-2.0-only
/* Opens a file, or lists a directory. */
#include "profile/inputs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/map.h"
#include "base/progress.h"
#include "base/text.h"
#include "base/vector.h"
#include "recording/job.h"

/* One call of inputs_for_each(). */
struct tour {
	const struct input_taker *taker;
	void *context;
	struct map taken; /* by device and inode */
	size_t repeats;
};

struct listing {
	struct tour *tour;
	VECTOR(char *) paths;
	VECTOR(struct error *) refusals;
};

static void tour_free(struct tour *tour)
{
	map_free(&tour->taken);
}

static void forget_refusals(struct listing *listing)
{
	vector_for_each(refusal, &listing->refusals)
		error_free(*refusal);
	vector_free(&listing->refusals);
}

static void listing_free(struct listing *listing)
{
	vector_for_each(path, &listing->paths)
		free(*path);
	vector_free(&listing->paths);
	forget_refusals(listing);
}

struct error *inputs_read(const struct input_formats *formats, int fd, const char *name,
			  const struct recording_visitor *visitor, void *context,
			  struct recording_summary *summary)
{
	struct stat status;

	progress_begin(!fstat(fd, &status) && S_ISREG(status.st_mode) ? status.st_size : 0,
		       "reading %s", name);
	if (formats)
		return formats->read(formats, fd, name, visitor, context, summary);
	return recording_read(fd, name, visitor, context, summary);
}

/* A repeat counts, so that a directory of nothing else is not taken for empty. */
static size_t count_runs(const struct tour *tour)
{
	return tour->taker->count_runs(tour->context) + tour->repeats;
}

static struct error *take_once(struct tour *tour, const struct input_formats *formats, int fd,
			       const char *name)
{
	struct stat status;

	if (fstat(fd, &status))
		return error_os(errno, "cannot read %s", name);
	if (map_get(&tour->taken, status.st_dev, status.st_ino)) {
		SCOPED(drop_error)
		struct error *warning =
			error_new("%s is named more than once, and counts once", name);

		tour->repeats++;
		return tour->taker->warn(tour->context, warning->message);
	}
	TRY(tour->taker->read(tour->context, formats, fd, name));
	TRY_ALLOC(map_put(&tour->taken, status.st_dev, status.st_ino, true));
	return NULL;
}

/* NAME.old and NAME.old.2 are earlier runs, which a recorder moved out of its way. */
static int is_current(const struct dirent *entry)
{
	for (const char *old = entry->d_name; (old = strstr(old, ".old")); old++) {
		const char *rest = old + strlen(".old");

		if (!*rest || (*rest == '.' && !rest[1 + strspn(rest + 1, "0123456789")]))
			return false;
	}
	return entry->d_name[0] != '.' && !experiment_is_description(entry->d_name);
}

static struct error *list(struct listing *listing, const char *directory)
{
	SCOPED(drop_memory) struct dirent **entries = NULL;
	int count = scandir(directory, &entries, is_current, versionsort);

	if (count < 0)
		return error_os(errno, "cannot list %s", directory);

	bool has_room = vector_reserve(&listing->paths, (size_t)count);

	for (int i = 0; i < count; i++) {
		has_room = has_room && asprintf(&listing->paths.items[i], "%s%s%s", directory,
						text_ends_with(directory, "/") ? "" : "/",
						entries[i]->d_name) >= 0;
		listing->paths.count += has_room;
		free(entries[i]);
	}
	TRY_ALLOC(has_room);
	return NULL;
}

/* A file that is no profile costs a warning, as job logs often lie beside the recordings. */
static struct error *take_entry(struct listing *listing, const struct input_formats *formats,
				const char *path)
{
	size_t runs = count_runs(listing->tour);
	struct stat status;

	if (!stat(path, &status) && !S_ISREG(status.st_mode))
		return NULL;

	SCOPED(drop_fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	SCOPED(drop_error)
	struct error *error = fd < 0 ? error_os(errno, "cannot open %s", path)
				     : take_once(listing->tour, formats, fd, path);

	if (!error || count_runs(listing->tour) > runs)
		return take(error);
	TRY_ALLOC(vector_push(&listing->refusals, take(error)));
	return NULL;
}

static struct error *take_directory(struct tour *tour, const struct input_formats *formats,
				    const char *directory)
{
	SCOPED(listing_free) struct listing listing = { .tour = tour };
	size_t runs = count_runs(tour);

	TRY(list(&listing, directory));
	vector_for_each(path, &listing.paths)
		TRY(take_entry(&listing, NULL, *path));
	if (formats && count_runs(tour) == runs) {
		struct input_formats wary = *formats;

		wary.among_others = true;
		forget_refusals(&listing);
		vector_for_each(path, &listing.paths)
			TRY(take_entry(&listing, &wary, *path));
	}
	vector_for_each(refusal, &listing.refusals) {
		*refusal = error_wrap(*refusal, "left out");
		TRY(tour->taker->warn(tour->context, (*refusal)->message));
	}
	if (count_runs(tour) == runs)
		return error_new("%s has no readable recording; name a file that hprof record or "
				 "hprofd wrote, or a directory of them",
				 directory);

	SCOPED(drop_error)
	struct error *missing =
		experiment_check_ranks(directory, listing.paths.items, listing.paths.count);

	return missing ? tour->taker->warn(tour->context, missing->message) : NULL;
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

static int open_input(const struct input_formats *formats, const char *path)
{
	if (formats && formats->open)
		return formats->open(formats->held, path);
	return strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);
}

static struct error *take_path(struct tour *tour, const struct input_formats *formats,
			       const char *path)
{
	bool from_input = !strcmp(path, "-");
	SCOPED(drop_fd) int fd = open_input(formats, path);
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return cannot_open(path);
	if (isatty(fd))
		return error_new("%s is a terminal; name a recording, or pipe one in", path);
	if (S_ISDIR(status.st_mode) && !(formats && formats->is_database(fd)))
		return take_directory(tour, formats, path);
	return take_once(tour, formats, fd, from_input ? "standard input" : path);
}

struct error *inputs_for_each(const char *const *paths, size_t count,
			      const struct input_formats *formats, const struct input_taker *taker,
			      void *context)
{
	SCOPED(tour_free) struct tour tour = { .taker = taker, .context = context };

	for (size_t i = 0; i < count; i++)
		TRY(take_path(&tour, formats, paths[i]));
	return NULL;
}
