// SPDX-License-Identifier: GPL-2.0-only
/* Maps and reads the kernel's perf rings. */
#include "source/perf_ring.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

static int open_event(struct perf_event_attr *attributes, int target, int cpu, unsigned long flags)
{
	attributes->size = sizeof(*attributes);
	attributes->use_clockid = true;
	attributes->clockid = CLOCK_MONOTONIC;
	return (int)syscall(SYS_perf_event_open, attributes, target, cpu, -1,
			    flags | PERF_FLAG_FD_CLOEXEC);
}

int perf_open(struct perf_event_attr attributes, pid_t task, int cpu)
{
	return open_event(&attributes, task, cpu, 0);
}

int perf_open_in_cgroup(struct perf_event_attr attributes, int cgroup_fd, int cpu)
{
	return open_event(&attributes, cgroup_fd, cpu, PERF_FLAG_PID_CGROUP);
}

/* The ring belongs to an idle event of our own: a profiled thread's would hang up at its exit. */
struct error *perf_ring_open(struct perf_ring *ring, int cpu, size_t size, size_t wake_bytes)
{
	const struct perf_event_attr owner = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.disabled = true,
		.exclude_kernel = true,
		.watermark = true,
		.wakeup_watermark = wake_bytes,
	};
	SCOPED(drop_fd) int fd = perf_open(owner, 0, cpu);
	size_t page = getpagesize();

	if (fd < 0)
		return error_os(errno, "cannot open a perf event on CPU %d", cpu);

	uint8_t *pages = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (pages == MAP_FAILED)
		return error_os(errno, "cannot map a perf ring of %zu KiB", size / KIB);
	*ring = (struct perf_ring){ take_fd(&fd), (void *)pages, pages + page, size, 0 };
	return NULL;
}

void perf_ring_close(struct perf_ring *ring)
{
	if (!ring->control)
		return;
	munmap(take(ring->control), getpagesize() + ring->size);
	drop_fd(&ring->fd);
}

uint64_t perf_ring_head(const struct perf_ring *ring)
{
	/* PUBLISH: pairs with the kernel's write barrier before it stores data_head. */
	return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

struct cursor perf_ring_peek(const struct perf_ring *ring, uint64_t head, uint8_t *spare)
{
	size_t at = ring->tail & (ring->size - 1), before_end = ring->size - at;
	struct perf_event_header header;

	memcpy(&header, ring->data + at, sizeof(header));
	if (header.size < sizeof(header) || header.size % 8 ||
	    header.size > MIN(head - ring->tail, ring->size))
		return (struct cursor){ .failed = true };
	if (header.size <= before_end)
		return cursor_over(ring->data + at, header.size);
	memcpy(spare, ring->data + at, before_end);
	memcpy(spare + before_end, ring->data, header.size - before_end);
	return cursor_over(spare, header.size);
}

size_t perf_ring_release(struct perf_ring *ring)
{
	uint64_t released = ring->control->data_tail;

	/* RECYCLE: pairs with the kernel's load of data_tail, on which its writes depend. */
	__atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_SEQ_CST);
	atomic_thread_fence(memory_order_seq_cst);
	return ring->size - MIN(perf_ring_head(ring) - released, ring->size);
}
