// SPDX-License-Identifier: GPL-2.0-only
/* Capstone, and a way past the instructions that are newer than it is. */
#include "image/disassembler.h"

#include <capstone/capstone.h>
#include <elf.h>
#include <string.h>

#include "image/cfi_decode.h"

#define X86_MAX_INSTRUCTION 15
#define ARM64_INSTRUCTION 4

#define VEX2 0xc5
#define VEX3 0xc4
#define EVEX 0x62
#define MAP_0F 1
#define MAP_0F3A 3
#define VZEROUPPER 0x77

struct disassembler {
	csh handle;
	cs_insn *decoded;
	unsigned int machine;
	char raw[X86_MAX_INSTRUCTION * sizeof("0x00, ")];
};

unsigned int machine_of_architecture(const char *architecture)
{
	if (!strcmp(architecture, "x86_64"))
		return EM_X86_64;
	return !strcmp(architecture, "aarch64") ? EM_AARCH64 : EM_NONE;
}

static cs_err open_capstone(unsigned int machine, csh *handle)
{
	switch (machine) {
	case EM_X86_64:
		return cs_open(CS_ARCH_X86, CS_MODE_64, handle);
	case EM_386:
		return cs_open(CS_ARCH_X86, CS_MODE_32, handle);
	case EM_AARCH64:
		return cs_open(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, handle);
	default:
		return CS_ERR_ARCH;
	}
}

struct error *disassembler_open(unsigned int machine, enum assembly_syntax syntax,
				struct disassembler **disassembler)
{
	SCOPED(drop_disassembler) struct disassembler *new = calloc(1, sizeof(*new));

	TRY_ALLOC(new);
	new->machine = machine;
	if (open_capstone(machine, &new->handle))
		return error_new(
			"cannot disassemble code for ELF machine %u; only x86-64, i386 and "
			"arm64 are known",
			machine);
	cs_option(new->handle, CS_OPT_DETAIL, CS_OPT_ON);
	if (machine != EM_AARCH64 && syntax == SYNTAX_ATT)
		cs_option(new->handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
	TRY_ALLOC(new->decoded = cs_malloc(new->handle));
	*disassembler = take(new);
	return NULL;
}

void disassembler_close(struct disassembler *disassembler)
{
	if (disassembler->decoded)
		cs_free(disassembler->decoded, 1);
	if (disassembler->handle)
		cs_close(&disassembler->handle);
	free(disassembler);
}

unsigned int disassembler_machine(const struct disassembler *disassembler)
{
	return disassembler->machine;
}

/* The ModRM byte, and the SIB byte and displacement that it calls for. */
static size_t addressing_size(const uint8_t *modrm)
{
	unsigned int mode = *modrm >> 6, base = *modrm & 7;
	bool has_sib = base == 4;

	if (mode == 3)
		return 1;
	if (has_sib)
		base = modrm[1] & 7;
	return 1 + has_sib + (mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0);
}

static bool has_immediate(unsigned int map, uint8_t opcode)
{
	return map == MAP_0F3A ||
	       (map == MAP_0F && ((opcode >= 0x70 && opcode <= 0x73) || opcode == 0xc2 ||
				  (opcode >= 0xc4 && opcode <= 0xc6)));
}

/*
 * The size of an instruction with a VEX or EVEX prefix, or 0. Capstone lacks much of AVX-512, but
 * the encoding is regular, and with the right size the instructions that follow are right too.
 */
static size_t vector_instruction_size(const uint8_t *code, size_t size, bool is_32bit)
{
	uint8_t bytes[X86_MAX_INSTRUCTION] = { 0 };

	memcpy(bytes, code, MIN(size, sizeof(bytes)));

	size_t prefix = bytes[0] == VEX2 ? 2 : bytes[0] == VEX3 ? 3 : bytes[0] == EVEX ? 4 : 0;
	unsigned int map = bytes[0] == VEX2 ? MAP_0F : bytes[1] & (bytes[0] == EVEX ? 0x07 : 0x1f);
	uint8_t opcode = bytes[prefix];

	/* On i386 these bytes also begin lds, les and bound, which take memory operands. */
	if (!prefix || (is_32bit && bytes[1] < 0xc0))
		return 0;
	if (map == MAP_0F && opcode == VZEROUPPER)
		return prefix + 1;
	return prefix + 1 + addressing_size(bytes + prefix + 1) + has_immediate(map, opcode);
}

static struct instruction raw_bytes(struct disassembler *disassembler, const uint8_t *code,
				    size_t size)
{
	char *end = disassembler->raw;

	if (disassembler->machine == EM_AARCH64 && size == ARM64_INSTRUCTION) {
		sprintf(end, "0x%02x%02x%02x%02x", code[3], code[2], code[1], code[0]);
		return (struct instruction){ .size = size, .mnemonic = ".inst", .operands = end };
	}
	for (size_t i = 0; i < size; i++)
		end += sprintf(end, "%s0x%02x", i ? ", " : "", code[i]);
	return (struct instruction){ .size = size,
				     .mnemonic = ".byte",
				     .operands = disassembler->raw };
}

static bool find_target(const struct disassembler *disassembler, uint64_t *target)
{
	const cs_insn *decoded = disassembler->decoded;

	if (!cs_insn_group(disassembler->handle, decoded, CS_GRP_BRANCH_RELATIVE))
		return false;
	if (disassembler->machine == EM_AARCH64) {
		const cs_arm64 *arm64 = &decoded->detail->arm64;
		const cs_arm64_op *last = &arm64->operands[MAX(arm64->op_count, 1) - 1];

		*target = last->imm;
		return last->type == ARM64_OP_IMM;
	}
	*target = decoded->detail->x86.operands[0].imm;
	return decoded->detail->x86.operands[0].type == X86_OP_IMM;
}

struct instruction disassembler_decode(struct disassembler *disassembler, const uint8_t *code,
				       size_t size, uint64_t address)
{
	bool is_arm64 = disassembler->machine == EM_AARCH64;
	size_t known_size =
		is_arm64 ? ARM64_INSTRUCTION
			 : vector_instruction_size(code, size, disassembler->machine == EM_386);
	cs_insn *decoded = disassembler->decoded;
	const uint8_t *next = code;
	size_t left = size;

	if (!cs_disasm_iter(disassembler->handle, &next, &left, &address, decoded) ||
	    (known_size && decoded->size != known_size)) {
		if (!known_size)
			known_size = cfi_decode_x86(cursor_over(code, size),
						    disassembler->machine == EM_X86_64)
					     .size;
		return raw_bytes(disassembler, code, MIN(known_size, size));
	}

	struct instruction instruction = { .size = decoded->size,
					   .mnemonic = decoded->mnemonic,
					   .operands = decoded->op_str };

	instruction.is_call = is_arm64 ? decoded->id == ARM64_INS_BL || decoded->id == ARM64_INS_BLR
				       : decoded->id == X86_INS_CALL;
	instruction.has_target = find_target(disassembler, &instruction.target);
	return instruction;
}
