// SPDX-License-Identifier: GPL-2.0-only
/* Whole-file input and output. */
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/text.h"

#define READ_STEP (64 * KIB)
#define MAX_OLD_COPIES 10000

static struct error *read_up_to(int fd, const char *name, size_t size, bool waits,
				struct buffer *to)
{
	for (size_t total = 0; total < size;) {
		size_t step = MIN(READ_STEP, size - total);
		uint8_t *room = buffer_room(to, step);

		TRY_ALLOC(room);

		ssize_t got = read(fd, room, step);

		if (!got)
			break;
		if (got < 0 && errno == EAGAIN && waits)
			poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, -1);
		else if (got < 0 && errno != EINTR)
			return error_os(errno, "cannot read %s", name);
		to->size += MAX(got, 0);
		total += MAX(got, 0);
	}
	return NULL;
}

struct error *file_read_some(int fd, const char *name, size_t size, struct buffer *to)
{
	return read_up_to(fd, name, size, true, to);
}

struct error *file_read_fd(int fd, const char *name, size_t limit, struct buffer *to)
{
	size_t before = to->size;

	TRY(read_up_to(fd, name, MAX(limit, limit + 1), false, to));
	if (to->size - before <= limit)
		return NULL;
	return error_coded(EFBIG, "%s is larger than the limit of %zu bytes", name, limit);
}

struct error *file_read(const char *path, size_t limit, struct buffer *to)
{
	SCOPED(drop_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return error_os(errno, "cannot open %s", path);
	return file_read_fd(fd, path, limit, to);
}

long file_read_number(const char *path, long otherwise)
{
	SCOPED(buffer_free) struct buffer contents = { 0 };
	SCOPED(drop_error) struct error *error = file_read(path, 4 * KIB, &contents);
	const char *text = buffer_text(&contents);
	char *end;
	long number = strtol(text, &end, 10);

	return error || end == text ? otherwise : number;
}

struct error *file_write_fd(int fd, const char *name, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t wrote = write(fd, (const uint8_t *)bytes + done, size - done);

		if (wrote < 0 && errno != EINTR)
			return error_os(errno, "cannot write %s", name);
		done += MAX(wrote, 0);
	}
	return NULL;
}

int file_open_scratch(void)
{
	int fd = open(getenv("TMPDIR") ?: "/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

	return fd >= 0 ? fd : memfd_create("hprof-scratch", MFD_CLOEXEC);
}

struct error *file_write_scratch(int fd, const char *what, const void *bytes, size_t size)
{
	SCOPED(drop_error) struct error *error = file_write_fd(fd, what, bytes, size);

	if (!error)
		return NULL;
	errno = error->code;
	return error_new(
		"cannot write a temporary copy of %s: %m; set TMPDIR to a folder with room", what);
}

int file_rename(const char *from, const char *to)
{
	struct stat status;

	if (!renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE))
		return 0;
	if (errno != EINVAL && errno != ENOSYS)
		return errno;
	/* NFS and Lustre lack the flag. */
	if (!lstat(to, &status))
		return EEXIST;
	return rename(from, to) ? errno : 0;
}

const char *file_put_old_name(struct buffer *to, const char *path, int copy)
{
	to->size = 0;
	buffer_printf(to, "%s%s", path, copy ? ".old" : "");
	if (copy > 1)
		buffer_printf(to, ".%d", copy);
	return buffer_text(to);
}

struct error *file_move_aside(const char *path, char **moved_to)
{
	SCOPED(buffer_free) struct buffer previous = { 0 };
	SCOPED(buffer_free) struct buffer older = { 0 };

	file_put_old_name(&previous, path, 1);
	for (int copy = 2;; copy++) {
		file_put_old_name(&older, path, copy);
		TRY_ALLOC(!previous.failed && !older.failed);

		int code = file_rename(path, buffer_text(&previous));

		if (!code) {
			*moved_to = (char *)take(previous.bytes);
			return NULL;
		}
		if (code != EEXIST)
			return error_os(code, "%s exists, and cannot be moved aside", path);
		if (copy > MAX_OLD_COPIES)
			return error_new(
				"%s has %d old copies; delete some, or choose another name with -o",
				path, MAX_OLD_COPIES);

		/* Another process may have made the room. */
		code = file_rename(buffer_text(&previous), buffer_text(&older));
		if (code && code != EEXIST && code != ENOENT)
			return error_os(code, "%s exists, and cannot be moved aside",
					buffer_text(&previous));
	}
}

bool file_names_descriptor(const char *path)
{
	return text_starts_with(path, "/dev/std") || text_starts_with(path, "/dev/fd/") ||
	       text_starts_with(path, "/proc/self/fd/");
}

struct error *file_create(const char *path, unsigned int mode, int *fd, char **moved_to)
{
	int flags = O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL;
	struct stat status;

	*moved_to = NULL;
	if (!stat(path, &status) && S_ISBLK(status.st_mode))
		return error_new("%s is a disk, whose contents would be lost; name a file with -o",
				 path);
	if (file_names_descriptor(path) || (!stat(path, &status) && !S_ISREG(status.st_mode)))
		flags = O_WRONLY | O_CLOEXEC | O_NOCTTY | O_APPEND;
	else if (lstat(path, &status))
		; /* nothing is in the way */
	else if (status.st_size)
		TRY(file_move_aside(path, moved_to));
	else
		unlink(path); /* a new file gets our owner and mode */

	*fd = open(path, flags, mode);
	if (*fd >= 0)
		return NULL;
	return error_coded(errno, "cannot create %s: %m; choose another output with -o", path);
}

void file_allow_many(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}
