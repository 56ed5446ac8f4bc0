// SPDX-License-Identifier: GPL-2.0-only
/* Evidence from host names, inodes and dates. */
#include "formats/perf_data_origin.h"

#include <errno.h>
#include <limits.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/file.h"
#include "image/debug_file.h"
#include "image/image.h"
#include "image/perf_map.h"

/* File systems date files by a coarse clock. */
#define SLACK_NS NS_PER_S

struct perf_origin perf_origin_find(const struct import *import, const struct perf_header *header,
				    uint64_t end_ns)
{
	const uint64_t now_ns = clock_ns(CLOCK_REALTIME), up_ns = clock_ns(CLOCK_BOOTTIME);
	struct perf_origin origin = { .ended_wall_ns = now_ns, .owner = geteuid() };
	struct utsname system = { 0 };
	struct stat status;

	uname(&system);
	origin.is_other_host = header->host && strcmp(header->host, system.nodename) != 0;
	origin.is_other_release = header->release && strcmp(header->release, system.release) != 0;
	if (!import->search->is_sealed && !stat(import->path, &status) && S_ISREG(status.st_mode)) {
		origin.ended_wall_ns = timespec_ns(status.st_mtim);
		origin.owner = status.st_uid;
	}
	if (header->wall_ns) {
		origin.wall_offset_ns = header->wall_ns - header->clock_ns;
		origin.ended_wall_ns = MAX(end_ns, header->clock_ns) + origin.wall_offset_ns;
	}
	origin.is_since_boot = !origin.is_other_host && !origin.is_other_release &&
			       origin.ended_wall_ns >= now_ns - up_ns;
	return origin;
}

/* A linker's output often gets the inode of the file that it replaces, in a new generation. */
static bool is_other_generation(int fd, uint64_t recorded)
{
	union {
		unsigned int value;
		long room;
	} generation = { .room = 0 };

	return recorded && !ioctl(fd, FS_IOC_GETVERSION, &generation) &&
	       generation.value != (uint32_t)recorded;
}

/* Device numbers prove nothing: overlays and subvolumes show stat() other ones than perf. */
int perf_origin_open(const struct perf_origin *origin, const char *path, struct perf_inode inode)
{
	if (origin->is_other_host || !inode.number)
		return -1;

	SCOPED(drop_fd) int fd = debug_file_open_regular(NULL, path);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) || status.st_ino != inode.number ||
	    timespec_ns(status.st_mtim) > origin->ended_wall_ns ||
	    is_other_generation(fd, inode.generation))
		return -1;
	return take_fd(&fd);
}

struct error *perf_origin_read_map(const struct perf_origin *origin, const char *sysroot,
				   uint32_t pid, uint64_t start_ns, struct buffer *text)
{
	char path[PATH_MAX];
	struct stat status;

	snprintf(path, sizeof(path), "%s/tmp/perf-%u.map", sysroot ?: "", pid);
	if (origin->is_other_host && !sysroot)
		return error_new("%s was on another machine; give a copy of it with --sysroot",
				 path);

	SCOPED(drop_fd) int fd = debug_file_open_regular(NULL, path);

	if (fd < 0 || fstat(fd, &status))
		return error_coded(ENOENT, "there is no %s; have the JIT compiler write a perf map",
				   path);
	if (!sysroot && status.st_uid && status.st_uid != geteuid() &&
	    status.st_uid != origin->owner)
		return error_new(
			"%s belongs to user %u, and was not read; if you trust it, chown it", path,
			status.st_uid);
	if (start_ns && origin->wall_offset_ns &&
	    timespec_ns(status.st_mtim) + SLACK_NS < start_ns + origin->wall_offset_ns)
		return error_new("%s is older than the process, and was not read; remove it", path);
	return file_read_fd(fd, path, PERF_MAP_MAX_SIZE, text);
}
