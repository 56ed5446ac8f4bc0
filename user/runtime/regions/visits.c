// SPDX-License-Identifier: GPL-2.0-only
/* Entering and leaving regions: the library's hot path. */
#include <string.h>

#include <hprof/emit.h>
#include <hprof/region.h>

#include "runtime/regions/definitions.h"
#include "runtime/regions/lane.h"

#define MAX_VISIT_BYTES (EVENT_HEAD_BYTES + (4 + HPROF_MAX_REGION_COUNTERS) * VARINT_MAX_BYTES)

static uint8_t *put_counters(uint8_t *to, const uint64_t *values, uint32_t count)
{
	*to++ = count;
	for (uint32_t i = 0; i < count; i++)
		to = varint_encode(to, values[i]);
	return to;
}

/* `code` has the flags of what is given. `region` is 0 for a LEAVE. */
__attribute__((noinline)) static void put_edge(struct lane *lane, uint8_t code, uint32_t region,
					       uintptr_t return_address, uint64_t iteration)
{
	uint64_t values[HPROF_MAX_REGION_COUNTERS];

	if (!lane_has_room(lane, MAX_VISIT_BYTES))
		return;

	/* Reading the counters takes time, which is not the region's. */
	const uint64_t left_ns = !region ? monotonic_ns() : 0;

	if (unlikely(lane->counters.count) && counters_read(&lane->counters, values))
		code |= RING_COUNTERS;

	uint8_t *to = lane_open_event(lane, code, left_ns ?: monotonic_ns());

	if (region)
		to = varint_encode(to, region);
	if (code & RING_CALL_SITE)
		to = varint_encode(to, return_address);
	if (region && code & RING_ITERATION)
		to = varint_encode(to, iteration);
	if (code & RING_COUNTERS)
		to = put_counters(to, values, lane->counters.count);
	lane_close_event(lane, to);
}

/* Neither 0 nor FILTERED_REGION is. */
static inline bool is_region(uint32_t number)
{
	return number - 1 < BOARD_MAX_REGIONS;
}

static inline void enter(uint8_t code, uint32_t region, uintptr_t return_address,
			 uint64_t iteration)
{
	struct lane *lane = likely(is_region(region)) ? lane_begin() : NULL;

	if (unlikely(!lane))
		return;

	const uint32_t depth = lane->depth;

	if (likely(depth < HPROF_MAX_REGION_DEPTH)) {
		if (lane_is_recorded())
			put_edge(lane, code, region, return_address, iteration);
		lane->stack[depth] = lane->shown_stack[depth] = region;
	} else if (lane_is_recorded()) {
		store_relaxed(&board->refused_depth, true);
	}
	store_release(&lane->slot->depth, lane->depth = depth + 1);
	thread_end();
}

static inline void pop(struct lane *lane, uint8_t flags)
{
	if (lane_is_recorded() && lane->depth <= HPROF_MAX_REGION_DEPTH)
		put_edge(lane, HPROF_TRACE_LEAVE | flags, 0, 0, 0);
	store_relaxed(&lane->slot->depth, --lane->depth);
}

/* Functions are left out of turn by longjmp(), which is nobody's mistake. */
static void put_mismatch(struct lane *lane, uint32_t region, uint32_t still_open)
{
	if (!lane_is_recorded() || definitions_kind(still_open ?: region) != HPROF_REGION_USER ||
	    !lane_has_room(lane, EVENT_HEAD_BYTES + 2 * VARINT_MAX_BYTES))
		return;

	uint8_t *to = lane_open_event(lane, RING_MISMATCH, monotonic_ns());

	lane_close_event(lane, varint_encode(varint_encode(to, region), still_open));
}

static bool goes_on(uint32_t inner, bool outer_is_users)
{
	return (definitions_kind(inner) == HPROF_REGION_USER) != outer_is_users;
}

/*
 * A user's region may begin in one instrumented function and end in another. So that each keeps
 * its time, what is of the other kind is left and entered again.
 */
__attribute__((noinline)) static void leave_out_of_turn(struct lane *lane, uint32_t region)
{
	const bool is_users = definitions_kind(region) == HPROF_REGION_USER;
	const uint32_t before = lane->depth;
	uint32_t depth = before;

	while (depth && lane->stack[depth - 1] != region)
		depth--;
	if (!depth) {
		put_mismatch(lane, region, 0);
		return;
	}
	for (uint32_t i = depth; is_users && i < before; i++)
		put_mismatch(lane, region, lane->stack[i]);
	while (lane->depth > depth)
		pop(lane, goes_on(lane->stack[lane->depth - 1], is_users) ? RING_GOES_ON : 0);
	pop(lane, 0);
	for (uint32_t i = depth; i < before; i++) {
		const uint32_t inner = lane->stack[i];

		if (!goes_on(inner, is_users))
			continue;
		if (lane_is_recorded())
			put_edge(lane, RING_REENTER, inner, 0, 0);
		lane->stack[lane->depth] = lane->shown_stack[lane->depth] = inner;
		store_release(&lane->slot->depth, ++lane->depth);
	}
}

static inline void leave(uint32_t region)
{
	struct lane *lane = likely(is_region(region)) ? lane_begin() : NULL;

	if (unlikely(!lane))
		return;
	if (likely(lane->depth && (lane->depth > HPROF_MAX_REGION_DEPTH ||
				   lane->stack[lane->depth - 1] == region)))
		pop(lane, 0);
	else
		leave_out_of_turn(lane, region);
	thread_end();
}

void hprof_emit_enter(uint32_t region, const void *return_address)
{
	enter(HPROF_TRACE_ENTER | (return_address ? RING_CALL_SITE : 0), region,
	      (uintptr_t)return_address, 0);
}

void hprof_emit_enter_iteration(uint32_t region, uint64_t iteration)
{
	enter(HPROF_TRACE_ENTER | RING_ITERATION, region, 0, iteration);
}

void hprof_emit_leave(uint32_t region)
{
	leave(region);
}

void hprof_region_enter(uint32_t region)
{
	enter(HPROF_TRACE_ENTER, region, 0, 0);
}

void hprof_region_enter_iteration(uint32_t region, uint64_t iteration)
	__attribute__((alias("hprof_emit_enter_iteration")));
void hprof_region_leave(uint32_t region) __attribute__((alias("hprof_emit_leave")));
