// SPDX-License-Identifier: GPL-2.0-only
/*
 * Each thread's open calls. longjmp(), and with clang an exception, leaves functions without a
 * word, so each call keeps its frame: at the next hook, those below the running frame have ended.
 */
#include <signal.h>

#include <hprof/emit.h>

#include "runtime/functions/index.h"

#define STACK_BYTES (HPROF_MAX_REGION_DEPTH * sizeof(struct call))

/* Inlined calls share the frame and the call site of the function that holds them. */
struct call {
	uintptr_t frame, call_site, place;
	uint32_t region;
};

static __thread struct {
	struct call *calls;
	uint32_t depth; /* which may pass HPROF_MAX_REGION_DEPTH */
	bool is_busy, has_ended;
} self __attribute__((tls_model("initial-exec")));

static pthread_key_t goodbye;
static bool has_goodbye;

static void set_busy(bool is_busy)
{
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	self.is_busy = is_busy;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
}

static void leave_down_to(uint32_t depth)
{
	while (self.depth > depth) {
		self.depth--;
		hprof_emit_leave(self.calls[MIN(self.depth, HPROF_MAX_REGION_DEPTH - 1)].region);
	}
}

/* pthread_exit() leaves calls open. Later destructors get by without a stack. */
static void retire(void *calls)
{
	set_busy(true);
	leave_down_to(0);
	self.has_ended = true;
	self.calls = NULL;
	munmap(calls, STACK_BYTES);
	set_busy(false);
}

/* Early, since the C library allocates for all but the first keys. */
__attribute__((constructor)) static void make_goodbye(void)
{
	has_goodbye = !pthread_key_create(&goodbye, retire);
}

__attribute__((noinline)) static void make_stack(void)
{
	SPARE_CALLER();
	void *calls = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	self.has_ended = calls == MAP_FAILED;
	self.calls = self.has_ended ? NULL : calls;
	if (self.calls && has_goodbye)
		pthread_setspecific(goodbye, calls);
}

static bool is_on_signal_stack(void)
{
	stack_t stack = { 0 };

	return !sys(sigaltstack, NULL, &stack) && stack.ss_flags & SS_ONSTACK;
}

/* How many of the open calls can still be running as `call` begins. */
static uint32_t live_depth(const struct call *call)
{
	const struct call *calls = self.calls;
	const uint32_t known = MIN(self.depth, HPROF_MAX_REGION_DEPTH);
	uint32_t depth = known;

	while (depth && (calls[depth - 1].frame < call->frame ||
			 (calls[depth - 1].frame == call->frame &&
			  calls[depth - 1].call_site != call->call_site)))
		depth--;
	for (uint32_t at = depth; at && calls[at - 1].frame == call->frame; at--)
		if (calls[at - 1].place == call->place)
			depth = at - 1;
	return likely(depth == known) || is_on_signal_stack() ? self.depth : depth;
}

__attribute__((noinline)) static void enter(uintptr_t function, uintptr_t call_site,
					    struct hooked_image *image, uintptr_t frame,
					    uintptr_t place, uint32_t region)
{
	const struct call call = { frame, call_site, place,
				   region ?: index_define_region(image, function) };

	if (unlikely(!call.region || call.region == FILTERED_REGION))
		return;
	if (unlikely(self.is_busy)) { /* in a signal handler */
		hprof_emit_enter(call.region, NULL);
		return;
	}
	set_busy(true);
	if (unlikely(!self.calls) && !self.has_ended)
		make_stack();
	if (likely(self.calls)) {
		leave_down_to(live_depth(&call));
		if (likely(self.depth < HPROF_MAX_REGION_DEPTH))
			self.calls[self.depth] = call;
		self.depth++;
	}
	hprof_emit_enter(call.region, NULL);
	set_busy(false);
}

/* The depth without this call. Where gcc has split a function, it ends in another frame. */
static uint32_t depth_before(uint32_t region, uintptr_t frame)
{
	const uint32_t known = MIN(self.depth, HPROF_MAX_REGION_DEPTH);

	if (unlikely(self.depth > known) && frame <= self.calls[known - 1].frame)
		return self.depth - 1;
	for (uint32_t at = known; at && self.calls[at - 1].frame <= frame; at--)
		if (self.calls[at - 1].frame == frame && self.calls[at - 1].region == region)
			return at - 1;
	return known && self.calls[known - 1].region == region ? known - 1 : self.depth;
}

__attribute__((noinline)) static void leave(uint32_t region, uintptr_t frame)
{
	if (unlikely(self.is_busy || !self.calls)) {
		hprof_emit_leave(region);
		return;
	}
	set_busy(true);
	leave_down_to(depth_before(region, frame));
	set_busy(false);
}

void hprof_function_enter(uintptr_t function, uintptr_t call_site, struct hooked_image *image,
			  uintptr_t frame, uintptr_t place)
{
	const uint32_t region = index_known_region(image, function);

	if (region != FILTERED_REGION)
		enter(function, call_site, image, frame, place, region);
}

void hprof_function_leave(uintptr_t function, struct hooked_image *image, uintptr_t frame)
{
	const uint32_t region = index_known_region(image, function);

	if (region && region != FILTERED_REGION)
		leave(region, frame);
}
