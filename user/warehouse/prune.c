// SPDX-License-Identifier: GPL-2.0-only
/*
 * Runs first let go of their files, and that is committed. Then each folder is swept with no writer
 * at work: as writers name a file and refer to it in one transaction, a file that no run refers to
 * then is nobody's. A kill at any point leaves spare files, and never a run without its own.
 */
#include "warehouse/prune.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>

#include "base/directory.h"
#include "base/text.h"
#include "warehouse/raw.h"

#define FOLDERS 256
#define ABANDONED_AFTER_S DAY_S /* where a file system has no locks */

static const struct {
	const char *name;
	size_t offset;
	uint64_t usual;
} limits[] = {
	{ "max_age_s", offsetof(struct prune_policy, max_age_s), DEFAULT_MAX_AGE_S },
	{ "max_runs", offsetof(struct prune_policy, max_runs), NO_LIMIT },
	{ "max_bytes", offsetof(struct prune_policy, max_bytes), NO_LIMIT },
};

struct error *warehouse_read_policy(struct warehouse *warehouse, struct prune_policy *policy)
{
	SCOPED(buffer_free) struct buffer text = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
		uint64_t *limit = (uint64_t *)((char *)policy + limits[i].offset);

		TRY(warehouse_get(warehouse, limits[i].name, &text));
		*limit = text.size ? NO_LIMIT : limits[i].usual;
		if (text.size && strcmp(buffer_text(&text), "none") != 0 &&
		    !text_to_count(buffer_text(&text), limit))
			return error_coded(EIO, "%s has a %s of '%s'; save a policy anew",
					   warehouse->name, limits[i].name, buffer_text(&text));
	}
	return NULL;
}

static struct error *save_policy(struct warehouse *warehouse, const struct prune_policy *policy)
{
	for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
		uint64_t limit = *(const uint64_t *)((const char *)policy + limits[i].offset);
		char text[24];

		snprintf(text, sizeof(text), "%" PRIu64, limit);
		TRY(warehouse_set(warehouse, limits[i].name, limit == NO_LIMIT ? "none" : text));
	}
	return NULL;
}

struct error *warehouse_save_policy(struct warehouse *warehouse, const struct prune_policy *policy)
{
	TRY(sql_begin(warehouse->sql, SQL_WRITE));
	return sql_end(warehouse->sql, save_policy(warehouse, policy));
}

struct pruner {
	struct warehouse *warehouse;
	const struct prune_policy *policy;
	bool is_dry_run;
	struct prune_result *result;
	struct map expired; /* by ID */
	struct strings digests;
};

static void pruner_free(struct pruner *pruner)
{
	map_free(&pruner->expired);
	strings_free(&pruner->digests);
}

static struct error *expire_by_age_and_place(struct pruner *pruner)
{
	SCOPED(sql_rows_free) struct sql_rows rows = { 0 };
	SCOPED(map_free) struct map later = { 0 };

	TRY(sql_query(pruner->warehouse->sql, &rows,
		      "SELECT id, series_id, raw_time FROM runs "
		      "WHERE raw IS NOT NULL AND is_pinned = 0 ORDER BY time DESC, id DESC",
		      NULL));
	for (const int64_t now = time(NULL); sql_next(&rows);) {
		const uint64_t series = sql_integer_at(&rows, 1),
			       place = map_get(&later, series, 0);
		const uint64_t age_s = now - MIN(sql_integer_at(&rows, 2), now);

		if (age_s >= pruner->policy->max_age_s || place >= pruner->policy->max_runs)
			TRY_ALLOC(map_put(&pruner->expired, sql_integer_at(&rows, 0), 0, true));
		else
			TRY_ALLOC(map_put(&later, series, 0, place + 1));
	}
	return NULL;
}

/* A file that several runs share counts once, and not at all if one of them is pinned. */
static struct error *expire_by_size(struct pruner *pruner)
{
	SCOPED(sql_rows_free) struct sql_rows rows = { 0 };
	SCOPED(map_free) struct map kept = { 0 };
	uint64_t bytes = 0;

	TRY(sql_query(pruner->warehouse->sql, &rows,
		      "SELECT id, raw, raw_size, is_pinned FROM runs WHERE raw IS NOT NULL "
		      "ORDER BY is_pinned DESC, raw_time DESC, id DESC",
		      NULL));
	while (sql_next(&rows)) {
		const int64_t id = sql_integer_at(&rows, 0), is_pinned = sql_integer_at(&rows, 3);
		const char *digest = strings_intern(&pruner->digests, sql_string_at(&rows, 1));

		TRY_ALLOC(digest);
		pruner->result->pinned_runs += is_pinned;
		if (map_get(&pruner->expired, id, 0) || map_get(&kept, (uintptr_t)digest, 0))
			continue;
		bytes += is_pinned ? 0 : sql_integer_at(&rows, 2);
		TRY_ALLOC(bytes > pruner->policy->max_bytes
				  ? map_put(&pruner->expired, id, 0, true)
				  : map_put(&kept, (uintptr_t)digest, 0, true));
	}
	return NULL;
}

static int compare_ids(const void *a, const void *b)
{
	return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static struct error *expire(struct pruner *pruner)
{
	SCOPED(drop_vector) VECTOR(struct sql_value) ids = { 0 };

	TRY(expire_by_age_and_place(pruner));
	TRY(expire_by_size(pruner));
	map_for_each(entry, &pruner->expired)
		TRY_ALLOC(vector_push(&pruner->result->expired, (int64_t)entry->key) &&
			  vector_push(&ids, sql_integer((int64_t)entry->key)));
	vector_sort(&pruner->result->expired, compare_ids);
	return sql_query_among(
		pruner->warehouse->sql, NULL,
		"UPDATE runs SET raw = NULL, raw_size = NULL, raw_time = NULL WHERE id IN ...",
		NULL, ids.items, pruner->is_dry_run ? 0 : ids.count);
}

static struct error *remove_file(struct pruner *pruner, DIR *directory, const char *folder,
				 const char *name, const struct stat *status)
{
	if (!pruner->is_dry_run && unlinkat(dirfd(directory), name, 0) && errno != ENOENT)
		return error_os(errno, "cannot remove %s/%s", folder, name);
	pruner->result->removed_files++;
	pruner->result->removed_bytes += status->st_size;
	return NULL;
}

/* `directory` is NULL if there is none. */
static struct error *open_folder(struct pruner *pruner, const char *name, struct buffer *path,
				 DIR **directory)
{
	buffer_printf(path, "%s/%s", pruner->warehouse->raw_directory, name);
	TRY_ALLOC(*buffer_text(path));
	*directory = opendir(buffer_text(path));
	return *directory || errno == ENOENT ? NULL
					     : error_os(errno, "cannot list %s", buffer_text(path));
}

static struct error *list_wanted(struct pruner *pruner, const char *folder, struct map *wanted)
{
	SCOPED(sql_rows_free) struct sql_rows rows = { 0 };

	TRY(sql_query(pruner->warehouse->sql, &rows,
		      "SELECT id, raw FROM runs WHERE raw BETWEEN $1 AND $1 || 'g'",
		      SQL_VALUES(sql_string(folder))));
	while (sql_next(&rows)) {
		const char *digest = strings_intern(&pruner->digests, sql_string_at(&rows, 1));

		if (!pruner->is_dry_run || !map_get(&pruner->expired, sql_integer_at(&rows, 0), 0))
			TRY_ALLOC(digest && map_put(wanted, (uintptr_t)digest, 0, true));
	}
	return NULL;
}

static struct error *sweep(struct pruner *pruner, const char *folder)
{
	SCOPED(map_free) struct map wanted = { 0 };
	SCOPED(buffer_free) struct buffer path = { 0 };
	SCOPED(drop_directory) DIR *directory = NULL;
	struct stat status;

	TRY(list_wanted(pruner, folder, &wanted));
	TRY(open_folder(pruner, folder, &path, &directory));
	for (const struct dirent *entry; directory && (entry = readdir(directory));) {
		const char *name = strings_intern(&pruner->digests, entry->d_name);

		TRY_ALLOC(name);
		if (!is_digest(name) || !text_starts_with(name, folder) ||
		    fstatat(dirfd(directory), name, &status, 0))
			continue;
		if (!map_get(&wanted, (uintptr_t)name, 0)) {
			TRY(remove_file(pruner, directory, buffer_text(&path), name, &status));
			continue;
		}
		map_remove(&wanted, (uintptr_t)name, 0);
		pruner->result->kept_files++;
		pruner->result->kept_bytes += status.st_size;
	}
	pruner->result->missing_files += wanted.count;
	return NULL;
}

static struct error *sweep_incoming(struct pruner *pruner)
{
	SCOPED(buffer_free) struct buffer path = { 0 };
	SCOPED(drop_directory) DIR *directory = NULL;
	struct stat status;

	TRY(open_folder(pruner, RAW_INCOMING, &path, &directory));
	for (const struct dirent *entry; directory && (entry = readdir(directory));) {
		SCOPED(drop_fd)
		int fd = openat(dirfd(directory), entry->d_name,
				O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);

		if (fd < 0 || fstat(fd, &status) || !S_ISREG(status.st_mode))
			continue;
		if (!flock(fd, LOCK_SH | LOCK_NB) ||
		    (errno != EWOULDBLOCK && time(NULL) - status.st_mtime > ABANDONED_AFTER_S))
			TRY(remove_file(pruner, directory, buffer_text(&path), entry->d_name,
					&status));
	}
	return NULL;
}

struct error *warehouse_prune(struct warehouse *warehouse, const struct prune_policy *policy,
			      bool is_dry_run, struct prune_result *result)
{
	SCOPED(pruner_free)
	struct pruner pruner = { warehouse, policy, is_dry_run, .result = result };
	const enum sql_access access = is_dry_run ? SQL_READ : SQL_EXCLUSIVE;

	TRY(raw_check_directory(warehouse));
	TRY(sql_begin(warehouse->sql, access));
	TRY(sql_end(warehouse->sql, expire(&pruner)));
	for (unsigned int i = 0; i < FOLDERS; i++) {
		char folder[RAW_FOLDER_LENGTH + 1];

		snprintf(folder, sizeof(folder), "%02x", i);
		TRY(sql_begin(warehouse->sql, access));
		TRY(sql_end(warehouse->sql, sweep(&pruner, folder)));
	}
	return sweep_incoming(&pruner);
}

void prune_result_free(struct prune_result *result)
{
	vector_free(&result->expired);
}
