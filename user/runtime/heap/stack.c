// SPDX-License-Identifier: GPL-2.0-only
/* Most walks make no system call. The others run as a sample's do. */
#include "runtime/heap/stack.h"

#include "runtime/maps.h"

/* This library's code lies between these two. */
extern const char library_start[] __asm__("__ehdr_start") __attribute__((visibility("hidden")));
extern const char library_end[] __asm__("_DYNAMIC") __attribute__((visibility("hidden")));

struct walk {
	struct thread *thread;
	struct registers at;
	uint64_t now_ns;
	enum hprof_stop stop;
};

static void walk_patiently(void *argument)
{
	struct walk *walk = argument;
	struct thread *thread = walk->thread;

	maps_refresh(walk->now_ns);
	walk->stop = capture_call_patiently(&thread->capture, &walk->at, thread->sample.frames);
}

static bool is_own(uint64_t address)
{
	return address >= (uintptr_t)library_start && address < (uintptr_t)library_end;
}

static uint64_t hash_of(const struct heap_stack *stack)
{
	uint64_t hash = stack->stop;

	for (uint32_t i = 0; i < stack->count; i++) {
		hash = (hash ^ stack->frames[i]) * 0x9e3779b97f4a7c15;
		hash ^= hash >> 32;
	}
	return hash ?: 1;
}

void heap_stack_take(struct thread *thread, uint64_t now_ns, struct heap_stack *stack)
{
	struct capture *capture = &thread->capture;
	struct walk walk = { .thread = thread, .now_ns = now_ns };

	registers_here(&walk.at);
	if (!maps_are_fresh(now_ns) ||
	    !capture_call(capture, &walk.at, thread->sample.frames, &walk.stop)) {
		BLOCK_SIGNALS_FOR_SCOPE();

		machine_call_on_stack(&walk, walk_patiently, thread->work_stack_top);
	}
	*stack = (struct heap_stack){ thread->sample.frames, capture->walk.count, walk.stop,
				      .generation = capture->walk.generation };
	for (; stack->count && is_own(*stack->frames); stack->count--)
		stack->frames++;
	stack->hash = hash_of(stack);
}
