/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads the job's memory at any address, without ever faulting. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MEMORY_WINDOW 1024

struct memory {
	uint64_t stack_low, stack_top; /* the thread's own, which nobody unmaps under it */

	/* The last bytes that were found readable, and where to read them. */
	uint64_t start, size;
	const uint8_t *bytes;
	uint8_t window[MEMORY_WINDOW];
};

/* Whenever the job has run since the last read. */
static inline void memory_forget(struct memory *memory)
{
	memory->size = 0;
}

static inline bool memory_on_stack(const struct memory *memory, uint64_t address)
{
	return address >= memory->stack_low && address < memory->stack_top;
}

/* Returns how many bytes could be read. */
size_t memory_copy(struct memory *memory, void *to, uint64_t address, size_t size);

/* `size` is at most 8. */
static inline bool memory_read(struct memory *memory, uint64_t address, size_t size, void *to)
{
	uint64_t at = address - memory->start;

	if (at >= memory->size || memory->size - at < size)
		return memory_copy(memory, to, address, size) == size;
	__builtin_memcpy(to, memory->bytes + at, size);
	return true;
}
