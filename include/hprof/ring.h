/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * One CPU's ring of records, compiled into the module and into its unit tests.
 *
 * The writer is whatever runs on that CPU, with interrupts off, between hprof_ring_enter() and
 * hprof_ring_leave(). An NMI may still arrive there. It finds the ring entered and must not write:
 * it calls hprof_ring_defer(), and hprof_ring_leave() tells the writer to do the NMI's work. So
 * writers never nest, and records are in the order of their times. One reader runs on any CPU.
 *
 * PUBLISH	the writer releases `head` after the record; the reader acquires it
 * RECYCLE	the reader releases `tail` after its copy; the writer acquires it
 * PROMISE	the reader stores `promised_ns`, then loads `entered`; the writer stores `entered`,
 *		then loads `promised_ns`. With a full barrier on each side one sees the other, so an
 *		idle CPU's ring gets a watermark without an interrupt to that CPU.
 *
 * The memory is mapped twice in a row, so that a record which wraps is still contiguous.
 */
#ifndef HPROF_RING_H
#define HPROF_RING_H

#include <hprof/records.h>

#ifdef __KERNEL__
#include <linux/compiler.h>
#include <asm/barrier.h>

#define ring_load(x) READ_ONCE(x)
#define ring_store(x, value) WRITE_ONCE(x, value)
#define ring_acquire(x) smp_load_acquire(&(x))
#define ring_release(x, value) smp_store_release(&(x), value)
#define ring_store_fenced(x, value) smp_store_mb(x, value)
#define ring_compiler_fence() barrier()
#else
#include <stdbool.h>

#define ring_load(x) __atomic_load_n(&(x), __ATOMIC_RELAXED)
#define ring_store(x, value) __atomic_store_n(&(x), value, __ATOMIC_RELAXED)
#define ring_acquire(x) __atomic_load_n(&(x), __ATOMIC_ACQUIRE)
#define ring_release(x, value) __atomic_store_n(&(x), value, __ATOMIC_RELEASE)
#define ring_store_fenced(x, value) (ring_store(x, value), __atomic_thread_fence(__ATOMIC_SEQ_CST))
#define ring_compiler_fence() __atomic_signal_fence(__ATOMIC_SEQ_CST)
#endif

/* How far a kind of record may fill the ring. What is dearest to lose is dropped last. */
enum hprof_ring_class {
	HPROF_RING_SAMPLE, /* three quarters */
	HPROF_RING_SWITCH, /* seven eighths: these end the waits that stored samples began */
	HPROF_RING_TASK,   /* all but the room for one GAP record */
};

struct hprof_ring {
	__u8 *data;
	__u32 size; /* a power of two */
	bool entered;
	bool deferred;
	__u64 head;	/* bytes ever written */
	__u64 time_ns;	/* of the record being written, or else of the last one */
	__u64 gap_head; /* `head` after the last GAP record */

	/* The reader's. It writes them a few times a second, so they share the writer's line. */
	__u64 tail;
	__u64 promised_ns;
	__u64 watermark_ns;
};

static inline void hprof_ring_init(struct hprof_ring *ring, void *data, __u32 size)
{
	*ring = (struct hprof_ring){ .data = data, .size = size };
}

static inline void *hprof_ring_at(const struct hprof_ring *ring, __u64 position)
{
	return ring->data + (position & (ring->size - 1));
}

/* True in an NMI that has interrupted the writer. */
static inline bool hprof_ring_entered(const struct hprof_ring *ring)
{
	return ring_load(ring->entered);
}

static inline void hprof_ring_defer(struct hprof_ring *ring)
{
	ring_store(ring->deferred, true);
}

/* Returns the time for the records that follow: @now_ns, unless that would go back. */
static inline __u64 hprof_ring_enter(struct hprof_ring *ring, __u64 now_ns)
{
	__u64 promised_ns;

	ring_store_fenced(ring->entered, true); /* PROMISE */
	promised_ns = ring_load(ring->promised_ns);
	if (now_ns < promised_ns)
		now_ns = promised_ns;
	if (now_ns < ring->time_ns)
		now_ns = ring->time_ns;
	ring_store(ring->time_ns, now_ns);
	return now_ns;
}

/* Returns true if an NMI has deferred its work. The caller then enters again, and does it. */
static inline bool hprof_ring_leave(struct hprof_ring *ring)
{
	ring_release(ring->entered, false); /* PROMISE: the records come first */
	ring_compiler_fence();
	if (!ring_load(ring->deferred))
		return false;
	ring_store(ring->deferred, false);
	return true;
}

static inline __u32 hprof_ring_used(const struct hprof_ring *ring)
{
	return ring->head - ring_acquire(ring->tail); /* RECYCLE */
}

static inline __u32 hprof_ring_limit(const struct hprof_ring *ring, enum hprof_ring_class class)
{
	if (class == HPROF_RING_TASK)
		return ring->size - sizeof(struct hprof_task);
	return ring->size - ring->size / (class == HPROF_RING_SAMPLE ? 4 : 8);
}

/* Where a record is written, if it and the bytes used stay within the limit of its class. */
static inline void *hprof_ring_next(const struct hprof_ring *ring)
{
	return hprof_ring_at(ring, ring->head);
}

static inline void hprof_ring_commit(struct hprof_ring *ring, __u32 size)
{
	ring_release(ring->head, ring->head + size); /* PUBLISH */
}

/*
 * Says that a task or mapping record did not fit. Every other record leaves room for this one. If
 * the last record is such a GAP, it is unread or there would be room, and it speaks for this too.
 */
static inline void hprof_ring_write_gap(struct hprof_ring *ring)
{
	struct hprof_task *gap = hprof_ring_next(ring);

	if (ring->gap_head == ring->head && hprof_ring_used(ring))
		return;
	*gap = (struct hprof_task){
		.record = { .size = sizeof(*gap),
			    .type = HPROF_RECORD_GAP,
			    .time_ns = ring->time_ns },
	};
	hprof_ring_commit(ring, sizeof(*gap));
	ring->gap_head = ring->head;
}

/* What one read takes: whole records, and then a watermark if they are all that there are. */
struct hprof_ring_span {
	const void *data;
	__u32 size;
	bool complete;
	__u64 watermark_ns;
};

static inline struct hprof_ring_span hprof_ring_peek(struct hprof_ring *ring, __u64 now_ns,
						     __u64 capacity)
{
	struct hprof_ring_span span = { .data = hprof_ring_at(ring, ring->tail) };
	__u64 head, last_ns;
	bool entered;

	if (now_ns < ring->promised_ns)
		now_ns = ring->promised_ns;
	ring_store_fenced(ring->promised_ns, now_ns); /* PROMISE */
	entered = ring_acquire(ring->entered);
	/* No record below `head` is newer than `last_ns`, and none above it is older. */
	do {
		last_ns = ring_acquire(ring->time_ns);
		head = ring_acquire(ring->head); /* PUBLISH */
	} while (last_ns != ring_load(ring->time_ns));

	/* A writer that has entered may have missed the promise. */
	if (!entered && ring->watermark_ns < now_ns)
		ring->watermark_ns = now_ns;
	if (ring->watermark_ns < last_ns)
		ring->watermark_ns = last_ns;
	span.watermark_ns = ring->watermark_ns;

	span.complete = head - ring->tail <= capacity;
	if (span.complete) {
		span.size = head - ring->tail;
		return span;
	}
	for (;;) {
		const struct hprof_record *record = hprof_ring_at(ring, ring->tail + span.size);

		if (span.size + record->size > capacity)
			return span;
		span.size += record->size;
	}
}

static inline void hprof_ring_consume(struct hprof_ring *ring, __u32 size)
{
	ring_release(ring->tail, ring->tail + size); /* RECYCLE */
}

#endif /* HPROF_RING_H */
