/* SPDX-License-Identifier: GPL-2.0-only */
/* From the numbers in x86's <asm/perf_regs.h> to DWARF's, on any machine. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <hprof/records.h>

enum {
	X86_AX,
	X86_BX,
	X86_CX,
	X86_DX,
	X86_SI,
	X86_DI,
	X86_BP,
	X86_SP,
	X86_IP,
	X86_FLAGS,
	X86_R8 = 16,
	X86_R11 = X86_R8 + 3,
	X86_SAMPLED = X86_R8 + 8
};

/* `present` has a bit for each of `sampled`. `copy` is zeroed, but for its size and flags. */
static inline void perf_registers_from_x86(const uint64_t *sampled, uint64_t present,
					   bool in_kernel, struct hprof_stack_copy *copy)
{
	static const uint8_t dwarf_64[] = { X86_AX,	X86_DX,	    X86_CX,	X86_BX,
					    X86_SI,	X86_DI,	    X86_BP,	X86_SP,
					    X86_R8,	X86_R8 + 1, X86_R8 + 2, X86_R8 + 3,
					    X86_R8 + 4, X86_R8 + 5, X86_R8 + 6, X86_R8 + 7 };
	static const uint8_t dwarf_32[] = { X86_AX, X86_CX, X86_DX, X86_BX,
					    X86_SP, X86_BP, X86_SI, X86_DI };
	const bool is_32bit = copy->flags & HPROF_COPY_32BIT;
	const uint64_t width = is_32bit ? UINT32_MAX : UINT64_MAX;
	const uint8_t *order = is_32bit ? dwarf_32 : dwarf_64;

	for (unsigned int i = 0; i < (is_32bit ? sizeof(dwarf_32) : sizeof(dwarf_64)); i++) {
		copy->registers[i] = sampled[order[i]] & width;
		copy->known_registers |= (present >> order[i] & 1) << i;
	}
	copy->pc = sampled[X86_IP] & width;
	copy->address = sampled[X86_SP] & width;
	/* SYSCALL leaves rip in rcx, as a jump through rcx does, and the flags in r11. */
	if (in_kernel && !is_32bit && sampled[X86_CX] == sampled[X86_IP] &&
	    sampled[X86_R11] == sampled[X86_FLAGS])
		copy->flags |= HPROF_COPY_CALLER;
}
