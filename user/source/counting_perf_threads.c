// SPDX-License-Identifier: GPL-2.0-only
/*
 * The threads of a command. An inherited counter reads as the sum over all of them, but the kernel
 * writes a record with each one's own count when it ends. Some kernels have a fault that drops it.
 */
#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "source/counting_perf.h"

#define RING_BYTES (32 * KIB)
#define NAMES SIZE_MAX

static size_t ring_bytes(void)
{
	return MAX(RING_BYTES, (size_t)getpagesize());
}

static struct error *cannot_watch(int code)
{
	errno = code;
	return error_coded(code, "cannot follow the command's threads: %m; %s",
			   code == EPERM ? "raise ulimit -l, or count fewer events"
					 : "leave out --per-thread");
}

/* Consumes the ring. An edge wakes us, since a ring whose task has ended stays hung up. */
static struct error *connect_ring(struct counting *counting, struct thread_ring ring, int fd)
{
	if (!vector_push(&counting->perf->rings, ring)) {
		perf_ring_close(&ring.ring);
		return error_no_memory();
	}
	if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring.ring.fd))
		return cannot_watch(errno);
	return counting_watch(counting, ring.ring.fd, EPOLLIN | EPOLLET);
}

struct error *perf_threads_watch_names(struct counting *counting)
{
	const struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.inherit = true,
		.exclude_kernel = true,
		.comm = true,
		.task = true,
		.sample_id_all = true,
	};

	vector_for_each(cpu, &counting->cpus) {
		SCOPED(drop_fd) int fd = perf_open(attributes, counting->request.pid, *cpu);
		struct thread_ring ring = { .event = NAMES };

		if (fd < 0)
			return cannot_watch(errno);
		TRY(perf_ring_open(&ring.ring, *cpu, ring_bytes(), ring_bytes() / 4));
		TRY(connect_ring(counting, ring, fd));
		TRY_ALLOC(vector_push(&counting->perf->name_fds, fd));
		take_fd(&fd);
	}
	return NULL;
}

/*
 * A thread that ends writes to every CPU's ring, and the kernel keeps the writers apart only within
 * one counter, so each has a ring of its own. That belongs to a twin that never runs and is not
 * inherited, which keeps the kernel from swapping the first thread's counters with another's.
 */
struct error *perf_threads_watch_ends(struct counting *counting, const struct open_counter *counter,
				      struct perf_event_attr attributes)
{
	size_t page = getpagesize();

	attributes.inherit = attributes.inherit_stat = attributes.enable_on_exec = false;
	attributes.watermark = true;
	attributes.wakeup_watermark = ring_bytes() / 4;

	SCOPED(drop_fd) int fd = perf_open(attributes, counter->tid, counter->cpu);

	if (fd < 0)
		return cannot_watch(errno);

	uint8_t *pages = mmap(NULL, page + ring_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (pages == MAP_FAILED)
		return cannot_watch(errno);

	struct perf_ring ring = { .fd = take_fd(&fd),
				  .control = (void *)pages,
				  .data = pages + page,
				  .size = ring_bytes() };

	return connect_ring(counting, (struct thread_ring){ ring, counter->event, 0 }, counter->fd);
}

static struct error *take_end(struct counting *counting, struct thread_ring *ring,
			      struct cursor *body)
{
	uint32_t pid = cursor_u32(body), tid = cursor_u32(body);
	struct count_reading *reading = counting_of_thread(counting, pid, tid, ring->event);

	TRY_ALLOC(reading);
	count_reading_add(reading, &(struct count_reading){ .count = cursor_u64(body) });
	ring->threads_ended++;
	return NULL;
}

static struct error *take_fork(struct counting *counting, struct cursor *body)
{
	struct count_naming naming = { 0 };

	cursor_u64(body); /* the two processes */
	naming.tid = cursor_u32(body);
	naming.parent_tid = cursor_u32(body);
	naming.time_ns = cursor_u64(body);
	counting->perf->threads_begun++;
	TRY_ALLOC(vector_push(&counting->namings, naming));
	return NULL;
}

static struct error *take_name(struct counting *counting, struct cursor *body)
{
	struct count_naming naming = { 0 };

	cursor_u32(body); /* the process */
	naming.tid = cursor_u32(body);

	struct cursor padded = cursor_part(body, cursor_left(body) - sizeof(naming.time_ns));

	snprintf(naming.name, sizeof(naming.name), "%s", cursor_string(&padded));
	naming.time_ns = cursor_u64(body);
	TRY_ALLOC(vector_push(&counting->namings, naming));
	return NULL;
}

static struct error *drain_ring(struct counting *counting, struct thread_ring *ring)
{
	struct perf_counting *perf = counting->perf;
	uint64_t head = perf_ring_head(&ring->ring);

	while (ring->ring.tail < head) {
		struct cursor record = perf_ring_peek(&ring->ring, head, perf->spare);

		if (record.failed)
			return error_new(
				"the kernel gave a malformed record; leave out --per-thread");
		ring->ring.tail += cursor_left(&record);

		uint32_t type = cursor_u32(&record);

		cursor_u32(&record); /* flags and size */
		if (type == PERF_RECORD_READ && ring->event != NAMES)
			TRY(take_end(counting, ring, &record));
		else if (type == PERF_RECORD_FORK)
			TRY(take_fork(counting, &record));
		else if (type == PERF_RECORD_EXIT)
			perf->threads_exited++;
		else if (type == PERF_RECORD_COMM)
			TRY(take_name(counting, &record));
	}
	/* The kernel reports a loss only with the next record, and there may be none. */
	perf->records_lost |= perf_ring_release(&ring->ring) < KIB;
	return NULL;
}

struct error *perf_counting_drain(struct counting *counting)
{
	vector_for_each(ring, &counting->perf->rings)
		TRY(drain_ring(counting, ring));
	return NULL;
}

struct error *perf_threads_credit_first(struct counting *counting, size_t event, uint64_t count)
{
	const struct perf_counting *perf = counting->perf;
	pid_t pid = counting->request.pid;

	vector_for_each(ring, &perf->rings) {
		if (ring->event != event)
			continue;
		/* The first thread's own exit has no count. */
		if (!ring->threads_ended && perf->threads_exited > 1)
			counting_note(
				counting,
				"this kernel does not tell a thread's count when it ends; "
				"attach with -p once the threads are running, or use the module");
		if (perf->records_lost || ring->threads_ended != perf->threads_begun)
			return NULL;
	}
	vector_for_each(place, &counting->places)
		count -= MIN(place->readings[event].count, count);

	struct count_reading *first = counting_of_thread(counting, pid, pid, event);

	TRY_ALLOC(first);
	count_reading_add(first, &(struct count_reading){ .count = count });
	return NULL;
}
