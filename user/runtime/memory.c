// SPDX-License-Identifier: GPL-2.0-only
/* Lets the kernel find out what is readable, since SIGSEGV belongs to the job. */
#include "runtime/memory.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/uio.h>

#include "runtime/system.h"

#define SMALLEST_PAGE 4096

static bool no_remote_reads;

/* The kernel compares the word, and then wakes and moves no waiter. */
static bool is_readable(uint64_t page)
{
	long result = sys(futex, page, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, page, 0);

	return result >= 0 || result == -EAGAIN;
}

static bool read_in_place(struct memory *memory, uint64_t address)
{
	memory->start = address & -SMALLEST_PAGE;
	memory->bytes = (const uint8_t *)memory->start;
	memory->size = is_readable(memory->start) ? SMALLEST_PAGE : 0;
	return memory->size;
}

/* Off the thread's own stack, another thread could unmap a page between the test and the read. */
static bool move_window(struct memory *memory, uint64_t address)
{
	if (memory_on_stack(memory, address) || load_acquire(&no_remote_reads))
		return read_in_place(memory, address);
	memory->start = address & -MEMORY_WINDOW;
	memory->bytes = memory->window;

	struct iovec to = { memory->window, MEMORY_WINDOW };
	struct iovec from = { (void *)memory->start, MEMORY_WINDOW };
	long self = sys(gettid), size = sys(process_vm_readv, self, &to, 1, &from, 1);

	if (size == -EPERM || size == -ENOSYS) {
		store_release(&no_remote_reads, true);
		return read_in_place(memory, address);
	}
	memory->size = size == MEMORY_WINDOW ? size : 0;
	return memory->size;
}

/* Not memcpy(), in whose place a sanitizer would object to the gaps between variables. */
static void copy_bytes(uint8_t *to, const uint8_t *from, size_t size)
{
	typedef uint64_t __attribute__((aligned(1), may_alias)) word;
	size_t at = 0;

	for (; at + sizeof(word) <= size; at += sizeof(word))
		*(word *)(to + at) = *(const volatile word *)(from + at);
	for (; at < size; at++)
		to[at] = ((const volatile uint8_t *)from)[at];
}

size_t memory_copy(struct memory *memory, void *to, uint64_t address, size_t size)
{
	size_t done = 0;

	while (done < size) {
		if (address + done - memory->start >= memory->size &&
		    !move_window(memory, address + done))
			break;

		size_t at = address + done - memory->start;
		size_t part = MIN(size - done, memory->size - at);

		copy_bytes((uint8_t *)to + done, memory->bytes + at, part);
		done += part;
	}
	return done;
}
