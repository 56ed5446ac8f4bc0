/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns a row of call-frame information into a rule for the walker. */
#pragma once

#include "image/cfi_expression.h"
#include "image/cfi_program.h"

/* Two rules are equal if their summaries and the operations in use are. */
struct cfi_rule {
	struct hprof_unwind_summary summary;
	struct hprof_unwind_op ops[HPROF_UNWIND_MAX_OPS];
};

/* Corrects the first row of a program that has just been started, if it is known to be wrong. */
void cfi_rule_prepare(struct cfi_program *program, enum hprof_unwind_arch arch);

/* `section` gives the expressions, the return column and the signal flag. */
void cfi_rule_from_row(struct cfi_rule *rule, const struct cfi_row *row,
		       const struct cfi_section *section, struct cfi_machine *machine);
