// SPDX-License-Identifier: GPL-2.0-only
/* The table of mapped files, for sources without the module. */
#include "source/files.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/list.h"
#include "base/map.h"
#include "base/text.h"
#include "base/vector.h"
#include "source/files_search.h"

/* The caller waits this long for a search. One that takes longer goes on without it. */
#define PATIENCE_NS (20 * NS_PER_MS)
#define MAX_LATE_SEARCHES 64

struct file {
	uint32_t number;
	struct link link; /* in `released` */
	struct file_version version;
	uint64_t mapped_ns;	    /* its latest mapping */
	char *path;		    /* the way back to a file that is no longer held */
	int fd;			    /* or -1 */
	struct file_search *search; /* a late one, which stands in for `version` and `fd` */
};

struct files {
	pthread_mutex_t lock;
	struct map by_number;
	uint32_t next_number;
	struct list released; /* and not mapped since, oldest first */
	size_t released_count;
	struct map by_inode;   /* to the number of the newest version */
	VECTOR(uint32_t) held; /* those with a descriptor */
	VECTOR(uint32_t) late; /* those whose search was last seen running */
	unsigned int max_held;
};

static struct files *lock(struct files *files)
{
	pthread_mutex_lock(&files->lock);
	return files;
}

static void unlock(struct files **files)
{
	pthread_mutex_unlock(&(*files)->lock);
}

#define LOCK_FOR_SCOPE(files) SCOPED(unlock) UNUSED struct files *locked_ = lock(files)

struct error *files_create(unsigned int descriptors, struct files **files)
{
	struct rlimit limit = { 0 };

	TRY_ALLOC(*files = calloc(1, sizeof(**files)));
	getrlimit(RLIMIT_NOFILE, &limit);
	(*files)->max_held = descriptors ?: MAX(MIN(limit.rlim_cur / 4, 16384), 1);
	(*files)->next_number = HPROF_FILE_FIRST;
	pthread_mutex_init(&(*files)->lock, NULL);
	return NULL;
}

static void free_file(struct file *file)
{
	drop_fd(&file->fd);
	drop_file_search(&file->search);
	free(file->path);
	free(file);
}

void files_destroy(struct files *files)
{
	map_for_each(entry, &files->by_number)
		free_file(map_entry_pointer(entry));
	map_free(&files->by_number);
	vector_free(&files->held);
	vector_free(&files->late);
	map_free(&files->by_inode);
	pthread_mutex_destroy(&files->lock);
	free(files);
}

/* NULL for a number that is not a file's. */
static struct file *file_at(struct files *files, uint64_t number)
{
	return map_get_pointer(&files->by_number, number, 0);
}

static void let_go(struct files *files, uint32_t *held)
{
	drop_fd(&file_at(files, *held)->fd);
	*held = files->held.items[--files->held.count];
}

static bool hold(struct files *files, uint32_t number, int *fd)
{
	if (files->held.count == files->max_held) {
		uint32_t *oldest = files->held.items;

		vector_for_each(held, &files->held)
			if (file_at(files, *held)->mapped_ns < file_at(files, *oldest)->mapped_ns)
				oldest = held;
		let_go(files, oldest);
	}
	if (!vector_push(&files->held, number))
		return false;
	file_at(files, number)->fd = take_fd(fd);
	return true;
}

static struct error *add_file(struct files *files, const struct mapping *mapping,
			      const struct file_version *version, uint32_t *number)
{
	struct file *file = malloc(sizeof(*file));

	TRY_ALLOC(file);
	*number = files->next_number++;
	*file = (struct file){ .number = *number,
			       .version = *version,
			       .mapped_ns = mapping->time_ns,
			       .path = strdup(mapping->path),
			       .fd = -1 };
	if (file->path && map_put_pointer(&files->by_number, *number, 0, file))
		return NULL;
	free_file(file);
	return error_no_memory();
}

/* A time in the future is another machine's clock, and says nothing. */
static bool written_since(const struct file_version *version, uint64_t mapped_ns)
{
	uint64_t age_ns = monotonic_ns() - mapped_ns;
	uint64_t now_ns = clock_ns(CLOCK_REALTIME);

	return version->mtime_ns <= now_ns && now_ns - version->mtime_ns < age_ns;
}

static void leave_released(struct files *files, struct file *file)
{
	if (!list_holds(&files->released, &file->link))
		return;
	list_remove(&files->released, &file->link);
	files->released_count--;
}

/* Takes `fd` if the table does not hold the file yet. */
static struct error *number_file(struct files *files, const struct mapping *mapping, int *fd,
				 struct hprof_map *map)
{
	struct file_version version;

	if (!file_version_read(*fd, &version) || written_since(&version, mapping->time_ns))
		return NULL;

	LOCK_FOR_SCOPE(files);
	uint32_t number = map_get(&files->by_inode, version.device, version.inode);
	struct file *file = file_at(files, number);

	if (!number || memcmp(&file->version, &version, sizeof(version)) != 0) {
		TRY(add_file(files, mapping, &version, &number));
		TRY_ALLOC(map_put(&files->by_inode, version.device, version.inode, number));
		file = file_at(files, number);
	}
	leave_released(files, file);
	file->mapped_ns = MAX(file->mapped_ns, mapping->time_ns);
	if (file->fd < 0)
		TRY_ALLOC(hold(files, number, fd));
	map->file = number;
	map->file_size = version.size;
	map->file_mtime_ns = version.mtime_ns;
	return NULL;
}

static int copy_fd(int fd)
{
	return fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

static int find_held(struct files *files, const struct mapping *mapping)
{
	LOCK_FOR_SCOPE(files);
	const struct file *file =
		file_at(files, map_get(&files->by_inode, mapping->device, mapping->inode));

	return file && file_is_mapped(file->fd, mapping) ? copy_fd(file->fd) : -1;
}

/* Gives each late search that has ended a place among the files that are held. */
static void collect_late(struct files *files)
{
	for (size_t i = files->late.count; i--;) {
		uint32_t number = files->late.items[i];
		struct file *file = file_at(files, number);

		if (!file_search_wait(file->search, 0))
			continue;

		SCOPED(drop_file_search) struct file_search *search = take(file->search);
		SCOPED(drop_fd) int fd = copy_fd(file_search_result(search, &file->version));

		files->late.items[i] = files->late.items[--files->late.count];
		if (fd >= 0 && !written_since(&file->version, file->mapped_ns))
			hold(files, number, &fd);
		else
			file->version = (struct file_version){ 0 };
	}
}

/* How long to wait for one more search: not at all on a device that has kept another waiting. */
static bool may_search(struct files *files, dev_t device, uint64_t *patience_ns)
{
	LOCK_FOR_SCOPE(files);

	collect_late(files);
	*patience_ns = PATIENCE_NS;
	vector_for_each(number, &files->late)
		if (file_at(files, *number)->version.device == device)
			*patience_ns = 0;
	return files->late.count < (*patience_ns ? MAX_LATE_SEARCHES : MAX_LATE_SEARCHES / 2);
}

/* Sets `fd`, or else gives the map a number of its own for whatever the search will find. */
static struct error *search_for(struct files *files, const struct mapping *mapping, int *fd,
				struct hprof_map *map)
{
	struct file_version version = { .device = mapping->device };
	uint64_t patience_ns;

	if (!may_search(files, mapping->device, &patience_ns))
		return NULL;

	SCOPED(drop_file_search) struct file_search *search = file_search_start(mapping);

	if (!search)
		return NULL;
	if (file_search_wait(search, patience_ns)) {
		*fd = copy_fd(file_search_result(search, &version));
		return NULL;
	}

	LOCK_FOR_SCOPE(files);

	TRY(add_file(files, mapping, &version, &map->file));
	TRY_ALLOC(vector_push(&files->late, map->file));
	file_at(files, map->file)->search = take(search);
	return NULL;
}

static int reopen(int fd)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static bool holds_elf(int pinned)
{
	SCOPED(drop_fd) int fd = reopen(pinned);
	char magic[SELFMAG];

	return pread(fd, magic, SELFMAG, 0) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG);
}

/* Shared and huge anonymous memory has an inode and a made-up path. */
static bool is_anonymous(const struct mapping *mapping)
{
	const char *path = mapping->path;

	return !mapping->inode || path[0] != '/' || text_starts_with(path, "/dev/zero") ||
	       !strcmp(path, "/anon_hugepage" DELETED_SUFFIX) ||
	       (text_starts_with(path, "/SYSV") && text_ends_with(path, DELETED_SUFFIX));
}

static struct error *identify(struct files *files, const struct mapping *mapping, int *fd,
			      struct hprof_map *map)
{
	if (!strcmp(mapping->path, "[vdso]")) {
		map->file = mapping->end > 4 * GIB ? HPROF_FILE_VDSO : HPROF_FILE_VDSO32;
		map->offset = 0;
		return NULL;
	}
	if (*fd < 0 && is_anonymous(mapping))
		return NULL;

	map->file = HPROF_FILE_UNTRACKED;
	if (*fd < 0)
		*fd = find_held(files, mapping);
	if (*fd < 0)
		*fd = file_find_cached(mapping);
	if (*fd < 0)
		TRY(search_for(files, mapping, fd, map));
	/* A JIT that never has code both writable and executable maps a memfd twice. */
	if (map->file == HPROF_FILE_UNTRACKED && text_starts_with(mapping->path, "/memfd:") &&
	    !holds_elf(*fd)) {
		map->file = HPROF_FILE_NONE;
		return NULL;
	}
	return *fd < 0 ? NULL : number_file(files, mapping, fd, map);
}

/* Without the kernel's mark, unless the file is really called that. */
static size_t path_length(const struct mapping *mapping)
{
	size_t length = strnlen(mapping->path, PATH_MAX);

	if (!text_ends_with(mapping->path, DELETED_SUFFIX))
		return length;

	SCOPED(drop_fd) int namesake = file_find_cached(mapping);

	return namesake >= 0 ? length : length - strlen(DELETED_SUFFIX);
}

struct error *files_put_map(struct files *files, const struct mapping *mapping, int fd,
			    struct buffer *records)
{
	SCOPED(drop_fd) int owned = fd;
	size_t length = path_length(mapping);
	struct hprof_map map = {
		.record = { .size = ALIGN_UP(sizeof(map) + length + 1, 8),
			    .type = HPROF_RECORD_MAP,
			    .flags = mapping->scanned ? HPROF_RECORD_SCANNED : 0,
			    .time_ns = mapping->time_ns },
		.pid = mapping->pid,
		.tid = mapping->tid,
		.start = mapping->start,
		.end = mapping->end,
		.offset = mapping->offset,
		.file = HPROF_FILE_NONE,
		.path_at = sizeof(map),
	};

	TRY(identify(files, mapping, &owned, &map));
	buffer_put(records, &map, sizeof(map));
	buffer_put(records, mapping->path, length);
	buffer_put(records, &(uint64_t){ 0 }, map.record.size - sizeof(map) - length);
	TRY_ALLOC(!records->failed);
	return NULL;
}

/* A copy whose descriptor and search are the caller's, and whose path is `path`. */
static bool borrow(struct files *files, uint32_t number, struct file *copy, char path[PATH_MAX])
{
	LOCK_FOR_SCOPE(files);

	collect_late(files);

	const struct file *file = file_at(files, number);

	if (!file)
		return false;
	*copy = *file;
	snprintf(path, PATH_MAX, "%s", file->path);
	copy->path = path;
	copy->fd = copy_fd(file->fd);
	if (file->search)
		file_search_get(file->search);
	return true;
}

struct error *files_open(struct files *files, uint32_t number, int *fd)
{
	struct file_version now;
	struct file file;
	char path[PATH_MAX];

	if (!borrow(files, number, &file, path))
		return error_coded(ENOENT,
				   "the file was gone or rewritten before it could be opened");
	if (file.search) {
		file_search_wait(file.search, UINT64_MAX);
		file_search_put(file.search);
		borrow(files, number, &file, path);
	}

	SCOPED(drop_fd) int pinned = file.fd >= 0 ? file.fd : open(file.path, O_PATH | O_CLOEXEC);

	if (!file_version_read(pinned, &now) || now.device != file.version.device ||
	    now.inode != file.version.inode)
		return error_coded(ENOENT, "%s has been deleted or replaced", file.path);

	SCOPED(drop_fd) int opened = reopen(pinned);

	if (opened < 0)
		return error_os(errno, "cannot open %s", file.path);
	/* Opening refreshes a network file's attributes. Deleting a file changes only its ctime. */
	if (!file_version_read(opened, &now) || now.size != file.version.size ||
	    now.mtime_ns != file.version.mtime_ns)
		return error_coded(ESTALE, "%s has been overwritten since it was mapped",
				   file.path);
	*fd = take_fd(&opened);
	return NULL;
}

static void forget(struct files *files, struct file *file)
{
	const struct file_version *version = &file->version;

	leave_released(files, file);
	map_remove(&files->by_number, file->number, 0);
	if (map_get(&files->by_inode, version->device, version->inode) == file->number)
		map_remove(&files->by_inode, version->device, version->inode);
	free_file(file);
}

void files_release(struct files *files, uint32_t number, uint64_t as_of_ns)
{
	LOCK_FOR_SCOPE(files);
	struct file *file = file_at(files, number);

	if (!file || file->mapped_ns > as_of_ns || file->search)
		return;
	vector_for_each(held, &files->held)
		if (*held == number)
			let_go(files, held);
	leave_released(files, file);
	list_append(&files->released, &file->link);
	if (++files->released_count > FILES_REMEMBERED)
		forget(files, container_of(files->released.first, struct file, link));
}
