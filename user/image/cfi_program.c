// SPDX-License-Identifier: GPL-2.0-only
/* The interpreter of DW_CFA_ instructions. */
#include "image/cfi_program.h"

#include <dwarf.h>

#define OPERAND_MASK 0x3f /* of the three instructions that hold one in their first byte */
#define CFA_AARCH64_NEGATE_RA_STATE_WITH_PC 0x2c

static int64_t scaled(const struct cfi_program *program, uint64_t factored)
{
	return (int64_t)(factored * (uint64_t)program->section->common.data_factor);
}

static uint32_t skip_expression(struct cursor *code)
{
	size_t position = cursor_offset(code);

	cursor_bytes(code, cursor_varint(code));
	return position;
}

static void restore(struct cfi_program *program, uint64_t column)
{
	if (column < CFI_COLUMNS)
		cfi_row_set(&program->row, column, program->initial.columns[column].how,
			    program->initial.columns[column].value);
}

/* Those whose first operand is a column. */
static void run_column_instruction(struct cfi_program *program, uint8_t opcode)
{
	struct cursor *code = &program->code;
	struct cfi_row *row = &program->row;
	uint64_t column = cursor_varint(code);

	switch (opcode) {
	case DW_CFA_offset_extended:
		cfi_row_set(row, column, CFI_AT_OFFSET, scaled(program, cursor_varint(code)));
		break;
	case DW_CFA_offset_extended_sf:
		cfi_row_set(row, column, CFI_AT_OFFSET,
			    scaled(program, cursor_signed_varint(code)));
		break;
	case DW_CFA_GNU_negative_offset_extended:
		cfi_row_set(row, column, CFI_AT_OFFSET, scaled(program, -cursor_varint(code)));
		break;
	case DW_CFA_val_offset:
		cfi_row_set(row, column, CFI_IS_OFFSET, scaled(program, cursor_varint(code)));
		break;
	case DW_CFA_val_offset_sf:
		cfi_row_set(row, column, CFI_IS_OFFSET,
			    scaled(program, cursor_signed_varint(code)));
		break;
	case DW_CFA_restore_extended:
		restore(program, column);
		break;
	case DW_CFA_undefined:
		cfi_row_set(row, column, CFI_UNDEFINED, 0);
		break;
	case DW_CFA_same_value:
		cfi_row_set(row, column, CFI_SAME, 0);
		break;
	case DW_CFA_register:
		cfi_row_set(row, column, CFI_IN_REGISTER, (int64_t)cursor_varint(code));
		break;
	case DW_CFA_expression:
		cfi_row_set(row, column, CFI_AT_EXPRESSION, skip_expression(code));
		break;
	case DW_CFA_val_expression:
		cfi_row_set(row, column, CFI_IS_EXPRESSION, skip_expression(code));
		break;
	default:
		cursor_fail(code);
	}
}

static void run_row_instruction(struct cfi_program *program, uint8_t opcode)
{
	struct cursor *code = &program->code;
	struct cfi_row *row = &program->row;

	switch (opcode) {
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_register:
		row->cfa_register = cursor_varint(code);
		row->cfa_expression = 0;
		if (opcode == DW_CFA_def_cfa)
			row->cfa_offset = (int64_t)cursor_varint(code);
		else if (opcode == DW_CFA_def_cfa_sf)
			row->cfa_offset = scaled(program, cursor_signed_varint(code));
		break;
	case DW_CFA_def_cfa_offset:
		row->cfa_offset = (int64_t)cursor_varint(code);
		break;
	case DW_CFA_def_cfa_offset_sf:
		row->cfa_offset = scaled(program, cursor_signed_varint(code));
		break;
	case DW_CFA_def_cfa_expression:
		row->cfa_expression = skip_expression(code);
		break;
	case DW_CFA_remember_state:
		if (program->remembered_count == CFI_MAX_REMEMBERED)
			cursor_fail(code);
		else
			program->remembered[program->remembered_count++] = *row;
		break;
	case DW_CFA_restore_state:
		if (program->remembered_count)
			*row = program->remembered[--program->remembered_count];
		else
			cursor_fail(code);
		break;
	case DW_CFA_GNU_args_size:
		cursor_varint(code);
		break;
	/* The walker strips every return address, so it need not know which are signed. */
	case DW_CFA_AARCH64_negate_ra_state:
	case CFA_AARCH64_NEGATE_RA_STATE_WITH_PC:
	case DW_CFA_nop:
		break;
	default:
		run_column_instruction(program, opcode);
	}
}

/* Returns by how many bytes of code the instruction advances. */
static uint64_t run_instruction(struct cfi_program *program)
{
	const struct cfi_common *common = &program->section->common;
	struct cursor *code = &program->code;
	uint8_t opcode = cursor_u8(code), operand = opcode & OPERAND_MASK;

	switch (opcode > OPERAND_MASK ? opcode - operand : opcode) {
	case DW_CFA_advance_loc:
		return operand * common->code_factor;
	case DW_CFA_advance_loc1:
		return cursor_u8(code) * common->code_factor;
	case DW_CFA_advance_loc2:
		return cursor_u16(code) * common->code_factor;
	case DW_CFA_advance_loc4:
		return cursor_u32(code) * common->code_factor;
	case DW_CFA_set_loc:
		return cfi_section_pointer(program->section, code, common->pointer_encoding) -
		       program->address - program->start;
	case DW_CFA_offset:
		cfi_row_set(&program->row, operand, CFI_AT_OFFSET,
			    scaled(program, cursor_varint(code)));
		return 0;
	case DW_CFA_restore:
		restore(program, operand);
		return 0;
	default:
		run_row_instruction(program, opcode);
		return 0;
	}
}

void cfi_program_start(struct cfi_program *program, const struct cfi_section *section,
		       const struct cfi_description *description)
{
	program->section = section;
	program->address = description->address;
	program->size = description->size;
	program->start = 0;
	program->end = 0;
	program->remembered_count = 0;
	program->initial = (struct cfi_row){ .cfa_register = UINT64_MAX };
	program->row = program->initial;
	for (program->code = section->common.program; cursor_left(&program->code);)
		run_instruction(program);
	program->initial = program->row;
	if (!program->code.failed)
		program->code = description->program;
}

bool cfi_program_next(struct cfi_program *program)
{
	uint64_t advance = 0, left = program->size - program->end;

	if (!left)
		return false;
	program->start = program->end;
	while (!advance && cursor_left(&program->code))
		advance = run_instruction(program);
	program->row.damaged = program->code.failed;
	program->end += advance && !program->code.failed ? MIN(advance, left) : left;
	return true;
}
