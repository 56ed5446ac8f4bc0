// SPDX-License-Identifier: GPL-2.0-only
/* The unwinder's decoders, and Capstone for the few instructions that they pass over. */
#include "image/operation.h"

#include <elf.h>

#define X86_RETURN_AND_POP 0xc2
#define ARM64_NOP 0xd503201f
#define ARM64_INDIRECT_GROUP 0x6b /* the top seven bits of br, ret and eret */

static void decode_unknown(struct disassembler *disassembler, struct operation *operation,
			   size_t size)
{
	bool leaves;

	operation->size =
		disassembler_decode(disassembler, operation->bytes, size, operation->address).size;
	if (disassembler_machine(disassembler) == EM_AARCH64)
		leaves = operation_word(operation) >> 25 == ARM64_INDIRECT_GROUP;
	else
		leaves = *operation->bytes == X86_RETURN_AND_POP;
	operation->flow = leaves ? CFI_FLOW_RETURN : CFI_FLOW_NEXT;
	operation->distance = 0;
}

struct operation operation_decode(struct disassembler *disassembler, const uint8_t *code,
				  size_t size, uint64_t address)
{
	unsigned int machine = disassembler_machine(disassembler);
	struct cfi_instruction decoded =
		machine == EM_AARCH64 ? cfi_decode_arm64(cursor_over(code, size))
				      : cfi_decode_x86(cursor_over(code, size), machine != EM_386);
	struct operation operation = {
		.address = address,
		.bytes = code,
		.distance = (int32_t)decoded.distance,
		.size = decoded.size,
		.flow = decoded.flow,
	};

	if (decoded.flow == CFI_FLOW_UNKNOWN)
		decode_unknown(disassembler, &operation, size);
	if (decoded.flow == CFI_FLOW_CALL)
		operation.traits |= OPERATION_CALLS;
	if (decoded.growth < 0)
		operation.traits |= OPERATION_POPS;
	if (machine == EM_AARCH64 ? operation_word(&operation) == ARM64_NOP : decoded.is_padding)
		operation.traits |= OPERATION_PADS;
	if (machine == EM_AARCH64)
		operation_classify_arm64(&operation);
	else
		operation_classify_x86(&operation, machine != EM_386);
	return operation;
}
