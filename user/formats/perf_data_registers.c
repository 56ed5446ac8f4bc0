// SPDX-License-Identifier: GPL-2.0-only
/* From the numbers in <asm/perf_regs.h> to DWARF's. */
#include "formats/perf_data_registers.h"

#include <errno.h>

#include "base/text.h"
#include "source/perf_registers_x86.h"

enum {
	ARM64_CALL_NUMBER = 8,
	ARM64_SP = 31,
	ARM64_PC,

	SAMPLED = 64
};

enum {
	ARM64_EXIT = 93,
	ARM64_EXIT_GROUP = 94,
	ARM64_EXECVE = 221,
	ARM64_EXECVEAT = 281,
};

/* What perf asks for, by which a file with no features shows its machine. */
#define X86_64_REGISTERS UINT64_C(0xff0fff)
#define ARM64_REGISTERS UINT64_C(0x1ffffffff)

/* The file does not say which bits hold signatures, but programs have 48-bit addresses. */
#define ARM64_POINTER_AUTH (UINT64_MAX << 48)

bool perf_event_machine(const struct perf_header *header, const struct perf_data_event *event,
			enum hprof_unwind_arch *machine)
{
	const char *name = header->architecture;
	bool is_x86 = name ? !strcmp(name, "x86_64") || (*name == 'i' && text_ends_with(name, "86"))
			   : event->user_registers == X86_64_REGISTERS;
	bool is_arm64 = name ? !strcmp(name, "aarch64") || !strcmp(name, "arm64")
			     : (event->user_registers & ARM64_REGISTERS) == ARM64_REGISTERS;

	*machine = is_arm64 ? HPROF_UNWIND_ARM64 : HPROF_UNWIND_X86_64;
	return is_x86 || is_arm64;
}

static void convert_arm64(const uint64_t *sampled, uint64_t present, struct hprof_stack_copy *copy)
{
	memcpy(copy->registers, sampled, sizeof(copy->registers));
	copy->known_registers = present;
	copy->pc = sampled[ARM64_PC];
	copy->address = sampled[ARM64_SP];
	copy->pointer_auth_mask = ARM64_POINTER_AUTH;
}

/* For a thread in the kernel whose stack is not there: whether it is in exec or exit. */
static bool is_left_behind(const uint64_t *sampled, enum hprof_unwind_arch machine)
{
	const uint64_t call = sampled[ARM64_CALL_NUMBER];

	/* x86 does not show which call it is, but ax holds -ENOSYS for as long as any runs. */
	if (machine != HPROF_UNWIND_ARM64)
		return (int32_t)sampled[X86_AX] == -ENOSYS;
	return call == ARM64_EXIT || call == ARM64_EXIT_GROUP || call == ARM64_EXECVE ||
	       call == ARM64_EXECVEAT;
}

bool perf_sample_copy_stack(const struct perf_sample *sample, enum hprof_unwind_arch machine,
			    struct hprof_stack_copy *copy)
{
	const uint64_t present = sample->event->user_registers;
	const bool in_kernel = sample->mode != PERF_RECORD_MISC_USER;
	struct perf_bytes values = sample->registers;
	uint64_t sampled[SAMPLED] = { 0 };

	if (!sample->abi)
		return false;
	for (uint64_t left = present; left; left &= left - 1)
		sampled[__builtin_ctzll(left)] = perf_u64(&values);
	*copy = (struct hprof_stack_copy){
		.size = MIN(perf_left(&sample->stack), HPROF_MAX_STACK_COPY),
		.flags = sample->abi == PERF_SAMPLE_REGS_ABI_32 ? HPROF_COPY_32BIT : 0,
	};
	if (machine == HPROF_UNWIND_ARM64)
		convert_arm64(sampled, present, copy);
	else
		perf_registers_from_x86(sampled, present, in_kernel, copy);
	if (copy->size)
		memcpy(copy->bytes, sample->stack.cursor.at, copy->size);
	return copy->pc && (copy->size || !in_kernel || !is_left_behind(sampled, machine));
}
