// SPDX-License-Identifier: GPL-2.0-only
/* A k-way merge over a binary heap. */
#include "recorder/order.h"

#include <string.h>

/* An empty queue that a burst has grown past this gives its memory back. */
#define MAX_IDLE_CAPACITY (4 * MIB)

struct error *order_init(struct order *order, unsigned int stream_count)
{
	*order = (struct order){
		.streams = calloc(stream_count, sizeof(*order->streams)),
		.heap = calloc(stream_count, sizeof(*order->heap)),
	};
	TRY_ALLOC(order->streams && order->heap);
	order->stream_count = stream_count;
	return NULL;
}

void order_free(struct order *order)
{
	for (unsigned int i = 0; i < order->stream_count; i++)
		buffer_free(&order->streams[i].queue);
	free(order->streams);
	free(order->heap);
}

static uint64_t first_time(const struct order *order, unsigned int place)
{
	const struct order_stream *stream = &order->streams[order->heap[place]];

	return ((const struct hprof_record *)(stream->queue.bytes + stream->taken))->time_ns;
}

static void exchange(struct order *order, unsigned int a, unsigned int b)
{
	unsigned int stream = order->heap[a];

	order->heap[a] = order->heap[b];
	order->heap[b] = stream;
}

/* The child with the older record, or 0 if there is no child. */
static unsigned int older_child(const struct order *order, unsigned int place)
{
	unsigned int left = 2 * place + 1;

	if (left + 1 >= order->heap_count)
		return left < order->heap_count ? left : 0;
	return left + (first_time(order, left + 1) < first_time(order, left));
}

static void sift_up(struct order *order, unsigned int place)
{
	for (; place && first_time(order, place) < first_time(order, (place - 1) / 2);
	     place = (place - 1) / 2)
		exchange(order, place, (place - 1) / 2);
}

static void sift_down(struct order *order)
{
	unsigned int place = 0, child;

	while ((child = older_child(order, place)) &&
	       first_time(order, child) < first_time(order, place)) {
		exchange(order, place, child);
		place = child;
	}
}

struct error *order_add(struct order *order, unsigned int number, const void *records, size_t size,
			uint64_t complete_ns)
{
	struct order_stream *stream = &order->streams[number];
	struct buffer *queue = &stream->queue;
	size_t left = queue->size - stream->taken;

	stream->complete_ns = MAX(stream->complete_ns, complete_ns);
	if (!size)
		return NULL;

	/* Moving no more than was released keeps the cost linear. */
	if (stream->taken && stream->taken >= left) {
		memmove(queue->bytes, queue->bytes + stream->taken, left);
		queue->size = left;
		stream->taken = 0;
	}
	buffer_put(queue, records, size);
	TRY_ALLOC(!queue->failed);
	order->queued_bytes += size;
	if (!left) {
		order->heap[order->heap_count++] = number;
		sift_up(order, order->heap_count - 1);
	}
	return NULL;
}

uint64_t order_complete_ns(const struct order *order)
{
	uint64_t complete_ns = UINT64_MAX;

	for (unsigned int i = 0; i < order->stream_count; i++)
		complete_ns = MIN(complete_ns, order->streams[i].complete_ns);
	return complete_ns;
}

bool order_next_run(const struct order *order, uint64_t limit_ns, struct order_run *run)
{
	if (!order->heap_count || first_time(order, 0) > limit_ns)
		return false;

	const struct order_stream *stream = &order->streams[order->heap[0]];
	unsigned int rival = older_child(order, 0);

	*run = (struct order_run){
		.stream = order->heap[0],
		.at = stream->queue.bytes + stream->taken,
		.end = stream->queue.bytes + stream->queue.size,
		.until_ns = rival ? MIN(limit_ns, first_time(order, rival)) : limit_ns,
	};
	return true;
}

void order_end_run(struct order *order, const struct order_run *run)
{
	struct order_stream *stream = &order->streams[run->stream];
	size_t taken = run->at - stream->queue.bytes;

	order->queued_bytes -= taken - stream->taken;
	stream->taken = taken;
	if (run->at == run->end) {
		order->heap[0] = order->heap[--order->heap_count];
		stream->taken = stream->queue.size = 0;
		if (stream->queue.capacity > MAX_IDLE_CAPACITY)
			buffer_free(&stream->queue);
	}
	sift_down(order);
}
