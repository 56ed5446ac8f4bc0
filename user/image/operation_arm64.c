// SPDX-License-Identifier: GPL-2.0-only
/*
 * Classes A64 instructions by the encoding groups of the Arm architecture manual. Scalar code also
 * copies and sets whole vector registers, so that does not count as vector code.
 */
#include "image/operation.h"

#define VECTOR_FLOAT (OPERATION_VECTOR | OPERATION_FLOAT)
#define FLOAT_DIVISION (OPERATION_FLOAT | OPERATION_DIVIDES)
#define VECTOR_DIVISION (OPERATION_VECTOR | FLOAT_DIVISION)

/* The first that matches holds. Without `bytes`, bit 30 chooses between 8 and 16. */
static const struct pattern {
	uint32_t mask, bits;
	uint8_t traits, bytes;
} patterns[] = {
	/* SVE, whose vectors have 16 bytes or more */
	{ 0xff3ee000, 0x650c8000, VECTOR_DIVISION, 16 },
	{ 0xff3fe000, 0x650da000, VECTOR_DIVISION, 16 },  /* fsqrt */
	{ 0xff38e000, 0x6508a000, OPERATION_VECTOR, 16 }, /* conversions */
	{ 0xff30e000, 0x6510a000, OPERATION_VECTOR, 16 },
	{ 0xff204000, 0x65004000, OPERATION_VECTOR, 16 }, /* comparisons */
	{ 0xff3ce000, 0x65102000, OPERATION_VECTOR, 16 },
	{ 0xfe000000, 0x64000000, VECTOR_FLOAT, 16 },
	{ 0xff3ce000, 0x04140000, OPERATION_VECTOR | OPERATION_DIVIDES, 16 },
	{ 0xff20e000, 0x0420e000, 0, 0 }, /* cntd and incd, on general registers */
	{ 0xff20f000, 0x04205000, 0, 0 }, /* addvl */
	{ 0xff20e000, 0x25200000, 0, 0 }, /* whilelo */
	{ 0xff204000, 0x25004000, 0, 0 }, /* ptrue, and others on predicates alone */
	{ 0x1e000000, 0x04000000, OPERATION_VECTOR, 16 },

	/* Loads and stores */
	{ 0xbe000000, 0x0c000000, OPERATION_VECTOR, 0 },  /* ld1 to ld4 */
	{ 0xfe000000, 0xac000000, OPERATION_VECTOR, 16 }, /* two q registers */
	{ 0xfe800000, 0x3c800000, OPERATION_VECTOR, 16 }, /* one */

	/* Advanced SIMD */
	{ 0x9ff80400, 0x0f000400, 0, 0 }, /* movi */
	{ 0xbfa0fc00, 0x2e20fc00, VECTOR_DIVISION, 0 },
	{ 0xbfe0fc00, 0x2e403c00, VECTOR_DIVISION, 0 },	 /* in half precision */
	{ 0xbfa7fc00, 0x2ea1f800, VECTOR_DIVISION, 0 },	 /* fsqrt */
	{ 0x9f20f400, 0x0e20e400, OPERATION_VECTOR, 0 }, /* comparisons */
	{ 0x9f20c400, 0x0e20c400, VECTOR_FLOAT, 0 },	 /* three registers */
	{ 0x9f60c400, 0x0e400400, VECTOR_FLOAT, 0 },	 /* in half precision */
	{ 0xbf20c400, 0x2e00c400, VECTOR_FLOAT, 0 },	 /* fcmla, fcadd */
	{ 0x9f003400, 0x0f001000, VECTOR_FLOAT, 0 },	 /* by an element */
	{ 0x9f3fec00, 0x0e218800, VECTOR_FLOAT, 0 },	 /* frint */
	{ 0x9fbffc00, 0x0ea1d800, VECTOR_FLOAT, 0 },	 /* frecpe, frsqrte */
	{ 0x9e000000, 0x0e000000, OPERATION_VECTOR, 0 },

	/* Scalars */
	{ 0xff20fc00, 0x1e201800, FLOAT_DIVISION, 0 },
	{ 0xff3ffc00, 0x1e21c000, FLOAT_DIVISION, 0 },	/* fsqrt */
	{ 0xff200c00, 0x1e200800, OPERATION_FLOAT, 0 }, /* two sources */
	{ 0xff000000, 0x1f000000, OPERATION_FLOAT, 0 }, /* three */
	{ 0xff3c7c00, 0x1e244000, OPERATION_FLOAT, 0 }, /* frint */
	{ 0xdf20d400, 0x5e20d400, OPERATION_FLOAT, 0 }, /* fabd, frecps and others */
	{ 0xdf003400, 0x5f001000, OPERATION_FLOAT, 0 }, /* by an element */
	{ 0x7fe0f800, 0x1ac00800, OPERATION_DIVIDES, 0 },
};

/* It is an orr of a register with itself. */
static bool is_vector_copy(uint32_t word)
{
	return (word & 0xbfe0fc00) == 0x0ea01c00 && (word >> 5 & 31) == (word >> 16 & 31);
}

void operation_classify_arm64(struct operation *operation)
{
	uint32_t word = operation_word(operation);

	if (is_vector_copy(word))
		return;
	for (const struct pattern *at = patterns; at < patterns + ARRAY_SIZE(patterns); at++) {
		if ((word & at->mask) != at->bits)
			continue;
		operation->traits |= at->traits;
		if (at->traits & OPERATION_VECTOR)
			operation->vector_bytes = at->bytes ?: 8 << (word >> 30 & 1);
		return;
	}
}
