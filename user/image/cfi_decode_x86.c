// SPDX-License-Identifier: GPL-2.0-only
/* Decodes x86-64 and i386 by the opcode maps of Intel's manual. */
#include "image/cfi_decode.h"

#include <string.h>

#define MAX_SIZE 15
#define SP 4
#define FP 5
#define NONE 0xff
#define REX_W 8
#define REX_R 4
#define REX_X 2
#define REX_B 1

/*
 * The operands of each opcode:
 *	.  none				p  it is a prefix	x  not supported
 *	b  a byte			z  2 or 4 bytes		r  a register in the opcode
 *	m  ModRM; M with b; Z with z	g  ModRM that extends the opcode; G with b; H with z
 *	v  ModRM that names no general register; V with b
 */
static const char one_byte_forms[] = "mmmmbzxxmmmmbzxx"
				     "mmmmbzxxmmmmbzxx"
				     "mmmmbzpxmmmmbzpx"
				     "mmmmbzpxmmmmbzpx"
				     "rrrrrrrrrrrrrrrr"
				     "rrrrrrrrrrrrrrrr"
				     "xxxmppppzZbMxxxx"
				     "bbbbbbbbbbbbbbbb"
				     "GHxGmmmmmmmmxmxx"
				     ".rrrrrrr..x....."
				     "zzzz....bz......"
				     "bbbbbbbbrrrrrrrr"
				     "GGx.xxGHx.xx.bxx"
				     "ggggxxx.vvvvvvvv"
				     "bbbbxxxxzzxbxxxx"
				     "pxpp..gg......gg";

static const char two_byte_forms[] = "xvxxx.xxxxx.xvxx"
				     "vvvvvvvvvvvvvvvv"
				     "xxxxxxxxvvvvvvvv"
				     "x.x.xxxxxxxxxxxx"
				     "mmmmmmmmmmmmmmmm"
				     "vvvvvvvvvvvvvvvv"
				     "vvvvvvvvvvvvvvvv"
				     "VVVVvvv.vvvvvvvv"
				     "zzzzzzzzzzzzzzzz"
				     "vvvvvvvvvvvvvvvv"
				     "xx.mMmxxxxxmMmvm"
				     "mmxmxxmmmxGmmmmm"
				     "mmVmVVVgrrrrrrrr"
				     "vvvvvvvvvvvvvvvv"
				     "vvvvvvvvvvvvvvvv"
				     "vvvvvvvvvvvvvvvx";

#define TWO_BYTE 0x100
#define OTHER_MAP 0x200

struct decoding {
	struct cursor code;
	bool wide, short_operand;
	uint8_t rex;
	unsigned int opcode;
	char form;
	uint8_t modrm;
	uint8_t reg, rm; /* the general registers that it names, or NONE */
	uint8_t base;	 /* of a memory operand that has no index, or NONE */
	int32_t displacement, immediate;
};

static char form_in_map(unsigned int map, uint8_t opcode)
{
	if (map == 1)
		return two_byte_forms[opcode];
	return map == 2 ? 'v' : map == 3 ? 'V' : 'x';
}

/* VEX and EVEX. On i386, the same bytes with other top bits after them are older instructions. */
static void read_vector_opcode(struct decoding *decoding, uint8_t escape)
{
	uint8_t first = cursor_u8(&decoding->code);
	unsigned int map = escape == 0xc5 ? 1 : first & (escape == 0xc4 ? 0x1f : 7);

	cursor_bytes(&decoding->code, escape == 0xc5 ? 0 : escape == 0xc4 ? 1 : 2);

	char form = form_in_map(map, cursor_u8(&decoding->code));

	decoding->opcode = OTHER_MAP;
	decoding->form = form == 'm' ? 'v' : form;
	if ((!decoding->wide && first < 0xc0) || !strchr("vV.", decoding->form))
		decoding->form = 'x';
}

static void read_opcode(struct decoding *decoding)
{
	struct cursor *code = &decoding->code;
	uint8_t byte = cursor_u8(code);

	for (; one_byte_forms[byte] == 'p'; byte = cursor_u8(code)) {
		decoding->short_operand |= byte == 0x66;
		if (byte == 0x67 && !decoding->wide)
			cursor_fail(code);
	}
	if (decoding->wide && byte >> 4 == 4) {
		decoding->rex = byte;
		byte = cursor_u8(code);
	}
	decoding->opcode = byte;
	decoding->form = one_byte_forms[byte];
	if (byte == 0xc4 || byte == 0xc5 || byte == 0x62) {
		read_vector_opcode(decoding, byte);
	} else if (byte == 0x0f) {
		byte = cursor_u8(code);
		decoding->opcode = TWO_BYTE | byte;
		decoding->form = two_byte_forms[byte];
		if (byte == 0x38 || byte == 0x3a)
			decoding->form = form_in_map(byte == 0x38 ? 2 : 3, cursor_u8(code));
	}
}

static uint8_t extended(const struct decoding *decoding, unsigned int number, uint8_t rex_bit)
{
	return (number & 7) | (decoding->rex & rex_bit ? 8 : 0);
}

static void read_modrm(struct decoding *decoding)
{
	struct cursor *code = &decoding->code;
	uint8_t modrm = decoding->modrm = cursor_u8(code), mode = modrm >> 6, base = modrm & 7;

	if (strchr("mMZ", decoding->form))
		decoding->reg = extended(decoding, modrm >> 3, REX_R);
	if (mode == 3) {
		if (!strchr("vV", decoding->form))
			decoding->rm = extended(decoding, modrm, REX_B);
		return;
	}

	uint8_t index = SP; /* which stands for none */

	if (base == SP) {
		uint8_t sib = cursor_u8(code);

		index = extended(decoding, sib >> 3, REX_X);
		base = sib & 7;
	}
	if (index == SP && (mode || base != FP))
		decoding->base = extended(decoding, base, REX_B);
	if (mode == 1)
		decoding->displacement = (int32_t)(int8_t)cursor_u8(code);
	else if (mode == 2 || base == FP)
		decoding->displacement = (int32_t)cursor_u32(code);
}

/* Without REX, the numbers of SP and FP stand for %ah and %ch where an operand is a byte. */
static void drop_byte_registers(struct decoding *decoding)
{
	unsigned int opcode = decoding->opcode;
	bool all_bytes = opcode < TWO_BYTE && opcode % 2 == 0;

	if (decoding->rex)
		return;
	if (all_bytes)
		decoding->reg = NONE;
	if (all_bytes || (opcode | 8) == (TWO_BYTE | 0xbe)) /* movzx and movsx */
		decoding->rm = NONE;
}

static unsigned int extension(const struct decoding *decoding)
{
	return decoding->modrm >> 3 & 7;
}

static size_t immediate_size(const struct decoding *decoding)
{
	size_t usual = decoding->short_operand && !(decoding->rex & REX_W) ? 2 : 4;

	switch (decoding->opcode) {
	case 0xa0 ... 0xa3: /* mov, with a whole address */
		return decoding->wide ? 8 : 4;
	case 0xb8 ... 0xbf: /* mov */
		return decoding->rex & REX_W ? 8 : usual;
	case 0xf6: /* test, among others */
		return extension(decoding) < 2;
	case 0xf7:
		return extension(decoding) < 2 ? usual : 0;
	default:
		return strchr("bMGV", decoding->form)  ? 1
		       : strchr("zZH", decoding->form) ? usual
						       : 0;
	}
}

static void read_operands(struct decoding *decoding)
{
	struct cursor *code = &decoding->code;

	if (decoding->form == 'x' || decoding->form == 'p')
		cursor_fail(code);
	else if (decoding->form == 'r')
		decoding->rm = extended(decoding, decoding->opcode, REX_B);
	else if (!strchr(".bz", decoding->form))
		read_modrm(decoding);
	if (decoding->form != 'r')
		drop_byte_registers(decoding);

	size_t size = immediate_size(decoding);

	if (size == 1)
		decoding->immediate = (int32_t)(int8_t)cursor_u8(code);
	else if (size == 4)
		decoding->immediate = (int32_t)cursor_u32(code);
	else
		cursor_bytes(code, size);
}

static enum cfi_flow indirect_flow(const struct decoding *decoding)
{
	/* jmp through a fixed slot; on i386 also through one at an offset from the GOT in %ebx */
	if (decoding->modrm == 0x25 || (!decoding->wide && decoding->modrm == 0xa3))
		return CFI_FLOW_TAIL_CALL;
	switch (extension(decoding)) {
	case 2:
		return CFI_FLOW_CALL;
	case 4:
		return CFI_FLOW_DISPATCH;
	case 3: /* far */
	case 5:
		return CFI_FLOW_UNKNOWN;
	default:
		return CFI_FLOW_NEXT;
	}
}

static enum cfi_flow flow_of(const struct decoding *decoding)
{
	switch (decoding->opcode) {
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3: /* loop, jrcxz */
	case TWO_BYTE | 0x80 ... TWO_BYTE | 0x8f:
		return CFI_FLOW_BRANCH;
	case 0xe8: /* i386 code calls the next instruction to learn its address */
		return decoding->immediate ? CFI_FLOW_CALL : CFI_FLOW_NEXT;
	case 0xe9:
	case 0xeb:
		return CFI_FLOW_JUMP;
	case 0xc3:
		return CFI_FLOW_RETURN;
	case 0xcc:	      /* int3 */
	case 0xf4:	      /* hlt */
	case TWO_BYTE | 0x0b: /* ud2 */
		return CFI_FLOW_TRAP;
	case 0xff:
		return indirect_flow(decoding);
	default:
		return CFI_FLOW_NEXT;
	}
}

/* Pushes and pops. False for any other instruction. */
static bool note_push(const struct decoding *decoding, struct cfi_instruction *instruction)
{
	int32_t word = decoding->wide ? 8 : 4;

	switch (decoding->opcode) {
	case 0x50 ... 0x57:
		instruction->saved[CFI_SAVED_FP].stored = decoding->rm == FP;
		break;
	case 0xff:
		if (extension(decoding) != 6)
			return false;
		instruction->pushes_memory = true;
		break;
	case 0x68:
	case 0x6a:
	case 0x9c: /* pushf */
	case 0xe8:
		break;
	case 0xc9:
	case 0x58 ... 0x5f:
	case 0x9d: /* popf */
		instruction->leaves = decoding->opcode == 0xc9;
		instruction->saved[CFI_SAVED_FP].may_change = decoding->rm == FP;
		word = -word;
		break;
	default:
		return false;
	}
	instruction->growth = word;
	if (decoding->short_operand || (word < 0 && decoding->rm == SP))
		instruction->flow = CFI_FLOW_UNKNOWN;
	return true;
}

static void note_arithmetic(const struct decoding *decoding, struct cfi_instruction *instruction)
{
	bool whole = decoding->wide ? decoding->rex & REX_W : !decoding->short_operand;
	bool is_mov = decoding->opcode == 0x89 || decoding->opcode == 0x8b;
	bool by_constant = decoding->opcode == 0x81 || decoding->opcode == 0x83;
	uint8_t to = decoding->opcode == 0x89 ? decoding->rm : decoding->reg;
	uint8_t from = decoding->opcode == 0x89 ? decoding->reg : decoding->rm;

	if (whole && decoding->opcode == 0x89 && from == FP && decoding->base == SP) {
		instruction->saved[CFI_SAVED_FP].stored = true;
		instruction->saved[CFI_SAVED_FP].offset = decoding->displacement;
		return;
	}
	instruction->saved[CFI_SAVED_FP].may_change = decoding->reg == FP || decoding->rm == FP;
	if (decoding->reg != SP && decoding->rm != SP)
		return;
	if (is_mov && to != SP)
		instruction->sets_frame = whole && to == FP;
	else if (whole && is_mov && from == FP)
		instruction->leaves = true;
	else if (whole && by_constant && extension(decoding) == 5)
		instruction->growth = decoding->immediate;
	else if (whole && by_constant && !extension(decoding))
		instruction->growth = (int32_t)(0U - decoding->immediate);
	else if (whole && decoding->opcode == 0x8d && decoding->base == SP)
		instruction->growth = (int32_t)(0U - decoding->displacement);
	else
		instruction->flow = CFI_FLOW_UNKNOWN;
}

static bool is_padding(const struct decoding *decoding)
{
	/* i386 has `lea 0(%esi), %esi` and the same with %edi. */
	if (decoding->opcode == 0x8d && !decoding->wide)
		return !decoding->displacement && decoding->reg > FP &&
		       decoding->reg == decoding->base;
	return (decoding->opcode == 0x90 && !decoding->rex) ||
	       decoding->opcode == (TWO_BYTE | 0x1f);
}

struct cfi_instruction cfi_decode_x86(struct cursor code, bool wide)
{
	struct decoding decoding = {
		.code = cursor_over(code.at, MIN(cursor_left(&code), MAX_SIZE)),
		.wide = wide,
		.reg = NONE,
		.rm = NONE,
		.base = NONE,
	};

	read_opcode(&decoding);
	read_operands(&decoding);
	if (decoding.code.failed)
		return (struct cfi_instruction){ .flow = CFI_FLOW_UNKNOWN, .size = 1 };

	struct cfi_instruction instruction = { .flow = flow_of(&decoding),
					       .is_padding = is_padding(&decoding),
					       .size = cursor_offset(&decoding.code) };

	if (instruction.flow != CFI_FLOW_NEXT && decoding.opcode != 0xff)
		instruction.distance = (int64_t)instruction.size + decoding.immediate;
	if (instruction.flow == CFI_FLOW_NEXT && !note_push(&decoding, &instruction))
		note_arithmetic(&decoding, &instruction);
	return instruction;
}
