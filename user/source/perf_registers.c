// SPDX-License-Identifier: GPL-2.0-only
/* From perf's order of registers to DWARF's. */
#include "source/perf_registers.h"

#include <errno.h>
#include <sys/syscall.h>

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

enum {
	AX,
	BX,
	CX,
	DX,
	SI,
	DI,
	BP,
	SP,
	IP,
	FLAGS,
	R8,
	R11 = R8 + 3,
	SAMPLED = R8 + 8
};

static const uint8_t dwarf_64[] = { AX, DX,	CX,	BX,	SI,	DI,	BP,	SP,
				    R8, R8 + 1, R8 + 2, R8 + 3, R8 + 4, R8 + 5, R8 + 6, R8 + 7 };
static const uint8_t dwarf_32[] = { AX, CX, DX, BX, SP, BP, SI, DI };

void perf_registers_read(struct cursor *sample, bool is_32bit, bool in_kernel,
			 struct hprof_stack_copy *copy)
{
	const uint8_t *order = is_32bit ? dwarf_32 : dwarf_64;
	unsigned int count = is_32bit ? sizeof(dwarf_32) : sizeof(dwarf_64);
	uint64_t sampled[SAMPLED];

	for (unsigned int i = 0; i < SAMPLED; i++)
		sampled[i] = cursor_u64(sample) & (is_32bit ? UINT32_MAX : UINT64_MAX);
	for (unsigned int i = 0; i < count; i++)
		copy->registers[i] = sampled[order[i]];
	copy->pc = sampled[IP];
	copy->address = sampled[SP];
	copy->known_registers = (1U << count) - 1;
	copy->flags = is_32bit ? HPROF_COPY_32BIT : 0;
	/* SYSCALL leaves rip in rcx, as a jump through rcx does, and the flags in r11. */
	if (in_kernel && !is_32bit && sampled[CX] == sampled[IP] && sampled[R11] == sampled[FLAGS])
		copy->flags |= HPROF_COPY_CALLER;
}

/* The call's number is not sampled, but ax holds -ENOSYS for as long as any call runs. */
bool perf_registers_left_behind(const struct hprof_stack_copy *copy)
{
	return (int32_t)copy->registers[0] == -ENOSYS;
}

#endif
