// SPDX-License-Identifier: GPL-2.0-only
/* Gives lanes to threads and takes them back, and sees to a ring that is filling up. */
#include "runtime/regions/lane.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#define MAX_WAIT_NS (2 * NS_PER_S)
#define FIRST_NAP_NS (50 * NS_PER_US)
#define LONGEST_NAP_NS (4 * NS_PER_MS)

/* A recorder that has to be woken is so once a ring is this full, or so many lanes wait for it. */
#define WAKING_SHARE 4
#define WAKING_LANES 64

#define REGION_NUMBER_BYTES 3

__thread struct thread self __attribute__((tls_model("initial-exec")));

static pthread_key_t goodbye;
static bool has_goodbye;

static uint32_t shown_depth(const struct lane *lane)
{
	return MIN(lane->depth, HPROF_MAX_REGION_DEPTH);
}

void lane_count_loss(struct lane *lane)
{
	fetch_add(&lane->slot->lost, 1);
}

void lane_count_interruption(void)
{
	if (self.lane && self.lane->incarnation == process->incarnation && lane_is_recorded())
		lane_count_loss(self.lane);
}

static uint64_t used_bytes(const struct lane *lane)
{
	return lane->head - load_acquire(&lane->slot->tail); /* RECYCLE */
}

static bool fits(const struct lane *lane, size_t size)
{
	return used_bytes(lane) + size <= lane->ring_bytes;
}

static void wait_for_room(struct lane *lane, size_t size)
{
	const uint64_t start_ns = monotonic_ns();
	uint64_t nap_ns = FIRST_NAP_NS, waited_ns = 0;

	while (!fits(lane, size) && lane_is_recorded() && waited_ns < MAX_WAIT_NS) {
		if (!waited_ns)
			process_wake_recorder();
		sys(nanosleep, &(struct timespec){ .tv_nsec = (long)nap_ns });
		nap_ns = MIN(2 * nap_ns, LONGEST_NAP_NS);
		waited_ns = monotonic_ns() - start_ns;
	}
	fetch_add(&lane->slot->waited_ns, waited_ns);
}

static void put_sync(struct lane *lane, uint32_t session)
{
	counters_open(&lane->counters, session);
	lane->time_ns = lane->last_request = 0;

	uint8_t *to = lane_open_event(lane, RING_SYNC, monotonic_ns());

	to = varint_encode(to, session);
	to = varint_encode(to, lane->lost);
	to = varint_encode(to, MIN(lane->kept, shown_depth(lane)));
	to = varint_encode(to, shown_depth(lane));
	for (uint32_t i = 0; i < shown_depth(lane); i++)
		to = varint_encode(to, lane->stack[i]);
	store_relaxed(&lane->slot->kept_plus_one, 0);
	lane_close_event(lane, to);
	lane->session = session;
	lane->lost = 0;
}

static void drop_event(struct lane *lane, uint32_t session)
{
	lane->kept = lane->lost++ ? MIN(lane->kept, lane->depth) : lane->depth;
	lane->session = 0;
	lane->losing_session = session;
	lane->limit = 0;
	store_release(&lane->slot->kept_plus_one, lane->kept + 1);
	lane_count_loss(lane);
}

bool lane_make_room(struct lane *lane, size_t size)
{
	const uint32_t session = load_acquire(&board->session);

	if (!session)
		return false;
	if (lane->losing_session != session)
		lane->lost = 0;
	if (lane->session != session)
		size += EVENT_HEAD_BYTES + 4 * VARINT_MAX_BYTES +
			REGION_NUMBER_BYTES * (size_t)shown_depth(lane);
	if (!fits(lane, size) && !lane->lost && board->settings.waits)
		wait_for_room(lane, size);
	if (!fits(lane, size)) {
		drop_event(lane, session);
		return false;
	}

	const uint64_t tail = lane->head - used_bytes(lane);
	const uint64_t step = lane->ring_bytes / WAKING_SHARE;

	lane->limit = MIN(lane->head + size + step / 2, tail + lane->ring_bytes);
	if (lane->head - tail >= step && lane->woke_at != tail + 1) {
		lane->woke_at = tail + 1;
		process_wake_recorder();
	}
	if (lane->session != session)
		put_sync(lane, session);
	return true;
}

/* Other keys' destructors may still enter regions, so this one stays until the last round. */
static void retire(void *value UNUSED)
{
	struct lane *lane = self.lane ? lane_begin() : NULL;

	if (!lane)
		return;
	if (++lane->goodbyes < PTHREAD_DESTRUCTOR_ITERATIONS - 1) {
		pthread_setspecific(goodbye, lane);
		thread_end();
		return;
	}
	if (lane_is_recorded() && lane_has_room(lane, EVENT_HEAD_BYTES))
		lane_close_event(lane, lane_open_event(lane, RING_END, monotonic_ns()));
	counters_close(&lane->counters);
	store_relaxed(&lane->slot->depth, 0);
	lane->next_idle = NULL;
	pthread_mutex_lock(&process->lock);
	*(process->idle_lanes ? &process->last_idle_lane->next_idle : &process->idle_lanes) = lane;
	process->last_idle_lane = lane;
	pthread_mutex_unlock(&process->lock);
	self.lane = NULL;
	thread_end();
}

/* Early, since the C library allocates for all but the first keys. */
__attribute__((constructor)) static void make_goodbye(void)
{
	has_goodbye = has_goodbye || !pthread_key_create(&goodbye, retire);
}

static struct lane *take_idle_lane(void)
{
	struct lane *lane = process->idle_lanes;

	if (!lane || (used_bytes(lane) && lane_is_recorded()))
		return NULL;
	process->idle_lanes = lane->next_idle;
	return lane;
}

static size_t wanted_ring_bytes(void)
{
	const size_t asked = load_acquire(&board->session) ? board->settings.ring_bytes : 0;

	return asked >= BOARD_MIN_RING_BYTES && powerof2(asked) ? asked : BOARD_DEFAULT_RING_BYTES;
}

static struct lane *make_lane(void)
{
	const uint32_t index = board->slot_count;
	struct lane *lane = index < BOARD_MAX_THREADS ? process_reserve(sizeof(*lane)) : NULL;

	if (!lane)
		return NULL;
	lane->slot = &board->slots[index];
	lane->slot->ring_bytes = lane->ring_bytes = wanted_ring_bytes();
	lane->shown_stack = process_map_lane(lane->ring_bytes, &lane->slot->offset);
	if (!lane->shown_stack) {
		munmap(lane, sizeof(*lane));
		return NULL;
	}
	lane->ring = (uint8_t *)lane->shown_stack + BOARD_STACK_BYTES;
	lane->incarnation = process->incarnation;
	store_release(&board->slot_count, index + 1);
	if (process->idle_lanes && index % WAKING_LANES == 0 && lane_is_recorded())
		process_wake_recorder();
	return lane;
}

/* `forked` is NULL, or this thread's lane in the parent. */
static void hand_over(struct lane *lane, struct lane *forked)
{
	lane->depth = forked ? forked->depth : 0;
	lane->session = lane->losing_session = lane->goodbyes = 0;
	if (forked) {
		memcpy(lane->stack, forked->stack, shown_depth(lane) * sizeof(uint32_t));
		memcpy(lane->shown_stack, lane->stack, shown_depth(lane) * sizeof(uint32_t));
		counters_close(&forked->counters);
		munmap(forked, sizeof(*forked));
	}
	store_relaxed(&lane->slot->kept_plus_one, 0);
	store_relaxed(&lane->slot->tid, gettid());
	store_release(&lane->slot->depth, lane->depth);
	store_release(&lane->slot->owner, lane->slot->owner + 1);
}

struct lane *lane_adopt(void)
{
	struct lane *lane = NULL;

	if (!self.is_refused && process_attach()) {
		SPARE_CALLER();

		pthread_mutex_lock(&process->lock);
		make_goodbye();
		lane = take_idle_lane() ?: make_lane();
		pthread_mutex_unlock(&process->lock);
		if (lane) {
			hand_over(lane, self.lane);
			if (has_goodbye)
				pthread_setspecific(goodbye, lane);
		} else {
			self.is_refused = true;
			store_relaxed(&board->refused_threads, true);
		}
	}
	self.lane = lane;
	if (!lane)
		thread_end();
	return lane;
}
