/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Finds the file behind another process's mapping. Descriptors are O_PATH: they keep a file alive
 * without asking anything of its file system.
 */
#pragma once

#include "source/files.h"

#define DELETED_SUFFIX " (deleted)"

/* What tells one file's contents from another's. */
struct file_version {
	uint64_t device, inode, size, mtime_ns, ctime_ns;
};

/* From what the kernel has cached. False unless it is a regular file. */
bool file_version_read(int fd, struct file_version *version);

/* Whether `fd` is surely the mapping's file, whichever way it was opened. */
bool file_is_mapped(int fd, const struct mapping *mapping);

/* Looks only where the kernel has cached the way, so it never waits. A descriptor, or -1. */
int file_find_cached(const struct mapping *mapping);

/* A look in every other place, by a thread of its own, since it may hang. */
struct file_search;

/* NULL if it cannot be started. The caller holds one reference. */
struct file_search *file_search_start(const struct mapping *mapping);

/* Whether it has ended within the time. UINT64_MAX waits for ever. */
bool file_search_wait(struct file_search *search, uint64_t timeout_ns);

/* Once it has ended: a descriptor that the search owns, or -1. */
int file_search_result(const struct file_search *search, struct file_version *version);

struct file_search *file_search_get(struct file_search *search);
void file_search_put(struct file_search *search);
DEFINE_DROP(file_search, struct file_search, file_search_put)
