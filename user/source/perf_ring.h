/* SPDX-License-Identifier: GPL-2.0-only */
/* One of the kernel's perf rings, as its reader sees it. */
#pragma once

#include <linux/perf_event.h>

#include "base/cursor.h"
#include "base/error.h"

#define PERF_MAX_RECORD (64 * KIB)

struct perf_ring {
	int fd;
	struct perf_event_mmap_page *control; /* NULL unless the ring is open */
	const uint8_t *data;
	size_t size;
	uint64_t tail; /* how far it has been read; the kernel learns that on release */
};

/*
 * `size` is a power of two, and at least a page. The descriptor is readable each time that another
 * `wake_bytes` have been written. The error's code is EPERM if no more memory may be locked.
 */
MUST_CHECK struct error *perf_ring_open(struct perf_ring *ring, int cpu, size_t size,
					size_t wake_bytes);
void perf_ring_close(struct perf_ring *ring);

/* How far the kernel has written. */
uint64_t perf_ring_head(const struct perf_ring *ring);

/*
 * The record at the tail, which lies before `head`. One that wraps around is put together in
 * `spare`, of PERF_MAX_RECORD bytes. The cursor has failed if the record's size is impossible.
 */
struct cursor perf_ring_peek(const struct perf_ring *ring, uint64_t head, uint8_t *spare);

/* Gives back what has been read. Returns the least room that there was since the last release. */
size_t perf_ring_release(struct perf_ring *ring);

/* perf_event_open(), on the clock that all rings share. A descriptor, or -1 and errno. */
int perf_open(struct perf_event_attr attributes, pid_t task, int cpu);

/* The same, for the tasks in and below a cgroup. */
int perf_open_in_cgroup(struct perf_event_attr attributes, int cgroup_fd, int cpu);
