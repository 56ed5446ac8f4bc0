// SPDX-License-Identifier: GPL-2.0-only
/*
 * Classes x86 instructions by the opcode maps of Intel's manual. Scalar code also uses the packed
 * forms that copy, clear, negate or mask one xmm register, so those do not count as vector code.
 */
#include "image/operation.h"

#define XMM_BYTES 16
#define ZMM_BYTES 64
#define VECTOR_FLOAT (OPERATION_VECTOR | OPERATION_FLOAT)

/* As VEX numbers them. */
enum mandatory_prefix {
	PREFIX_NONE,
	PREFIX_66,
	PREFIX_F3,
	PREFIX_F2
};

enum opcode_map {
	MAP_ONE_BYTE,
	MAP_0F,
	MAP_0F38,
	MAP_0F3A,
	MAP_HALF_0F = 5, /* half precision, laid out as the second and third */
	MAP_HALF_0F38
};

struct encoding {
	unsigned int map, prefix, vector_bytes;
	bool is_evex;
	uint8_t opcode, modrm;
};

static bool has_only_registers(const struct encoding *encoding)
{
	return encoding->modrm >= 0xc0;
}

static unsigned int extension(const struct encoding *encoding)
{
	return encoding->modrm >> 3 & 7;
}

static struct encoding read_vector_encoding(struct cursor *code, uint8_t escape)
{
	uint8_t first = cursor_u8(code), second = escape == 0xc5 ? first : cursor_u8(code);
	uint8_t third = escape == 0x62 ? cursor_u8(code) : 0;
	struct encoding encoding = {
		.map = escape == 0xc5 ? MAP_0F : first & (escape == 0x62 ? 7 : 0x1f),
		.prefix = second & 3,
		.is_evex = escape == 0x62,
	};

	encoding.opcode = cursor_u8(code);
	encoding.modrm = cursor_u8(code);
	if (!encoding.is_evex)
		encoding.vector_bytes = XMM_BYTES << (second >> 2 & 1);
	else if ((third & 0x10) &&
		 has_only_registers(&encoding)) /* the bits then say how to round */
		encoding.vector_bytes = ZMM_BYTES;
	else
		encoding.vector_bytes = XMM_BYTES << MIN(third >> 5 & 3, 2);
	return encoding;
}

static bool is_prefix(uint8_t byte, bool wide)
{
	return (byte & 0xe7) == 0x26 || (byte & 0xfc) == 0x64 || (byte & 0xfe) == 0xf2 ||
	       byte == 0xf0 || (wide && byte >> 4 == 4);
}

static struct encoding read_encoding(struct cursor code, bool wide)
{
	struct encoding encoding = { .vector_bytes = XMM_BYTES };
	uint8_t byte;

	while (is_prefix(byte = cursor_u8(&code), wide))
		if ((byte & 0xfe) == 0xf2)
			encoding.prefix = byte == 0xf3 ? PREFIX_F3 : PREFIX_F2;
		else if (byte == 0x66 && !encoding.prefix)
			encoding.prefix = PREFIX_66;
	if ((byte == 0xc4 || byte == 0xc5 || byte == 0x62) && cursor_left(&code) &&
	    (wide || *code.at >= 0xc0))
		return read_vector_encoding(&code, byte);
	if (byte == 0x0f) {
		byte = cursor_u8(&code);
		encoding.map = byte == 0x38 ? MAP_0F38 : byte == 0x3a ? MAP_0F3A : MAP_0F;
		if (encoding.map != MAP_0F)
			byte = cursor_u8(&code);
	}
	encoding.opcode = byte;
	encoding.modrm = cursor_u8(&code);
	return encoding;
}

static unsigned int traits_in_one_byte_map(const struct encoding *encoding)
{
	unsigned int divides = extension(encoding) >= 6 ? OPERATION_DIVIDES : 0;

	switch (encoding->opcode) {
	case 0xf6:
	case 0xf7:
		return divides;
	case 0xda: /* x87, with an integer in memory; else conditional moves */
		if (has_only_registers(encoding))
			return 0;
		__attribute__((fallthrough));
	case 0xd8:
	case 0xdc:
	case 0xde: /* 2 and 3 compare */
		return (extension(encoding) | 1) == 3 ? 0 : OPERATION_FLOAT | divides;
	case 0xd9:
		return encoding->modrm == 0xfa ? OPERATION_FLOAT | OPERATION_DIVIDES : 0;
	default:
		return 0;
	}
}

static unsigned int traits_in_0f(const struct encoding *encoding)
{
	unsigned int if_packed = encoding->prefix <= PREFIX_66 ? OPERATION_VECTOR : 0;
	bool is_narrow = encoding->vector_bytes == XMM_BYTES;
	unsigned int if_no_copy = is_narrow && has_only_registers(encoding) ? 0 : OPERATION_VECTOR;

	switch (encoding->opcode) {
	case 0x51: /* sqrt */
	case 0x5e:
		return if_packed | OPERATION_FLOAT | OPERATION_DIVIDES;
	case 0x52 ... 0x53: /* rsqrt, rcp */
	case 0x58 ... 0x59: /* add, mul */
	case 0x5c ... 0x5d: /* sub, min */
	case 0x5f:	    /* max */
		return if_packed | OPERATION_FLOAT;
	case 0x7c ... 0x7d: /* hadd, hsub */
	case 0xd0:	    /* addsub */
		return VECTOR_FLOAT;
	case 0x10 ... 0x11: /* movups, movss */
	case 0x28 ... 0x29:
		return if_packed & if_no_copy;
	case 0x6f: /* movdqa */
	case 0x7f:
		return if_no_copy;
	case 0x54 ... 0x57: /* andps to xorps */
		return is_narrow ? 0 : OPERATION_VECTOR;
	case 0xef: /* pxor */
		return extension(encoding) == (encoding->modrm & 7U) ? if_no_copy
								     : OPERATION_VECTOR;
	case 0x5a: /* conversions */
	case 0x78 ... 0x79:
	case 0xc2: /* cmp */
		return if_packed;
	case 0x12 ... 0x17:
	case 0x2b:
	case 0x50:
	case 0x5b:
	case 0x60 ... 0x6d:
	case 0x70 ... 0x76:
	case 0x7a:
	case 0xc4 ... 0xc6:
	case 0xd1 ... 0xd5:
	case 0xd7 ... 0xee:
	case 0xf0 ... 0xfe:
		return OPERATION_VECTOR;
	default:
		return 0;
	}
}

/* Of these pairs of opcodes, the even one is packed. */
static unsigned int paired_float(const struct encoding *encoding)
{
	return encoding->opcode % 2 ? OPERATION_FLOAT : VECTOR_FLOAT;
}

static unsigned int traits_in_0f38(const struct encoding *encoding)
{
	switch (encoding->opcode) {
	case 0x96 ... 0x97: /* fmaddsub */
	case 0xa6 ... 0xa7:
	case 0xb6 ... 0xb7:
		return VECTOR_FLOAT;
	case 0x98 ... 0x9f: /* fmadd and its kin */
	case 0xa8 ... 0xaf:
	case 0xb8 ... 0xbf:
		return paired_float(encoding);
	case 0x2c ... 0x2d: /* scalef, getexp, rcp14, rsqrt14 */
	case 0x42 ... 0x43:
	case 0x4c ... 0x4f:
		return encoding->is_evex ? paired_float(encoding) : OPERATION_VECTOR;
	case 0x80 ... 0x82: /* invpcid and its kin */
	case 0xe0 ... 0xff: /* crc32, BMI and others on general registers */
		return 0;
	default:
		return OPERATION_VECTOR;
	}
}

static unsigned int traits_in_0f3a(const struct encoding *encoding)
{
	switch (encoding->opcode) {
	case 0x08 ... 0x09: /* round */
	case 0x40 ... 0x41: /* dpps */
		return VECTOR_FLOAT;
	case 0x0a ... 0x0b:
		return OPERATION_FLOAT;
	case 0x26 ... 0x27: /* getmant, range, fixupimm, reduce */
	case 0x50 ... 0x57:
		return paired_float(encoding);
	case 0x30 ... 0x33: /* kshift */
	case 0x67:	    /* fpclassss */
	case 0xf0:	    /* rorx */
		return 0;
	default:
		return OPERATION_VECTOR;
	}
}

static unsigned int traits_of(const struct encoding *encoding)
{
	switch (encoding->map) {
	case MAP_ONE_BYTE:
		return traits_in_one_byte_map(encoding);
	case MAP_0F:
	case MAP_HALF_0F:
		return traits_in_0f(encoding);
	case MAP_0F38:
	case MAP_HALF_0F38:
		return traits_in_0f38(encoding);
	case MAP_0F3A:
		return traits_in_0f3a(encoding);
	default:
		return 0;
	}
}

void operation_classify_x86(struct operation *operation, bool wide)
{
	struct encoding encoding =
		read_encoding(cursor_over(operation->bytes, operation->size), wide);

	operation->traits |= traits_of(&encoding);
	if (operation->traits & OPERATION_VECTOR)
		operation->vector_bytes = encoding.vector_bytes;
}
