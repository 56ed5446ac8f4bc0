// SPDX-License-Identifier: GPL-2.0-only
/* Finds the file behind another process's mapping, and checks that it is the one. */
#include "source/files_search.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/directory.h"
#include "base/text.h"

#define PIN (O_PATH | O_CLOEXEC)
#define FILEID_INO32_GEN 1

struct file_search {
	atomic_uint references;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	bool ended;
	int fd;
	struct file_version version;
	struct mapping mapping;
	char path[];
};

static uint64_t stamp_ns(struct statx_timestamp stamp)
{
	return (uint64_t)stamp.tv_sec * NS_PER_S + stamp.tv_nsec;
}

bool file_version_read(int fd, struct file_version *version)
{
	struct statx status;

	if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS, &status))
		return false;
	*version = (struct file_version){
		.device = makedev(status.stx_dev_major, status.stx_dev_minor),
		.inode = status.stx_ino,
		.size = status.stx_size,
		.mtime_ns = stamp_ns(status.stx_mtime),
		.ctime_ns = stamp_ns(status.stx_ctime),
	};
	return S_ISREG(status.stx_mode);
}

/* ext4 and XFS give a deleted file's inode number to the next file, with another generation. */
static bool generation_differs(int fd, const struct mapping *mapping)
{
	union {
		struct file_handle handle;
		uint32_t words[sizeof(struct file_handle) / 4 + 2];
	} id = { .handle.handle_bytes = 8 };
	const uint32_t *inode = &id.words[sizeof(struct file_handle) / 4], *generation = inode + 1;
	int mount;

	return mapping->generation &&
	       !name_to_handle_at(fd, "", &id.handle, &mount, AT_EMPTY_PATH) &&
	       id.handle.handle_type == FILEID_INO32_GEN && *inode == mapping->inode &&
	       *generation != mapping->generation;
}

bool file_is_mapped(int fd, const struct mapping *mapping)
{
	struct file_version version;

	return file_version_read(fd, &version) && version.device == mapping->device &&
	       version.inode == mapping->inode && !generation_differs(fd, mapping);
}

/*
 * On overlayfs and btrfs, stat() gives the anonymous device of a layer or a subvolume, a mapping
 * gives another, and overlayfs may put the layer in the inode number's top bits. So the inode must
 * do, for a file that was reached as the process itself would reach it.
 */
static bool is_mapped_in_process(int fd, const struct mapping *mapping)
{
	const uint64_t without_layer = UINT64_MAX >> 16;
	struct file_version version;

	if (!file_version_read(fd, &version))
		return false;
	if (version.device == mapping->device || major(version.device))
		return file_is_mapped(fd, mapping);
	return !((version.inode ^ mapping->inode) & without_layer);
}

typedef bool file_test(int fd, const struct mapping *mapping);

static int keep_if(file_test *test, int fd, const struct mapping *mapping)
{
	if (fd >= 0 && !test(fd, mapping))
		drop_fd(&fd);
	return fd;
}

static int pin_cached(int root, const char *path)
{
	struct open_how how = {
		.flags = PIN,
		.resolve = RESOLVE_CACHED | (root == AT_FDCWD ? 0 : RESOLVE_IN_ROOT),
	};

	return (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
}

static int pin_in_proc(pid_t task, const char *name)
{
	char path[96];

	snprintf(path, sizeof(path), "/proc/%d/%s", task, name);
	return open(path, PIN);
}

/* A thread's folder in /proc still works when the first thread has ended. */
static int pin_of_process(const struct mapping *mapping, const char *name)
{
	int fd = pin_in_proc(mapping->pid, name);

	return fd < 0 && mapping->tid != mapping->pid ? pin_in_proc(mapping->tid, name) : fd;
}

/* Our own root stands in for that of a process that is gone. */
static int pin_root(const struct mapping *mapping)
{
	int root = pin_of_process(mapping, "root");

	return root >= 0 ? root : open("/", PIN);
}

int file_find_cached(const struct mapping *mapping)
{
	int fd = keep_if(file_is_mapped, pin_cached(AT_FDCWD, mapping->path), mapping);

	if (fd >= 0)
		return fd;

	SCOPED(drop_fd) int root = pin_root(mapping);

	return keep_if(is_mapped_in_process, pin_cached(root, mapping->path), mapping);
}

static int find_executable(const struct mapping *mapping)
{
	return keep_if(is_mapped_in_process, pin_of_process(mapping, "exe"), mapping);
}

/* This takes CAP_CHECKPOINT_RESTORE or CAP_SYS_ADMIN. */
static int find_by_range(const struct mapping *mapping)
{
	char name[64];

	snprintf(name, sizeof(name), "map_files/%" PRIx64 "-%" PRIx64, mapping->start,
		 mapping->end);
	return keep_if(is_mapped_in_process, pin_of_process(mapping, name), mapping);
}

static int find_by_path(const struct mapping *mapping)
{
	SCOPED(drop_fd) int root = pin_root(mapping);
	int fd = keep_if(is_mapped_in_process, openat(root, mapping->path + 1, PIN), mapping);

	return fd >= 0 ? fd : keep_if(file_is_mapped, open(mapping->path, PIN), mapping);
}

/* For a memfd, or a library that was deleted before it was loaded. */
static int find_among_descriptors(const struct mapping *mapping)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/fd", mapping->pid);

	SCOPED(drop_directory) DIR *folder = opendir(path);
	int fd = -1;

	for (struct dirent *entry; fd < 0 && folder && (entry = readdir(folder));)
		fd = keep_if(file_is_mapped, openat(dirfd(folder), entry->d_name, PIN), mapping);
	return fd;
}

static void *search_everywhere(void *argument)
{
	SCOPED(drop_file_search) struct file_search *search = argument;
	const struct mapping *mapping = &search->mapping;
	int fd = find_executable(mapping);

	if (fd < 0)
		fd = find_by_range(mapping);
	if (fd < 0)
		fd = find_by_path(mapping);
	if (fd < 0 && text_ends_with(mapping->path, DELETED_SUFFIX))
		fd = find_among_descriptors(mapping);
	if (fd >= 0 && !file_version_read(fd, &search->version))
		drop_fd(&fd);

	pthread_mutex_lock(&search->lock);
	search->fd = fd;
	search->ended = true;
	pthread_cond_broadcast(&search->changed);
	pthread_mutex_unlock(&search->lock);
	return NULL;
}

/* The thread takes none of the program's signals. */
static bool start_thread(struct file_search *search)
{
	sigset_t all, before;
	pthread_t thread;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	int code = pthread_create(&thread, NULL, search_everywhere, search);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (!code)
		pthread_detach(thread);
	return !code;
}

struct file_search *file_search_start(const struct mapping *mapping)
{
	size_t path_size = strlen(mapping->path) + 1;
	SCOPED(drop_memory) struct file_search *search = calloc(1, sizeof(*search) + path_size);

	if (!search)
		return NULL;
	search->references = 2;
	search->mapping = *mapping;
	search->mapping.path = memcpy(search->path, mapping->path, path_size);
	pthread_mutex_init(&search->lock, NULL);
	pthread_cond_init(&search->changed, NULL);
	return start_thread(search) ? take(search) : NULL;
}

bool file_search_wait(struct file_search *search, uint64_t timeout_ns)
{
	uint64_t deadline_ns = timeout_ns == UINT64_MAX ? INT64_MAX : monotonic_ns() + timeout_ns;
	struct timespec deadline = { (time_t)(deadline_ns / NS_PER_S),
				     (long)(deadline_ns % NS_PER_S) };

	pthread_mutex_lock(&search->lock);
	while (!search->ended && timeout_ns &&
	       !pthread_cond_clockwait(&search->changed, &search->lock, CLOCK_MONOTONIC, &deadline))
		;

	bool ended = search->ended;

	pthread_mutex_unlock(&search->lock);
	return ended;
}

int file_search_result(const struct file_search *search, struct file_version *version)
{
	*version = search->version;
	return search->fd;
}

struct file_search *file_search_get(struct file_search *search)
{
	search->references++;
	return search;
}

void file_search_put(struct file_search *search)
{
	if (--search->references)
		return;
	drop_fd(&search->fd);
	pthread_cond_destroy(&search->changed);
	pthread_mutex_destroy(&search->lock);
	free(search);
}
