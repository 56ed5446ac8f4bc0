// SPDX-License-Identifier: GPL-2.0-only
/* The event loop, over io_uring or poll(). */
#include "base/loop.h"

#include <errno.h>
#include <liburing.h>
#include <poll.h>

#include "base/clock.h"
#include "base/vector.h"

#define MAX_RING_ENTRIES 4096u

enum operation {
	READ,
	WRITE,
	AWAIT
};

struct completion {
	struct loop_request *request; /* NULL once cancelled */
	long result;
};

struct loop {
	bool uses_io_uring;
	struct io_uring ring;
	size_t in_flight;

	/* Has room for every request in flight, so that no completion can be dropped. */
	VECTOR(struct completion) completed;
	size_t dispatched;

	/* Without io_uring: what is in flight, in two arrays of the same order. */
	VECTOR(struct loop_request *) waiting;
	VECTOR(struct pollfd) descriptors;
};

static bool open_ring(struct loop *loop, unsigned int requests)
{
	struct io_uring_params parameters = { 0 };

	if (getenv("HPROF_NO_IO_URING") ||
	    io_uring_queue_init_params(MIN(requests, MAX_RING_ENTRIES), &loop->ring, &parameters))
		return false;
	/* Linux 5.11 has all that is used here. */
	if (parameters.features & IORING_FEAT_EXT_ARG)
		return true;
	io_uring_queue_exit(&loop->ring);
	return false;
}

struct error *loop_open(unsigned int requests, struct loop **loop)
{
	TRY_ALLOC(*loop = calloc(1, sizeof(**loop)));
	(*loop)->uses_io_uring = open_ring(*loop, requests);
	return NULL;
}

bool loop_uses_io_uring(const struct loop *loop)
{
	return loop->uses_io_uring;
}

static struct io_uring_sqe *next_entry(struct loop *loop)
{
	if (!io_uring_sq_space_left(&loop->ring))
		io_uring_submit(&loop->ring);
	return io_uring_get_sqe(&loop->ring);
}

static struct error *queue_on_ring(struct loop *loop, struct loop_request *request)
{
	struct io_uring_sqe *entry = next_entry(loop);
	unsigned int size = MIN(request->size, GIB);

	if (!entry)
		return error_new("io_uring takes no more requests; set HPROF_NO_IO_URING=1");
	if (request->operation == READ)
		io_uring_prep_read(entry, request->fd, request->bytes, size, LOOP_NO_OFFSET);
	else if (request->operation == WRITE)
		io_uring_prep_write(entry, request->fd, request->bytes, size, request->offset);
	else
		io_uring_prep_poll_add(entry, request->fd, POLLIN);
	io_uring_sqe_set_data(entry, request);
	return NULL;
}

static struct error *queue_for_poll(struct loop *loop, struct loop_request *request)
{
	short events = request->operation == WRITE ? POLLOUT : POLLIN;

	TRY_ALLOC(vector_reserve(&loop->descriptors, loop->waiting.count + 1));
	TRY_ALLOC(vector_push(&loop->waiting, request));
	loop->descriptors.items[loop->waiting.count - 1] =
		(struct pollfd){ request->fd, events, 0 };
	return NULL;
}

static struct error *submit(struct loop *loop, struct loop_request *request,
			    enum operation operation, int fd, void *bytes, size_t size)
{
	request->operation = operation;
	request->fd = fd;
	request->bytes = bytes;
	request->size = size;
	TRY_ALLOC(vector_reserve(&loop->completed, loop->completed.count + loop->in_flight + 1));
	TRY(loop->uses_io_uring ? queue_on_ring(loop, request) : queue_for_poll(loop, request));
	request->in_flight = true;
	loop->in_flight++;
	return NULL;
}

struct error *loop_read(struct loop *loop, struct loop_request *request, int fd, void *bytes,
			size_t size)
{
	return submit(loop, request, READ, fd, bytes, size);
}

struct error *loop_write(struct loop *loop, struct loop_request *request, int fd, const void *bytes,
			 size_t size, int64_t offset)
{
	request->offset = offset;
	return submit(loop, request, WRITE, fd, (void *)bytes, size);
}

struct error *loop_await(struct loop *loop, struct loop_request *request, int fd)
{
	return submit(loop, request, AWAIT, fd, NULL, 0);
}

static void complete(struct loop *loop, struct loop_request *request, long result)
{
	loop->in_flight--;
	loop->completed.items[loop->completed.count++] = (struct completion){ request, result };
}

/* Returns 0 or an errno. */
static int wait_on_ring(struct loop *loop, struct timespec wait)
{
	struct __kernel_timespec timeout = { wait.tv_sec, wait.tv_nsec };
	struct io_uring_cqe *entry;
	int result = io_uring_submit_and_wait_timeout(&loop->ring, &entry, 1, &timeout, NULL);
	unsigned int head, seen = 0;

	io_uring_for_each_cqe(&loop->ring, head, entry) {
		struct loop_request *request = io_uring_cqe_get_data(entry);

		if (request)
			complete(loop, request, entry->res);
		seen++;
	}
	io_uring_cq_advance(&loop->ring, seen);
	return result >= 0 || result == -ETIME || result == -EBUSY ? 0 : -result;
}

static void stop_polling(struct loop *loop, size_t index)
{
	size_t last = --loop->waiting.count;

	loop->waiting.items[index] = loop->waiting.items[last];
	loop->descriptors.items[index] = loop->descriptors.items[last];
}

/* Returns 0 or an errno. */
static int wait_with_poll(struct loop *loop, struct timespec wait)
{
	if (ppoll(loop->descriptors.items, loop->waiting.count, &wait, NULL) < 0)
		return errno;

	for (size_t i = loop->waiting.count; i--;) {
		struct loop_request *request = loop->waiting.items[i];
		long result = loop->descriptors.items[i].revents;

		if (!result)
			continue;
		if (request->operation == READ)
			result = read(request->fd, request->bytes, request->size);
		else if (request->operation == WRITE && request->offset == LOOP_NO_OFFSET)
			result = write(request->fd, request->bytes, request->size);
		else if (request->operation == WRITE)
			result =
				pwrite(request->fd, request->bytes, request->size, request->offset);
		if (result < 0 && (errno == EAGAIN || errno == EINTR))
			continue;
		complete(loop, request, result < 0 ? -errno : result);
		stop_polling(loop, i);
	}
	return 0;
}

struct error *loop_run(struct loop *loop, uint64_t deadline_ns)
{
	if (loop->dispatched == loop->completed.count) {
		uint64_t now = monotonic_ns();
		uint64_t left = deadline_ns > now ? deadline_ns - now : 0;
		struct timespec wait = { (time_t)(left / NS_PER_S), (long)(left % NS_PER_S) };

		loop->dispatched = loop->completed.count = 0;

		int code =
			loop->uses_io_uring ? wait_on_ring(loop, wait) : wait_with_poll(loop, wait);

		if (code && code != EINTR && code != EAGAIN)
			return error_os(code, "cannot wait for input");
	}
	while (loop->dispatched < loop->completed.count) {
		struct completion next = loop->completed.items[loop->dispatched++];

		if (!next.request)
			continue;
		next.request->in_flight = false;
		TRY(next.request->done(next.request, next.result));
	}
	return NULL;
}

static bool forget_completion(struct loop *loop, const struct loop_request *request)
{
	for (size_t i = loop->dispatched; i < loop->completed.count; i++) {
		if (loop->completed.items[i].request == request) {
			loop->completed.items[i].request = NULL;
			return true;
		}
	}
	return false;
}

void loop_cancel(struct loop *loop, struct loop_request *request)
{
	if (!request->in_flight)
		return;
	request->in_flight = false;

	for (size_t i = 0; i < loop->waiting.count; i++) {
		if (loop->waiting.items[i] == request) {
			stop_polling(loop, i);
			loop->in_flight--;
			return;
		}
	}
	/* The kernel may use the request's bytes until its completion arrives. */
	while (!forget_completion(loop, request)) {
		struct io_uring_sqe *entry = next_entry(loop);

		if (entry) {
			io_uring_prep_cancel(entry, request, 0);
			io_uring_sqe_set_data(entry, NULL);
		}
		wait_on_ring(loop, (struct timespec){ .tv_sec = 1 });
	}
}

void loop_close(struct loop *loop)
{
	if (loop->uses_io_uring)
		io_uring_queue_exit(&loop->ring);
	vector_free(&loop->completed);
	vector_free(&loop->waiting);
	vector_free(&loop->descriptors);
	free(loop);
}
