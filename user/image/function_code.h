/* SPDX-License-Identifier: GPL-2.0-only */
/* A function's instructions, with those of the parts that the compiler moved out of it. */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "image/image.h"
#include "image/operation.h"

#define MAX_FUNCTION_SIZE (16 * MIB)
#define NO_OPERATION UINT32_MAX

struct code_range {
	uint64_t address, size;
	const uint8_t *bytes;
};

/* Set the first three, and zero the rest. It serves the functions of one image. */
struct code_reader {
	struct disassembler *disassembler;
	struct image *image; /* NULL if the code's addresses are not an image's */
	bool is_module;	     /* then the file knows nothing of what lies outside a function */

	struct map returns; /* what is known of callees */
};

struct function_code {
	uint64_t entry;
	VECTOR(struct operation) operations; /* by address */
};

/* `range` is the function or one of its parts, and has 1 to MAX_FUNCTION_SIZE bytes. */
MUST_CHECK struct error *function_code_read(const struct code_reader *reader,
					    const struct code_range *range,
					    struct function_code *code);

/* The index of the instruction that holds the address, or NO_OPERATION. */
uint32_t function_code_around(const struct function_code *code, uint64_t address);

/* The same, if one starts there. */
uint32_t function_code_at(const struct function_code *code, uint64_t address);

/* Whether the instruction after this one is the function's too. */
static inline bool function_code_continues(const struct function_code *code, size_t index)
{
	return index + 1 < code->operations.count &&
	       operation_end(&code->operations.items[index]) ==
		       code->operations.items[index + 1].address;
}

/* Ends the flow at a direct call if the callee's name, or on request its code, says it does. */
MUST_CHECK struct error *code_reader_follow_call(struct code_reader *reader, struct operation *call,
						 bool look_inside);

/* Also serves as SCOPED(function_code_free). */
static inline void function_code_free(struct function_code *code)
{
	vector_free(&code->operations);
}
