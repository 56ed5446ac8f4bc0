// SPDX-License-Identifier: GPL-2.0-only
/* Evaluates DWARF expressions with symbols in the place of registers. */
#include "image/cfi_expression.h"

#include <dwarf.h>

#define MAX_DEPTH 8
#define MAX_SIZE 64 /* it is evaluated for every row that it holds in */
#define DWARF_ARM64_VG 46

struct evaluation {
	struct cursor code;
	struct cfi_machine *machine;
	struct cfi_value stack[MAX_DEPTH];
	unsigned int depth;
};

static unsigned int general_registers(enum hprof_unwind_arch arch)
{
	return arch == HPROF_UNWIND_ARM64 ? 32 : arch == HPROF_UNWIND_I386 ? 8 : 16;
}

uint8_t cfi_register(enum hprof_unwind_arch arch, uint64_t number)
{
	if (arch == HPROF_UNWIND_ARM64 && number == DWARF_ARM64_VG)
		return HPROF_UNWIND_VG;
	return number < general_registers(arch) ? number : CFI_NO_REGISTER;
}

static struct cfi_value sum(uint8_t base, uint64_t offset)
{
	return (struct cfi_value){ .base = base, .offset = offset, .index = CFI_NO_REGISTER };
}

static struct cfi_value constant(uint64_t number)
{
	return sum(CFI_NO_REGISTER, number);
}

static bool is_sum(const struct cfi_value *value)
{
	return value->index == CFI_NO_REGISTER && !value->loaded;
}

static bool is_constant(const struct cfi_value *value)
{
	return value->base == CFI_NO_REGISTER && is_sum(value);
}

static struct cfi_value fail(struct evaluation *evaluation)
{
	cursor_fail(&evaluation->code);
	return constant(0);
}

static void push(struct evaluation *evaluation, struct cfi_value value)
{
	if (evaluation->depth == MAX_DEPTH)
		fail(evaluation);
	else
		evaluation->stack[evaluation->depth++] = value;
}

static struct cfi_value pop(struct evaluation *evaluation)
{
	return evaluation->depth ? evaluation->stack[--evaluation->depth] : fail(evaluation);
}

static struct cfi_value read_register(struct evaluation *evaluation, uint64_t number)
{
	enum hprof_unwind_arch arch = evaluation->machine->arch;
	uint8_t base =
		number == general_registers(arch) ? HPROF_UNWIND_PC : cfi_register(arch, number);

	if (base == CFI_NO_REGISTER)
		return fail(evaluation);
	return sum(base, cursor_signed_varint(&evaluation->code));
}

static struct cfi_value add(struct evaluation *evaluation, struct cfi_value a, struct cfi_value b)
{
	if (is_constant(&a) || is_constant(&b)) {
		struct cfi_value total = is_constant(&b) ? a : b;

		*(total.loaded ? &total.addend : &total.offset) +=
			is_constant(&b) ? b.offset : a.offset;
		return total;
	}
	if (a.loaded || b.loaded || (a.base != CFI_NO_REGISTER && b.base != CFI_NO_REGISTER) ||
	    (a.index != CFI_NO_REGISTER && b.index != CFI_NO_REGISTER))
		return fail(evaluation);
	return (struct cfi_value){ .base = MIN(a.base, b.base),
				   .index = MIN(a.index, b.index),
				   .offset = a.offset + b.offset,
				   .scale = a.scale + b.scale };
}

static struct cfi_value multiply(struct evaluation *evaluation, struct cfi_value a,
				 struct cfi_value b)
{
	struct cfi_value term = is_constant(&b) ? a : b, factor = is_constant(&b) ? b : a;

	if (!is_sum(&term) || !is_constant(&factor))
		return fail(evaluation);
	return (struct cfi_value){ .base = CFI_NO_REGISTER,
				   .index = term.base,
				   .offset = term.offset * factor.offset,
				   .scale = term.base == CFI_NO_REGISTER ? 0 : factor.offset };
}

static struct cfi_value combine(struct evaluation *evaluation, uint8_t opcode)
{
	struct cfi_value b = pop(evaluation), a = pop(evaluation);

	if (opcode == DW_OP_plus)
		return add(evaluation, a, b);
	if (opcode == DW_OP_mul)
		return multiply(evaluation, a, b);
	if (!is_constant(&b))
		return fail(evaluation);
	if (opcode == DW_OP_minus)
		return add(evaluation, a, constant(-b.offset));
	if (opcode == DW_OP_and && a.base == HPROF_UNWIND_PC && is_sum(&a) &&
	    b.offset < CFI_PC_PERIOD) {
		evaluation->machine->used_phase = true;
		a = constant(a.offset + evaluation->machine->phase);
	}
	if (!is_constant(&a))
		return fail(evaluation);
	switch (opcode) {
	case DW_OP_and:
		return constant(a.offset & b.offset);
	case DW_OP_shl:
		return constant(b.offset < 64 ? a.offset << b.offset : 0);
	case DW_OP_ge:
		return constant((int64_t)a.offset >= (int64_t)b.offset);
	default:
		return fail(evaluation);
	}
}

static struct cfi_value load(struct evaluation *evaluation)
{
	struct cfi_value value = pop(evaluation);

	if (value.loaded)
		return fail(evaluation);
	value.loaded = true;
	return value;
}

static struct cfi_value compute(struct evaluation *evaluation, uint8_t opcode)
{
	struct cursor *code = &evaluation->code;

	switch (opcode) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return constant(opcode - DW_OP_lit0);
	case DW_OP_const1u:
		return constant(cursor_u8(code));
	case DW_OP_const1s:
		return constant((int8_t)cursor_u8(code));
	case DW_OP_const2u:
		return constant(cursor_u16(code));
	case DW_OP_const2s:
		return constant((int16_t)cursor_u16(code));
	case DW_OP_const4u:
		return constant(cursor_u32(code));
	case DW_OP_const4s:
		return constant((int32_t)cursor_u32(code));
	case DW_OP_constu:
		return constant(cursor_varint(code));
	case DW_OP_consts:
		return constant(cursor_signed_varint(code));
	case DW_OP_breg0 ... DW_OP_breg31:
		return read_register(evaluation, opcode - DW_OP_breg0);
	case DW_OP_bregx:
		return read_register(evaluation, cursor_varint(code));
	case DW_OP_deref:
		return load(evaluation);
	case DW_OP_plus_uconst:
		push(evaluation, constant(cursor_varint(code)));
		return combine(evaluation, DW_OP_plus);
	default:
		return combine(evaluation, opcode);
	}
}

bool cfi_expression_reduce(struct cursor code, bool of_column, struct cfi_machine *machine,
			   struct cfi_value *value)
{
	struct evaluation evaluation = { .code = code, .machine = machine };

	if (cursor_left(&code) > MAX_SIZE)
		return false;
	if (of_column)
		push(&evaluation, sum(HPROF_UNWIND_CFA, 0));
	while (cursor_left(&evaluation.code)) {
		uint8_t opcode = cursor_u8(&evaluation.code);

		if (opcode == DW_OP_drop)
			pop(&evaluation);
		else if (opcode != DW_OP_nop)
			push(&evaluation, compute(&evaluation, opcode));
	}
	*value = pop(&evaluation);
	return !evaluation.code.failed && value->base <= HPROF_UNWIND_CFA &&
	       value->index != HPROF_UNWIND_PC && value->index != HPROF_UNWIND_CFA;
}
