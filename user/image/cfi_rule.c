// SPDX-License-Identifier: GPL-2.0-only
/* Lowers rows to operations, and sums up those that the walker's fast path can follow. */
#include "image/cfi_rule.h"

#include <dwarf.h>

#define MAX_CFA_OPS 3
#define PLT_PUSH 16

_Static_assert(MAX_CFA_OPS + CFI_COLUMNS <= HPROF_UNWIND_MAX_OPS, "any row must fit in a rule");

struct lowering {
	struct cfi_rule *rule;
	const struct cfi_row *row;
	const struct cfi_section *section;
	struct cfi_machine *machine;
};

static bool fits(uint64_t offset)
{
	return (int64_t)offset == (int32_t)offset;
}

static bool add_op(struct cfi_rule *rule, enum hprof_unwind_how how, uint8_t target, uint8_t base,
		   uint64_t offset)
{
	if (base == CFI_NO_REGISTER || !fits(offset))
		return false;
	rule->ops[rule->summary.op_count++] = (struct hprof_unwind_op){
		.offset = (int32_t)offset, .how = how, .target = target, .base = base
	};
	return true;
}

static bool reduce(const struct lowering *lowering, size_t position, bool of_column,
		   struct cfi_value *value)
{
	struct cursor code = cursor_over(lowering->section->bytes, lowering->section->size);

	cursor_bytes(&code, position);
	return cfi_expression_reduce(cursor_part(&code, cursor_varint(&code)), of_column,
				     lowering->machine, value);
}

static bool lower_cfa(const struct lowering *lowering)
{
	const struct cfi_row *row = lowering->row;
	const uint8_t cfa = HPROF_UNWIND_CFA;
	struct cfi_rule *rule = lowering->rule;
	struct cfi_value value = { .base = cfi_register(lowering->machine->arch, row->cfa_register),
				   .offset = row->cfa_offset,
				   .index = CFI_NO_REGISTER };

	if (row->cfa_expression && !reduce(lowering, row->cfa_expression, false, &value))
		return false;
	if (value.base >= HPROF_REGISTERS || !fits(value.offset))
		return false;
	rule->summary.base = value.base;
	rule->summary.cfa_offset = (int32_t)value.offset;
	if (value.index != CFI_NO_REGISTER &&
	    !add_op(rule, HPROF_UNWIND_ADD_SCALED, cfa, value.index, value.scale))
		return false;
	if (value.loaded)
		add_op(rule, HPROF_UNWIND_LOAD, cfa, cfa, 0);
	return !value.addend || add_op(rule, HPROF_UNWIND_SET, cfa, cfa, value.addend);
}

static bool lower_expression(const struct lowering *lowering, const struct cfi_column *column,
			     uint8_t target)
{
	bool is_address = column->how == CFI_AT_EXPRESSION;
	struct cfi_value value;

	if (!reduce(lowering, column->value, true, &value) || value.index != CFI_NO_REGISTER ||
	    value.addend || (is_address && value.loaded))
		return false;
	return add_op(lowering->rule,
		      is_address || value.loaded ? HPROF_UNWIND_LOAD : HPROF_UNWIND_SET, target,
		      value.base, value.offset);
}

static bool lower_column(const struct lowering *lowering, unsigned int number, uint8_t target)
{
	const struct cfi_column *column = &lowering->row->columns[number];
	enum hprof_unwind_arch arch = lowering->machine->arch;
	struct cfi_rule *rule = lowering->rule;

	switch (column->how) {
	case CFI_SAME:
		return add_op(rule, HPROF_UNWIND_SET, target, cfi_register(arch, number), 0);
	case CFI_AT_OFFSET:
		return add_op(rule, HPROF_UNWIND_LOAD, target, HPROF_UNWIND_CFA, column->value);
	case CFI_IS_OFFSET:
		return add_op(rule, HPROF_UNWIND_SET, target, HPROF_UNWIND_CFA, column->value);
	case CFI_IN_REGISTER:
		return add_op(rule, HPROF_UNWIND_SET, target, cfi_register(arch, column->value), 0);
	case CFI_AT_EXPRESSION:
	case CFI_IS_EXPRESSION:
		return lower_expression(lowering, column, target);
	default:
		return false;
	}
}

/* A register that cannot be recovered matters only if a caller's rule comes to need it. */
static bool lower_registers(const struct lowering *lowering)
{
	enum hprof_unwind_arch arch = lowering->machine->arch;
	uint64_t left = lowering->row->changed;

	left &= ~(UINT64_C(1) << lowering->section->common.return_column);
	for (; left; left &= left - 1) {
		unsigned int number = __builtin_ctzll(left);

		if (cfi_register(arch, number) == CFI_NO_REGISTER ||
		    lower_column(lowering, number, number))
			continue;
		if (number == hprof_unwind_sp_number(arch))
			return false;
		add_op(lowering->rule, HPROF_UNWIND_FORGET, number, 0, 0);
	}
	return true;
}

static bool is_saved_in_frame(const struct hprof_unwind_op *op)
{
	return op->how == HPROF_UNWIND_LOAD && op->base == HPROF_UNWIND_CFA;
}

static enum hprof_unwind_kind sum_up(struct cfi_rule *rule, enum hprof_unwind_arch arch)
{
	unsigned int sp = hprof_unwind_sp_number(arch), fp = hprof_unwind_fp_number(arch);
	struct hprof_unwind_summary *summary = &rule->summary;
	const struct hprof_unwind_op *pc = &rule->ops[0];

	if (summary->flags & HPROF_UNWIND_SIGNAL || pc->target != HPROF_UNWIND_PC)
		return HPROF_UNWIND_GENERAL;
	for (const struct hprof_unwind_op *op = pc + 1; op < pc + summary->op_count; op++) {
		if (op->target == sp ||
		    (op->target == fp && !(is_saved_in_frame(op) && op->offset)))
			return HPROF_UNWIND_GENERAL;
		if (op->target == fp)
			summary->fp_offset = op->offset;
	}
	if (is_saved_in_frame(pc)) {
		summary->ra_offset = pc->offset;
		if (summary->base == sp && summary->cfa_offset > 0)
			return HPROF_UNWIND_BY_SP;
		return summary->base == fp ? HPROF_UNWIND_BY_FP : HPROF_UNWIND_GENERAL;
	}
	if (pc->how == HPROF_UNWIND_SET && pc->base == HPROF_UNWIND_ARM64_LINK && !pc->offset &&
	    summary->base == sp && summary->cfa_offset >= 0 && !summary->fp_offset)
		return HPROF_UNWIND_BY_LINK;
	return HPROF_UNWIND_GENERAL;
}

/*
 * On arm64, glibc's _dl_runtime_resolve() does not count the two words that the PLT has pushed for
 * it, and so has its return address above the CFA, where no function's can be.
 */
static bool omits_plt_push(const struct cfi_row *row, const struct cfi_section *section,
			   enum hprof_unwind_arch arch)
{
	const struct cfi_column *link = &row->columns[HPROF_UNWIND_ARM64_LINK];

	return arch == HPROF_UNWIND_ARM64 && link->how == CFI_AT_OFFSET &&
	       link->value == PLT_PUSH / 2 && !section->common.signal && !row->cfa_expression &&
	       fits(row->cfa_offset) && row->cfa_register == hprof_unwind_sp_number(arch);
}

static void count_plt_push(struct cfi_row *row)
{
	row->cfa_offset += PLT_PUSH;
	for (unsigned int i = 0; i < CFI_COLUMNS; i++)
		if (row->columns[i].how == CFI_AT_OFFSET)
			cfi_row_set(row, i, CFI_AT_OFFSET,
				    (int64_t)row->columns[i].value - PLT_PUSH);
	if (!row->cfa_offset) /* it has been popped */
		cfi_row_set(row, HPROF_UNWIND_ARM64_LINK, CFI_SAME, 0);
}

/* Its first instruction is a landing pad, and the description of the link starts only after it. */
void cfi_rule_prepare(struct cfi_program *program, enum hprof_unwind_arch arch)
{
	static const uint8_t late_link[] = { DW_CFA_advance_loc + 1, DW_CFA_offset_extended_sf,
					     HPROF_UNWIND_ARM64_LINK, 0x7f };

	if (arch == HPROF_UNWIND_ARM64 && cursor_left(&program->code) >= sizeof(late_link) &&
	    !memcmp(program->code.at, late_link, sizeof(late_link)) && !program->row.changed)
		cfi_row_set(&program->row, HPROF_UNWIND_ARM64_LINK, CFI_AT_OFFSET, PLT_PUSH / 2);
}

void cfi_rule_from_row(struct cfi_rule *rule, const struct cfi_row *row,
		       const struct cfi_section *section, struct cfi_machine *machine)
{
	struct lowering lowering = { rule, row, section, machine };
	struct cfi_row repaired;
	uint64_t return_column = section->common.return_column;
	bool sound = !row->damaged && return_column < CFI_COLUMNS;

	rule->summary = (struct hprof_unwind_summary){
		.flags = section->common.signal ? HPROF_UNWIND_SIGNAL : 0,
	};
	if (omits_plt_push(row, section, machine->arch)) {
		repaired = *row;
		count_plt_push(&repaired);
		lowering.row = &repaired;
		rule->summary.flags |= HPROF_UNWIND_INFERRED;
	}
	if (sound && row->columns[return_column].how == CFI_UNDEFINED)
		rule->summary = (struct hprof_unwind_summary){ .kind = HPROF_UNWIND_ROOT };
	else if (sound && lower_cfa(&lowering) &&
		 lower_column(&lowering, return_column, HPROF_UNWIND_PC) &&
		 lower_registers(&lowering))
		rule->summary.kind = sum_up(rule, machine->arch);
	else
		rule->summary = (struct hprof_unwind_summary){ .kind = HPROF_UNWIND_UNSUPPORTED };
}
