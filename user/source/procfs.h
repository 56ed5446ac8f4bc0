/* SPDX-License-Identifier: GPL-2.0-only */
/* What /proc says of processes that are there already. */
#pragma once

#include "base/vector.h"
#include "source/files.h"
#include "source/source.h"

typedef VECTOR(pid_t) pid_vector;

/*
 * Gives the sink's deliver_scan() an EXEC record, a NAME for each thread and the MAP records of a
 * process, or with pid 0 of every process. One that is gone gives nothing, and one whose mappings
 * may not be read gives only names.
 */
MUST_CHECK struct error *procfs_scan(pid_t pid, struct files *files, struct source_sink *sink);

/* Appends a process's threads; none if it is gone. */
MUST_CHECK struct error *procfs_threads(pid_t pid, pid_vector *threads);

/* Appends the descendants of the processes that are in `family`, parents first. */
MUST_CHECK struct error *procfs_descendants(pid_vector *family);

/* What our time namespace adds to CLOCK_MONOTONIC. */
int64_t procfs_clock_offset_ns(void);

/* A number in /proc/PID/status, such as "Tgid" or "Uid", or -1. */
long procfs_status(pid_t pid, const char *field);

/*
 * Whether a line of /proc/PID/maps, without its newline, is an executable mapping. If so, sets
 * the range, offset, device, inode and path, which points into the line and may change it.
 */
bool procfs_parse_mapping(char *line, struct mapping *mapping);
