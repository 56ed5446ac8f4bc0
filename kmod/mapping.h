/* SPDX-License-Identifier: GPL-2.0-only */
/* What the mapping hook, the scan and the stack walk share. */
#ifndef HPROF_MAPPING_H
#define HPROF_MAPPING_H

#include <linux/kprobes.h>
#include <linux/limits.h>
#include <linux/workqueue.h>

#include "files.h"
#include "session.h"
#include "spaces.h"

#define HPROF_MAX_MAP_SIZE (sizeof(struct hprof_map) + PATH_MAX)

struct hprof_map_buffer {
	struct hprof_map map;
	char path[PATH_MAX];
};

struct hprof_map_probe {
	struct kprobe kprobe;
	struct hprof_maps *maps; /* NULL unless it is attached */
};

struct hprof_maps {
	struct hprof_files files;
	struct hprof_spaces spaces; /* empty in a session without stacks */
	struct hprof_session *session;
	bool stopped;

	struct hprof_map_probe mapped, moved;
	struct hprof_map_buffer __percpu *buffers; /* the probes' */

	struct mutex scan_lock;	 /* scans hold an mmap_lock only for reading */
	struct mutex sweep_lock; /* one sweep of the files at a time */
	struct delayed_work tidying;
};

/* A mapping on its way into a record. */
struct hprof_mapping {
	struct hprof_range range;
	struct hprof_file *file; /* held, or NULL */
	bool first;		 /* the file's number is new */
};

/*
 * Fills in a MAP record of at most HPROF_MAX_MAP_SIZE bytes, but for its flags, time and task. The
 * caller holds the mmap_lock, and goes on to announce the file.
 */
struct hprof_mapping hprof_mapping_describe(struct hprof_maps *maps, struct vm_area_struct *vma,
					    struct hprof_map *map, gfp_t gfp);

static inline bool hprof_maps_have_spaces(const struct hprof_maps *maps)
{
	return maps->session->flags & HPROF_CONFIG_STACKS;
}

#endif /* HPROF_MAPPING_H */
