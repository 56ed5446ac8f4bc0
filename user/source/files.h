/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The table of mapped files, for sources without the module. It numbers files by device, inode,
 * size and time, and keeps hold of them, so that they outlive their paths. All but files_destroy()
 * may be called from any thread, and only files_open() waits for a file system.
 */
#pragma once

#include <sys/types.h>

#include <hprof/records.h>

#include "base/buffer.h"
#include "base/error.h"

/* An executable mapping, as the kernel describes it. */
struct mapping {
	pid_t pid, tid;
	uint64_t start, end, offset;
	dev_t device;
	uint64_t inode;	     /* 0 for anonymous memory and the vDSO */
	uint32_t generation; /* of the inode; 0 if unknown */
	const char *path;    /* or "[vdso]" and the like; it may end in " (deleted)" */
	uint64_t time_ns;    /* when it was mapped; in a scan, the present */
	bool scanned;
};

struct files;

/* It holds at most `descriptors` files, those last mapped; 0 is a quarter of the process's limit.
 */
MUST_CHECK struct error *files_create(unsigned int descriptors, struct files **files);
void files_destroy(struct files *files);
DEFINE_DROP(files, struct files, files_destroy)

/*
 * Appends the mapping's MAP record, with its file's number. `fd` is a descriptor of that file,
 * which the table takes, or -1 to have it found by device, inode and path. A file that cannot be
 * found, or has been written since `time_ns`, is HPROF_FILE_UNTRACKED.
 */
MUST_CHECK struct error *files_put_map(struct files *files, const struct mapping *mapping, int fd,
				       struct buffer *records);

/* For source_ops.open_file(). It refuses a file whose contents have changed. */
MUST_CHECK struct error *files_open(struct files *files, uint32_t number, int *fd);

/* For source_ops.release_file(). Beyond so many released files, the oldest lose their numbers. */
#define FILES_REMEMBERED 1024
void files_release(struct files *files, uint32_t number, uint64_t as_of_ns);
