// SPDX-License-Identifier: GPL-2.0-only
/*
 * The cache is one flat folder, with no index and no locks. A file appears by rename, so that it
 * is whole or absent, and its modification time is that of its last use.
 */
#include "image/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/directory.h"
#include "base/text.h"
#include "base/vector.h"

#define DEFAULT_CAPACITY UINT64_C(2000000000)
#define ENTRY_PREFIX "hprof-"
#define UNFINISHED_PREFIX ENTRY_PREFIX "unfinished-"
#define ABANDONED_AFTER_NS (3600 * NS_PER_S)
#define MAX_ENTRIES 10000

/* A sweep reads the whole folder, so it waits for this part of the entries or of the capacity. */
#define SWEEP_SHARE 16

struct entry {
	uint64_t used_ns, size;
	size_t name_at; /* among all names */
};

/* By this process: since its last sweep, and what that found. */
static atomic_uint_least64_t stores_unswept, bytes_unswept, entries_swept;

static const char *setting(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}

static bool find_folder(char folder[PATH_MAX])
{
	const char *own = setting("HPROF_CACHE"), *shared = setting("XDG_CACHE_HOME");
	const char *home = setting("HOME");

	if (own)
		return snprintf(folder, PATH_MAX, "%s", own) < PATH_MAX;
	if (shared && *shared == '/')
		return snprintf(folder, PATH_MAX, "%s/hprof", shared) < PATH_MAX;
	return home && !access(home, F_OK) &&
	       snprintf(folder, PATH_MAX, "%s/.cache/hprof", home) < PATH_MAX;
}

static bool entry_path(const char *folder, const struct image_id *id, enum image_cache_part part,
		       char path[PATH_MAX])
{
	return id->kind != IMAGE_ID_NONE &&
	       snprintf(path, PATH_MAX, "%s/" ENTRY_PREFIX "%s-%s.%s", folder,
			id->kind == IMAGE_ID_BUILD ? "build" : "hash", image_id_hex(id).text,
			part == IMAGE_CACHE_DEBUG ? "debug" : "image") < PATH_MAX;
}

/* Under sudo, HOME may be a user's: root must leave nothing there that its owner cannot remove. */
static bool make_own_folder(char *folder)
{
	bool may_create = true;
	struct stat status;

	for (char *end = folder; *end;) {
		end = strchrnul(end + 1, '/');

		char separator = *end;

		*end = '\0';
		if (may_create && stat(folder, &status))
			mkdir(folder, 0700);

		bool exists = !stat(folder, &status) && S_ISDIR(status.st_mode);

		*end = separator;
		if (!exists)
			return false;
		may_create = geteuid() || !status.st_uid;
		if (!separator)
			return status.st_uid == geteuid();
	}
	return false;
}

static struct error *read_capacity(uint64_t *capacity)
{
	const char *text = setting("HPROF_CACHE_SIZE");

	*capacity = DEFAULT_CAPACITY;
	if (text && !text_to_count(text, capacity))
		return error_new(
			"HPROF_CACHE_SIZE=%s is not a size; give bytes, such as 500M or 4G", text);
	return NULL;
}

/* Returns an errno value. */
static int copy_contents(int from, int to, const struct stat *before)
{
	struct rlimit limit;
	struct stat after;

	/* Going past the limit would raise SIGXFSZ. */
	if (!getrlimit(RLIMIT_FSIZE, &limit) && (rlim_t)before->st_size > limit.rlim_cur)
		return EFBIG;
	for (off_t at = 0; at < before->st_size;) {
		/* The first shares blocks where it can, but does not cross file systems. */
		ssize_t copied = copy_file_range(from, &at, to, NULL, before->st_size - at, 0);

		if (copied <= 0)
			copied = sendfile(to, from, &at, before->st_size - at);
		if (!copied)
			return ESTALE;
		if (copied < 0 && errno != EINTR)
			return errno;
	}
	if (fstat(from, &after))
		return errno;
	return timespec_ns(after.st_mtim) == timespec_ns(before->st_mtim) ? 0 : ESTALE;
}

static int add_entry(const char *folder, const char *path, int from, const struct stat *status)
{
	char unfinished[PATH_MAX];

	if (snprintf(unfinished, PATH_MAX, "%s/" UNFINISHED_PREFIX "XXXXXX", folder) >= PATH_MAX)
		return ENAMETOOLONG;

	int to = mkostemp(unfinished, O_CLOEXEC);

	if (to < 0)
		return errno;

	int code = copy_contents(from, to, status);

	/* NFS reports a full disk only now. */
	if (close(to) && !code)
		code = errno;
	if (!code && rename(unfinished, path))
		code = errno;
	if (code)
		unlink(unfinished);
	return code;
}

static int compare_last_use(const void *a, const void *b)
{
	return COMPARE(((const struct entry *)a)->used_ns, ((const struct entry *)b)->used_ns);
}

/* Touches only what has the prefix: the user may have chosen a folder that holds other things. */
static struct error *evict(const char *folder, uint64_t capacity, const char *newest)
{
	SCOPED(drop_directory) DIR *directory = opendir(folder);
	SCOPED(drop_vector) VECTOR(struct entry) entries = { 0 };
	SCOPED(buffer_free) struct buffer names = { 0 };
	uint64_t total = 0, now = clock_ns(CLOCK_REALTIME);
	struct stat status;

	for (struct dirent *found; directory && (found = readdir(directory));) {
		if (!text_starts_with(found->d_name, ENTRY_PREFIX) ||
		    fstatat(dirfd(directory), found->d_name, &status, AT_SYMLINK_NOFOLLOW))
			continue;

		const struct entry entry = { timespec_ns(status.st_mtim), status.st_size,
					     names.size };
		const char *name = found->d_name;

		if (text_starts_with(name, UNFINISHED_PREFIX)) {
			if (entry.used_ns + ABANDONED_AFTER_NS < now)
				unlinkat(dirfd(directory), name, 0);
		} else if (text_ends_with(name, ".image") || text_ends_with(name, ".debug")) {
			total += entry.size;
			buffer_put_string(&names, name);
			if (strcmp(name, newest) != 0)
				TRY_ALLOC(!names.failed && vector_push(&entries, entry));
		}
	}
	entries_swept = MIN(entries.count, MAX_ENTRIES);
	vector_sort(&entries, compare_last_use);
	for (size_t i = 0;
	     i < entries.count && (total > capacity || entries.count - i >= MAX_ENTRIES); i++) {
		unlinkat(dirfd(directory), (const char *)names.bytes + entries.items[i].name_at, 0);
		total -= entries.items[i].size;
	}
	return NULL;
}

static bool sweep_is_due(uint64_t stored_bytes, uint64_t capacity)
{
	stores_unswept++;
	bytes_unswept += stored_bytes;
	if (stores_unswept <= entries_swept / SWEEP_SHARE &&
	    bytes_unswept <= capacity / SWEEP_SHARE)
		return false;
	stores_unswept = 0;
	bytes_unswept = 0;
	return true;
}

struct error *image_cache_store(const struct image_id *id, enum image_cache_part part, int fd)
{
	char folder[PATH_MAX], path[PATH_MAX];
	struct stat status, cached;
	uint64_t capacity;

	TRY(read_capacity(&capacity));
	if (!capacity || !find_folder(folder) || !entry_path(folder, id, part, path) ||
	    !make_own_folder(folder))
		return NULL;
	if (fstat(fd, &status))
		return error_os(errno, "cannot read a file for the cache");
	/* Stripping keeps the build ID, so the larger of two files says more. */
	if (!stat(path, &cached) && cached.st_size >= status.st_size) {
		utimensat(AT_FDCWD, path, NULL, 0);
		return NULL;
	}
	if ((uint64_t)status.st_size > capacity)
		return error_coded(
			EFBIG,
			"a file of %lld bytes does not fit the cache %s; keep the file, or "
			"raise HPROF_CACHE_SIZE",
			(long long)status.st_size, folder);

	int code = add_entry(folder, path, fd, &status);

	if (code == EACCES || code == EROFS || code == EPERM)
		return NULL;
	if (code == ESTALE)
		return error_coded(code, "a file changed while it was copied to the cache %s",
				   folder);
	if (code)
		return error_coded(code,
				   "cannot write to the cache %s: %s; move it with HPROF_CACHE",
				   folder, strerror(code));
	if (!sweep_is_due(status.st_size, capacity))
		return NULL;
	return evict(folder, capacity, strrchr(path, '/') + 1);
}

int image_cache_open(const struct image_id *id, enum image_cache_part part)
{
	char folder[PATH_MAX], path[PATH_MAX];

	if (!find_folder(folder) || !entry_path(folder, id, part, path))
		return -1;

	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd >= 0)
		futimens(fd, NULL);
	return fd;
}

struct error *image_cache_check(char folder[PATH_MAX], uint64_t *capacity)
{
	TRY(read_capacity(capacity));
	if (!*capacity)
		return error_new(
			"the cache is off, so a rebuild costs a recording its lines; unset HPROF_CACHE_SIZE");
	if (!find_folder(folder))
		return error_new("there is no home for the cache; name a folder in HPROF_CACHE");
	if (!make_own_folder(folder) || access(folder, W_OK))
		return error_new(
			"the cache %s is not a folder of yours that you can write to; name another in HPROF_CACHE",
			folder);
	return NULL;
}
