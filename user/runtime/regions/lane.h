/* SPDX-License-Identifier: GPL-2.0-only */
/* A thread's open regions and its ring. Only that thread uses it. */
#pragma once

#include "base/buffer.h"
#include "runtime/regions/counters.h"
#include "runtime/regions/process.h"

/* The code and the time. */
#define EVENT_HEAD_BYTES (1 + VARINT_MAX_BYTES)

struct lane {
	uint32_t incarnation;
	uint32_t session; /* for which the ring is in step with `stack`, or 0 */
	uint32_t depth;	  /* which may pass HPROF_MAX_REGION_DEPTH */
	uint64_t head;
	uint64_t limit; /* up to which `head` may move without a look at the tail */
	uint64_t time_ns, last_request;
	struct board_slot *slot;
	uint32_t *shown_stack;
	uint8_t *ring;
	uint64_t ring_bytes;
	struct counters counters;

	uint64_t woke_at;	 /* one more than the tail, when the recorder was last woken */
	uint64_t lost;		 /* since the ring was last in step */
	uint32_t kept;		 /* the least depth since then */
	uint32_t losing_session; /* in which those were lost */
	unsigned int goodbyes;
	struct lane *next_idle;

	/* Apart from the board's copy, which a fork would go on sharing with its parent. */
	uint32_t stack[HPROF_MAX_REGION_DEPTH];
};

struct thread {
	struct lane *lane;
	bool is_busy, is_refused;
};

extern __thread struct thread self __attribute__((tls_model("initial-exec")));

void lane_count_interruption(void);

/* False in a signal handler that has interrupted the library. Otherwise thread_end() follows. */
static inline bool thread_begin(void)
{
	if (unlikely(self.is_busy)) {
		lane_count_interruption();
		return false;
	}
	self.is_busy = true;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	return true;
}

static inline void thread_end(void)
{
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	self.is_busy = false;
}

/* Ends the thread's turn if it fails. */
struct lane *lane_adopt(void);

/* NULL, or the thread's lane, and then thread_end() follows. */
static inline struct lane *lane_begin(void)
{
	if (!thread_begin())
		return NULL;

	struct lane *lane = self.lane;

	return likely(lane && lane->incarnation == process->incarnation) ? lane : lane_adopt();
}

static inline bool lane_is_recorded(void)
{
	return load_relaxed(&board->session);
}

bool lane_make_room(struct lane *lane, size_t size);

/*
 * Whether an event of up to `size` bytes can be written; if not, it is counted as lost. It comes
 * before the event's change to the stack.
 */
static inline bool lane_has_room(struct lane *lane, size_t size)
{
	if (likely(lane->session == load_relaxed(&board->session) &&
		   lane->head + size <= lane->limit))
		return true;
	return lane_make_room(lane, size);
}

/* Writes the head of an event, and returns where its fields go. */
static inline uint8_t *lane_open_event(struct lane *lane, uint8_t code, uint64_t time_ns)
{
	uint8_t *to = lane->ring + (lane->head & (lane->ring_bytes - 1));

	*to++ = code;
	to = varint_encode(to, time_ns - lane->time_ns);
	lane->time_ns = time_ns;
	return to;
}

static inline void lane_close_event(struct lane *lane, const uint8_t *end)
{
	lane->head += end - (lane->ring + (lane->head & (lane->ring_bytes - 1)));
	store_release(&lane->slot->head, lane->head); /* PUBLISH */
}

/* For an event that has no place in the stream, and leaves the stack as it is. */
void lane_count_loss(struct lane *lane);
