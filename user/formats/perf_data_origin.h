/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Whether what is on this machine now is what perf sampled. A pipe, a compressed file and one whose
 * recorder was killed have no build IDs, and perf lists only those of the images that it hit.
 */
#pragma once

#include <sys/stat.h>

#include "formats/perf_data_header.h"

struct perf_origin {
	bool is_other_host, is_other_release; /* false if the file does not say */
	bool is_since_boot;		      /* written here, since this machine started */
	uint64_t ended_wall_ns;		      /* at the latest */
	uint64_t wall_offset_ns;	      /* from the file's times to the date, or 0 */
	uid_t owner;
};

/* What a mapping says of its file; 0 if unknown. */
struct perf_inode {
	uint64_t number, generation;
};

struct perf_origin perf_origin_find(const struct import *import, const struct perf_header *header,
				    uint64_t end_ns);

/* The file at `path` if it is the one that was mapped and has not changed since; else -1. */
int perf_origin_open(const struct perf_origin *origin, const char *path, struct perf_inode inode);

/* The perf map of a process that began at `start_ns`, which may be 0. */
MUST_CHECK struct error *perf_origin_read_map(const struct perf_origin *origin, const char *sysroot,
					      uint32_t pid, uint64_t start_ns, struct buffer *text);
