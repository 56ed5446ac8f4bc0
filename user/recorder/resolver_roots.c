// SPDX-License-Identifier: GPL-2.0-only
/* Paths in containers, and opening without side effects. */
#include "recorder/resolver_roots.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/scoped.h"

/* A root that is held cannot be unmounted. */
#define ROOT_GRACE_NS (3 * NS_PER_S)

int root_of_process(pid_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/root", pid);
	return open(path, O_PATH | O_CLOEXEC);
}

int root_pin(int root, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };

	if (root < 0)
		return open(path, O_PATH | O_CLOEXEC);

	int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));

	/* Before Linux 5.6, and under older container runtimes, absolute links lead to our root. */
	if (fd < 0 && (errno == ENOSYS || errno == EPERM))
		return openat(root, path + 1, O_PATH | O_CLOEXEC);
	return fd;
}

/* These have files that pass for regular ones, but act when read or show the kernel's memory. */
static bool is_kernel_interface(int pinned)
{
	struct statfs system;

	return !fstatfs(pinned, &system) &&
	       (system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC ||
		system.f_type == DEBUGFS_MAGIC || system.f_type == TRACEFS_MAGIC);
}

int pinned_open(int pinned)
{
	struct stat status;
	char path[32];

	if (fstat(pinned, &status))
		return -1;
	if (!S_ISREG(status.st_mode) || is_kernel_interface(pinned)) {
		errno = EINVAL;
		return -1;
	}
	snprintf(path, sizeof(path), "/proc/self/fd/%d", pinned);
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static void list_copy(struct root_list *list, int fd)
{
	int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	if (copy >= 0)
		list->fds[list->count++] = copy;
}

/* Takes `fd`, and puts there what it displaces: closing may block, so it is done unlocked. */
static void remember(struct known_roots *known, int *fd, const struct stat *status)
{
	struct known_root *slot = NULL, *oldest = known->roots;

	for (struct known_root *root = known->roots; root < known->roots + known->count; root++) {
		if (root->device == status->st_dev && root->inode == status->st_ino)
			slot = root;
		if (root->seen_ns < oldest->seen_ns)
			oldest = root;
	}
	if (!slot && known->count < MAX_KNOWN_ROOTS) {
		slot = &known->roots[known->count++];
		slot->fd = -1;
	}
	slot = slot ?: oldest;

	int displaced = slot->fd;

	*slot = (struct known_root){ *fd, status->st_dev, status->st_ino, monotonic_ns() };
	*fd = displaced;
}

struct root_list roots_to_search(struct known_roots *known, pid_t pid)
{
	SCOPED(drop_fd) int root = root_of_process(pid);
	struct root_list list = { .count = 0 };
	struct stat theirs, ours;
	bool foreign = root >= 0 && !fstat(root, &theirs) && !stat("/", &ours) &&
		       (theirs.st_dev != ours.st_dev || theirs.st_ino != ours.st_ino);

	pthread_mutex_lock(&known->lock);
	if (foreign) {
		list_copy(&list, root);
		remember(known, &root, &theirs);
	} else if (root < 0) {
		for (size_t i = 0; i < known->count; i++)
			list_copy(&list, known->roots[i].fd);
	}
	pthread_mutex_unlock(&known->lock);
	list.fds[list.count++] = -1;
	return list;
}

void root_list_close(struct root_list *list)
{
	while (list->count)
		drop_fd(&list->fds[--list->count]);
}

bool known_roots_expire(struct known_roots *known, uint64_t now_ns)
{
	SCOPED(root_list_close) struct root_list expired = { .count = 0 };

	pthread_mutex_lock(&known->lock);
	for (size_t i = known->count; i--;) {
		if (known->roots[i].seen_ns + ROOT_GRACE_NS > now_ns)
			continue;
		expired.fds[expired.count++] = known->roots[i].fd;
		known->roots[i] = known->roots[--known->count];
	}

	bool any_left = known->count;

	pthread_mutex_unlock(&known->lock);
	return any_left;
}
