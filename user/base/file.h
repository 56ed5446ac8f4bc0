/* SPDX-License-Identifier: GPL-2.0-only */
/* Whole-file input and output. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Appends the rest of `fd`, which `name` names in errors. Refuses more than `limit` bytes. */
MUST_CHECK struct error *file_read_fd(int fd, const char *name, size_t limit, struct buffer *to);
MUST_CHECK struct error *file_read(const char *path, size_t limit, struct buffer *to);

/* Appends `size` bytes, or fewer at the end. It waits for them even if `fd` does not block. */
MUST_CHECK struct error *file_read_some(int fd, const char *name, size_t size, struct buffer *to);

/* The number in a file such as a sysctl's, or `otherwise`. */
long file_read_number(const char *path, long otherwise);

MUST_CHECK struct error *file_write_fd(int fd, const char *name, const void *bytes, size_t size);

/* A file with no name, in $TMPDIR where possible as it may run to gigabytes. -1 sets errno. */
int file_open_scratch(void);

/* `what` is that of which the file is a copy. */
MUST_CHECK struct error *file_write_scratch(int fd, const char *what, const void *bytes,
					    size_t size);

/* Returns 0 or an errno value: EEXIST instead of replacing anything. */
MUST_CHECK int file_rename(const char *from, const char *to);

/* Replaces the buffer's text with PATH for copy 0, then PATH.old, PATH.old.2 and so on. */
const char *file_put_old_name(struct buffer *to, const char *path, int copy);

/* To PATH.old, a name that the caller frees. What was there takes the first free number. */
MUST_CHECK struct error *file_move_aside(const char *path, char **moved_to);

/* Such as /dev/stdout, which must stay where it is even if it leads to a regular file. */
bool file_names_descriptor(const char *path);

/*
 * Opens `path` for output without destroying anything: a regular file that is there and not empty
 * is first moved aside. `moved_to`, which the caller frees, is then its name, and otherwise NULL.
 * A device or a pipe is opened as it is.
 */
MUST_CHECK struct error *file_create(const char *path, unsigned int mode, int *fd, char **moved_to);

/* Raises the limit on open files as far as this process may. */
void file_allow_many(void);
