/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What an instruction does, as far as loops go. It is told by the encoding, which is several times
 * as fast as Capstone, and also knows AVX-512 and SVE.
 */
#pragma once

#include "image/cfi_decode.h"
#include "image/disassembler.h"

enum operation_trait {
	OPERATION_VECTOR = 1 << 0,
	OPERATION_FLOAT = 1 << 1, /* arithmetic, and no mere move or conversion */
	OPERATION_DIVIDES = 1 << 2,
	OPERATION_CALLS = 1 << 3,
	OPERATION_PADS = 1 << 4,
	OPERATION_POPS = 1 << 5,
};

struct operation {
	uint64_t address;
	const uint8_t *bytes;
	int32_t distance; /* to its target; 0 for an indirect call */
	uint8_t size;
	uint8_t flow; /* enum cfi_flow, but never unknown */
	uint8_t traits;
	uint8_t vector_bytes;
};

/* The first instruction of `size` > 0 bytes. */
struct operation operation_decode(struct disassembler *disassembler, const uint8_t *code,
				  size_t size, uint64_t address);

/* For operation_decode(). They add to the traits. */
void operation_classify_x86(struct operation *operation, bool wide);
void operation_classify_arm64(struct operation *operation);

static inline bool operation_jumps(const struct operation *operation)
{
	return operation->flow == CFI_FLOW_BRANCH || operation->flow == CFI_FLOW_JUMP;
}

static inline bool operation_goes_on(const struct operation *operation)
{
	return operation->flow < CFI_FLOW_JUMP;
}

static inline uint64_t operation_target(const struct operation *operation)
{
	return operation->address + (uint64_t)(int64_t)operation->distance;
}

static inline uint64_t operation_end(const struct operation *operation)
{
	return operation->address + operation->size;
}

/* An arm64 instruction; 0 for what is left of one. */
static inline uint32_t operation_word(const struct operation *operation)
{
	struct cursor code = cursor_over(operation->bytes, operation->size);

	return cursor_u32(&code);
}
