// SPDX-License-Identifier: GPL-2.0-only
/*
 * A recording is known by when and where its runs began, and by its costs, so that it is the same
 * when it is archived or its ranks are merged. Other tools' files have only their bytes. The parts'
 * hashes are summed, as their order means nothing.
 */
#include "warehouse/identity.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/directory.h"

static void add_text(XXH128_hash_t *sum, const char *text, uint64_t seed, uint64_t times)
{
	XXH128_hash_t hash = XXH3_128bits_withSeed(text, strlen(text), seed);

	sum->high64 += times * hash.high64;
	sum->low64 += times * hash.low64;
}

static struct error *add_file(XXH128_hash_t *sum, int fd, const char *name)
{
	struct digest digest;
	uint64_t size;

	TRY(digest_of_file(fd, name, &digest, &size));
	add_text(sum, digest.text, 0, 1);
	return NULL;
}

/* A file, or a database's own files. */
static struct error *add_path(XXH128_hash_t *sum, const char *path)
{
	SCOPED(drop_directory) DIR *directory = opendir(path);
	struct stat status;

	if (!directory) {
		SCOPED(drop_fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

		return fd < 0 ? error_os(errno, "cannot open %s", path) : add_file(sum, fd, path);
	}
	for (const struct dirent *entry; (entry = readdir(directory));) {
		if (fstatat(dirfd(directory), entry->d_name, &status, 0) ||
		    !S_ISREG(status.st_mode))
			continue;

		SCOPED(drop_fd)
		int fd = openat(dirfd(directory), entry->d_name, O_RDONLY | O_CLOEXEC);

		if (fd >= 0)
			TRY(add_file(sum, fd, path));
	}
	return NULL;
}

static void add_recorded(XXH128_hash_t *sum, const struct profile *profile)
{
	vector_for_each(run, &profile->runs)
		add_text(sum, run->about.host ?: "", run->about.start_wall_ns,
			 2 * run->about.start_ns + 1);
	interned_for_each(cost, &profile->costs) {
		const uint32_t frame = profile->nodes.items[cost->node].frame;

		if (!cost->is_copy)
			add_text(sum, profile->events.items[cost->event].name,
				 frame ? profile->frames.items[frame].offset : 0,
				 cost->amount.samples);
	}
}

struct error *profile_identity(const struct profile *profile, int fd, struct digest *digest)
{
	XXH128_hash_t sum = { 0 };
	const char *last = NULL;
	bool is_recorded = true;

	vector_for_each(run, &profile->runs)
		is_recorded &= !run_is_imported(run);
	if (is_recorded)
		add_recorded(&sum, profile);
	else if (fd >= 0)
		TRY(add_file(&sum, fd, profile->path));
	else
		vector_for_each(run, &profile->runs) {
			if (run->path != last)
				TRY(add_path(&sum, run->path));
			last = run->path;
		}
	*digest = digest_from_halves(sum.high64, sum.low64);
	return NULL;
}
