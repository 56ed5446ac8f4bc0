// SPDX-License-Identifier: GPL-2.0-only
/* Walks the stack in place, and copies what lies beyond a table that has not come yet. */
#include "runtime/capture.h"

#include <sys/prctl.h>

#include <hprof/unwind.h>

#include "runtime/link.h"
#include "runtime/maps.h"
#include "runtime/system.h"

#define PATIENCE_NS (2 * NS_PER_S)
#define LONG_PATIENCE_NS (120 * NS_PER_S)
#define TABLE_POLL_NS NS_PER_MS
#define POLLS_PER_PROBE 64

static __always_inline bool hprof_unwind_read(struct hprof_unwind *walk, __u64 address,
					      unsigned int size, __u64 *word)
{
	*word = 0;
	return memory_read(&container_of(walk, struct capture, walk)->memory, address, size, word);
}

static inline enum hprof_unwind_found hprof_unwind_find(struct hprof_unwind *walk, __u64 address,
							const struct hprof_unwind_table **table,
							__u64 *offset)
{
	struct capture *capture = container_of(walk, struct capture, walk);
	struct range range;

	if (!maps_find(address, &range)) {
		capture->met_unknown = true;
		return HPROF_UNWIND_UNMAPPED;
	}
	*offset = address - range.start + range.offset;
	return range.key ? link_find_table(range.key, table, &capture->hopeless)
			 : HPROF_UNWIND_ANONYMOUS;
}

void capture_init(struct capture *capture, uint64_t stack_low, uint64_t stack_top)
{
	long vector = HPROF_UNWIND_NATIVE == HPROF_UNWIND_ARM64 ? sys(prctl, PR_SVE_GET_VL) : 0;

	capture->walk = (struct hprof_unwind){
		.cache = capture->cache,
		.cache_mask = CAPTURE_CACHED_RULES - 1,
		.max_frames = HPROF_MAX_USER_FRAMES,
		.vector_granules = vector > 0 ? (vector & PR_SVE_VL_LEN_MASK) / 8 : 0,
		.pointer_auth_mask = machine_pointer_auth_mask(),
	};
	capture->memory.stack_low = stack_low;
	capture->memory.stack_top = stack_top;
}

static enum hprof_stop walk_once(struct capture *capture, const struct registers *registers)
{
	struct hprof_unwind *walk = &capture->walk;

	capture->met_unknown = capture->hopeless = false;
	walk->generation = maps_generation();
	__builtin_memcpy(walk->registers, registers->values, sizeof(walk->registers));
	hprof_unwind_start(walk, HPROF_UNWIND_NATIVE, registers->pc, registers->known, 0);
	return hprof_unwind_run(walk);
}

/* Unless it was guessed, a return address is nearly always code, and the heap is to miss none. */
static bool must_search(const struct capture *capture)
{
	const struct hprof_unwind_frame *frame = &capture->walk.frame;

	return recorder.settings.driver == SIGNAL_DRIVER_HEAP && frame->pc != capture->stray_pc &&
	       !(frame->flags & HPROF_COPY_GUESSED);
}

static enum hprof_stop walk_stack(struct capture *capture, const struct registers *registers)
{
	enum hprof_stop stop = walk_once(capture, registers);

	if (!capture->met_unknown)
		return stop;
	if (maps_search(must_search(capture))) {
		stop = walk_once(capture, registers);
		if (capture->met_unknown)
			capture->stray_pc = capture->walk.frame.pc;
		return stop;
	}
	/* The recorder might name it after code that used to be there. */
	if (stop == HPROF_STOP_NO_MAPPING && capture->walk.count > 1)
		capture->walk.count--;
	return stop;
}

/* The bytes from the frame at which the walk stopped to the root, or SIZE_MAX if unknown. */
static size_t stack_left(const struct capture *capture)
{
	uint64_t sp = capture->walk.frame.sp;

	return memory_on_stack(&capture->memory, sp) ? capture->memory.stack_top - sp : SIZE_MAX;
}

static bool lacks_table(struct capture *capture, enum hprof_stop stop)
{
	const struct hprof_unwind_table *table;
	__u64 offset;

	/* A file that will never have a table stops a walk in the same way. */
	return stop == HPROF_STOP_NO_TABLE &&
	       hprof_unwind_find(&capture->walk, hprof_unwind_address(&capture->walk.frame), &table,
				 &offset) != HPROF_UNWIND_FAILED;
}

static enum hprof_stop await_tables(struct capture *capture, const struct registers *registers,
				    size_t room, uint64_t patience_ns, enum hprof_stop stop)
{
	for (unsigned int polls = 0; lacks_table(capture, stop); polls++) {
		if (stack_left(capture) <= MIN(room, HPROF_MAX_STACK_COPY) || capture->hopeless ||
		    capture->waited_ns >= patience_ns ||
		    (polls % POLLS_PER_PROBE == 0 && !link_probe()))
			break;

		uint64_t start_ns = sys_now_ns();

		sys_sleep(TABLE_POLL_NS);
		capture->waited_ns += sys_now_ns() - start_ns;
		stop = walk_stack(capture, registers);
	}
	return stop;
}

static size_t copy_stack(struct capture *capture, struct hprof_sample *sample)
{
	struct hprof_stack_copy *copy = (void *)&sample->frames[capture->walk.depth];
	size_t size = MIN(stack_left(capture), HPROF_MAX_STACK_COPY);

	maps_complete();
	hprof_unwind_to_copy(&capture->walk, copy);
	copy->size = memory_copy(&capture->memory, copy->bytes, copy->address, size);
	sample->record.flags = HPROF_SAMPLE_COPY;
	return sizeof(*copy) + ALIGN_UP(copy->size, 8);
}

void capture_sample(struct capture *capture, const struct registers *registers, size_t room,
		    struct hprof_sample *sample)
{
	struct range range;

	if (!maps_find(registers->pc, &range))
		maps_search(true);
	*sample = (struct hprof_sample){
		.record = { .size = sizeof(*sample), .type = HPROF_RECORD_SAMPLE },
		.user_frames = 1,
	};
	sample->frames[0] = registers->pc;
	if (recorder.settings.stacks) {
		capture->walk.frames = sample->frames;
		memory_forget(&capture->memory);
		sample->stop = await_tables(capture, registers, room, PATIENCE_NS,
					    walk_stack(capture, registers));
		if (lacks_table(capture, sample->stop))
			sample->record.size += copy_stack(capture, sample);
		sample->user_frames = capture->walk.count;
	}
	sample->record.size += sample->user_frames * sizeof(*sample->frames);
}

/* Above a running function, its thread's own stack is there to be read. */
static void begin_call(struct capture *capture, const struct registers *registers, __u64 *frames)
{
	struct memory *memory = &capture->memory;
	const uint64_t sp = registers->values[MACHINE_SP];

	capture->walk.frames = frames;
	memory->start = sp;
	memory->bytes = (const uint8_t *)sp;
	memory->size = memory_on_stack(memory, sp) ? memory->stack_top - sp : 0;
}

bool capture_call(struct capture *capture, const struct registers *registers, __u64 *frames,
		  enum hprof_stop *stop)
{
	begin_call(capture, registers, frames);
	*stop = walk_once(capture, registers);
	return !capture->met_unknown && !lacks_table(capture, *stop);
}

enum hprof_stop capture_call_patiently(struct capture *capture, const struct registers *registers,
				       __u64 *frames)
{
	begin_call(capture, registers, frames);
	return await_tables(capture, registers, 0, LONG_PATIENCE_NS,
			    walk_stack(capture, registers));
}
