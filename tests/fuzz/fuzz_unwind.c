// SPDX-License-Identifier: GPL-2.0-only
/*
 * Any table that passes validation is safe to walk with, whatever the registers and the stack.
 * An input is a struct hprof_stack_copy with its bytes, and then a table.
 */
#include <hprof/unwind.h>
#include <string.h>

#include "base/cursor.h"
#include "base/scoped.h"

#define MAX_FRAMES 64
#define CACHED_RULES 8
#define MAPPING_BITS 24

static const struct hprof_unwind_table *rules;
static const struct hprof_stack_copy *copy;

static __always_inline bool hprof_unwind_read(UNUSED struct hprof_unwind *walk, __u64 address,
					      unsigned int size, __u64 *word)
{
	return hprof_unwind_read_copy(copy, copy->bytes, address, size, word);
}

static inline enum hprof_unwind_found hprof_unwind_find(UNUSED struct hprof_unwind *walk,
							__u64 address,
							const struct hprof_unwind_table **table,
							__u64 *offset)
{
	*table = rules;
	*offset = address;
	return MIN(address >> MAPPING_BITS, HPROF_UNWIND_UNMAPPED);
}

/* In an allocation of its own, so that the sanitizer sees any read beyond it. */
static void *take_bytes(struct cursor *input, size_t size)
{
	const uint8_t *bytes = cursor_bytes(input, size);

	return bytes && size ? memcpy(malloc(size), bytes, size) : NULL;
}

static void walk_twice(void)
{
	struct hprof_unwind_cached cache[CACHED_RULES] = { 0 };
	__u64 frames[MAX_FRAMES];
	struct hprof_stack_copy rest;
	struct hprof_unwind walk = { .cache = cache,
				     .cache_mask = CACHED_RULES - 1,
				     .generation = 1,
				     .frames = frames,
				     .max_frames = MAX_FRAMES,
				     .vector_granules = copy->reserved };

	for (int i = 0; i < 2; i++) {
		hprof_unwind_from_copy(&walk,
				       rules->arch == HPROF_UNWIND_ARM64 ? HPROF_UNWIND_ARM64
									 : HPROF_UNWIND_X86_64,
				       copy);

		enum hprof_stop stop = hprof_unwind_run(&walk);

		if (stop == HPROF_STOP_NOT_WALKED || stop >= HPROF_STOPS || walk.count > MAX_FRAMES)
			abort();
		if (stop != HPROF_STOP_ROOT)
			hprof_unwind_to_copy(&walk, &rest);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor input = cursor_over(data, size), header = input;

	cursor_bytes(&header, offsetof(struct hprof_stack_copy, size));

	SCOPED(drop_memory) void *stack = take_bytes(&input, sizeof(*copy) + cursor_u32(&header));
	size_t table_size = cursor_left(&input);
	SCOPED(drop_memory) void *bytes = take_bytes(&input, table_size);

	copy = stack;
	rules = bytes;
	if (copy && rules && hprof_unwind_table_valid(rules, table_size))
		walk_twice();
	return 0;
}
