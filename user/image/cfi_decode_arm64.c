// SPDX-License-Identifier: GPL-2.0-only
/* Decodes A64 by the encoding groups of the Arm architecture manual. */
#include "image/cfi_decode.h"

#define FP 29
#define SP 31

static uint32_t field(uint32_t word, unsigned int low, unsigned int width)
{
	return word >> low & ((1U << width) - 1);
}

static int32_t signed_field(uint32_t word, unsigned int low, unsigned int width)
{
	int32_t sign = 1 << (width - 1);

	return ((int32_t)field(word, low, width) ^ sign) - sign;
}

static bool is_saved(uint32_t number)
{
	return number - FP < CFI_SAVED_COUNT;
}

static void note_change(struct cfi_instruction *instruction, uint32_t number)
{
	if (is_saved(number))
		instruction->saved[number - FP].may_change = true;
}

static enum cfi_flow decode_indirect(uint32_t word)
{
	uint32_t target = field(word, 5, 5);

	switch (field(word, 21, 3)) {
	case 0: /* br: linkers and tail calls use x16 and x17 */
		return target == 16 || target == 17 ? CFI_FLOW_TAIL_CALL : CFI_FLOW_DISPATCH;
	case 1:
		return CFI_FLOW_CALL;
	case 2: /* ret, and retaa */
		return target >= HPROF_UNWIND_ARM64_LINK ? CFI_FLOW_RETURN : CFI_FLOW_UNKNOWN;
	default:
		return CFI_FLOW_UNKNOWN;
	}
}

static void decode_control(uint32_t word, struct cfi_instruction *instruction)
{
	if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
		instruction->flow = word >> 31 ? CFI_FLOW_CALL : CFI_FLOW_JUMP;
		instruction->distance = signed_field(word, 0, 26) * 4LL;
	} else if ((word & 0x7e000000) == 0x34000000 || word >> 24 == 0x54) { /* cbz, b.cond */
		instruction->flow = CFI_FLOW_BRANCH;
		instruction->distance = signed_field(word, 5, 19) * 4LL;
	} else if ((word & 0x7e000000) == 0x36000000) { /* tbz */
		instruction->flow = CFI_FLOW_BRANCH;
		instruction->distance = signed_field(word, 5, 14) * 4LL;
	} else if ((word & 0xfe000000) == 0xd6000000) {
		instruction->flow = decode_indirect(word);
	} else if (word >> 24 == 0xd4 && word != 0xd4000001) { /* any exception but svc #0 */
		instruction->flow = CFI_FLOW_TRAP;
	} else {
		note_change(instruction, field(word, 0, 5));
	}
}

static void note_transfer(struct cfi_instruction *instruction, uint32_t word, uint32_t number,
			  int32_t offset)
{
	bool is_pair = !field(word, 28, 1), is_load = field(word, 22, is_pair ? 1 : 2);

	if (field(word, 26, 1) || !is_saved(number))
		return;
	if (is_load) {
		note_change(instruction, number);
	} else if (field(word, 5, 5) == SP && word >> 30 == (is_pair ? 2 : 3)) {
		instruction->saved[number - FP].stored = true;
		instruction->saved[number - FP].offset = offset;
	}
}

static void decode_memory(uint32_t word, struct cfi_instruction *instruction)
{
	bool is_pair = (word & 0x38000000) == 0x28000000, is_vector = field(word, 26, 1);
	bool on_stack = field(word, 5, 5) == SP;
	uint32_t indexing = 0; /* 1: afterwards; 3: before */
	int32_t offset;

	if (is_pair) {
		indexing = field(word, 23, 2);
		offset = signed_field(word, 15, 7) * (4 << (word >> (is_vector ? 30 : 31)));
	} else if ((word & 0x3b200000) == 0x38000000) {
		indexing = field(word, 10, 2);
		offset = signed_field(word, 12, 9);
	} else if ((word & 0x3b000000) == 0x39000000) {
		offset = (int32_t)(field(word, 10, 12) << (word >> 30));
	} else {
		if (on_stack &&
		    (word & 0xbe800000) == 0x0c800000) /* ld1 and its kin, post-indexed */
			instruction->flow = CFI_FLOW_UNKNOWN;
		if (!is_vector)
			note_change(instruction, field(word, 0, 5));
		return;
	}
	if (indexing & 1) {
		note_change(instruction, field(word, 5, 5));
		instruction->growth = on_stack ? -offset : 0;
		offset = indexing == 1 ? -offset : 0;
	}
	note_transfer(instruction, word, field(word, 0, 5), offset);
	if (is_pair)
		note_transfer(instruction, word, field(word, 10, 5), offset + 8);
}

/* In most instructions, register 31 is not SP but zero. */
static bool can_write_sp(uint32_t word)
{
	return (word & 0x3f000000) == 0x11000000 || /* add and sub, immediate */
	       (word & 0x3fe00000) == 0x0b200000 || /* the same, extended register */
	       ((word & 0x1f800000) == 0x12000000 && field(word, 29, 2) != 3) || /* and, orr, eor */
	       (word & 0xffa0f800) == 0x04205000;				 /* addvl, addpl */
}

static void decode_data(uint32_t word, struct cfi_instruction *instruction)
{
	uint32_t target = field(word, 0, 5);

	if ((word & 0xbf8003ff) == 0x910003ff) { /* add or sub sp, sp, #amount */
		int32_t amount = (int32_t)(field(word, 10, 12) << 12 * field(word, 22, 1));

		instruction->growth = field(word, 30, 1) ? amount : -amount;
	} else if (target == SP && can_write_sp(word)) {
		instruction->flow = CFI_FLOW_UNKNOWN;
	} else if (field(word, 25, 3) != 7) { /* not floating point or SIMD */
		instruction->sets_frame = (word & 0xffc003ff) == 0x910003fd && !field(word, 10, 12);
		note_change(instruction, target);
	}
}

struct cfi_instruction cfi_decode_arm64(struct cursor code)
{
	struct cfi_instruction instruction = { .flow = CFI_FLOW_NEXT, .size = 4 };
	uint32_t word = cursor_u32(&code);

	if (code.failed)
		instruction.flow = CFI_FLOW_UNKNOWN;
	else if (!(word >> 16)) /* udf */
		instruction.flow = CFI_FLOW_TRAP;
	else if (field(word, 26, 3) == 5)
		decode_control(word, &instruction);
	else if ((word & 0x0a000000) == 0x08000000)
		decode_memory(word, &instruction);
	else
		decode_data(word, &instruction);
	return instruction;
}
