// SPDX-License-Identifier: GPL-2.0-only
/* From perf's order of registers to DWARF's. */
#include "source/perf_registers.h"

#include <errno.h>
#include <sys/syscall.h>

#include "source/perf_registers_x86.h"

#ifdef __aarch64__

#define SYSTEM_CALL_NUMBER 8
#define STACK_POINTER 31

/* All processes have the same bits. XPACLRI does nothing on a CPU without authentication. */
static uint64_t pointer_auth_mask(void)
{
	const uint64_t user_pointer = ~(UINT64_C(1) << 55);
	register uint64_t link __asm__("x30") = user_pointer;

	__asm__("hint #7" : "+r"(link));
	return link ^ user_pointer;
}

void perf_registers_read(struct cursor *sample, bool is_32bit, UNUSED bool in_kernel,
			 struct hprof_stack_copy *copy)
{
	for (unsigned int i = 0; i < HPROF_REGISTERS; i++)
		copy->registers[i] = cursor_u64(sample);
	copy->pc = cursor_u64(sample);
	copy->address = copy->registers[STACK_POINTER];
	copy->known_registers = UINT32_MAX;
	copy->pointer_auth_mask = pointer_auth_mask();
	copy->flags = is_32bit ? HPROF_COPY_32BIT : 0;
}

bool perf_registers_left_behind(const struct hprof_stack_copy *copy)
{
	uint64_t call = copy->registers[SYSTEM_CALL_NUMBER];

	return call == SYS_execve || call == SYS_execveat || call == SYS_exit ||
	       call == SYS_exit_group;
}

#else

void perf_registers_read(struct cursor *sample, bool is_32bit, bool in_kernel,
			 struct hprof_stack_copy *copy)
{
	uint64_t sampled[X86_SAMPLED] = { 0 };

	for (uint64_t left = PERF_USER_REGISTERS; left; left &= left - 1)
		sampled[__builtin_ctzll(left)] = cursor_u64(sample);
	copy->flags = is_32bit ? HPROF_COPY_32BIT : 0;
	perf_registers_from_x86(sampled, PERF_USER_REGISTERS, in_kernel, copy);
}

/* The call's number is not sampled, but ax holds -ENOSYS for as long as any call runs. */
bool perf_registers_left_behind(const struct hprof_stack_copy *copy)
{
	return (int32_t)copy->registers[0] == -ENOSYS;
}

#endif
