/* SPDX-License-Identifier: GPL-2.0-only */
/* Assembles an unwind table, from the lowest file offset to the highest. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "image/cfi_rule.h"

/* Every table starts with these rules. */
enum {
	CFI_RULE_NONE,
	CFI_RULE_ROOT
};

/* Not a rule: in a patch, it adds HPROF_UNWIND_BEFORE_ROOT to the one that is there. */
#define CFI_RULE_BEFORE_ROOT UINT32_MAX

/* A range of file offsets whose rule is known in advance, and overrides any other. */
struct cfi_patch {
	uint64_t start, end;
	uint32_t rule;
};

/* Failure is sticky, and cfi_table_finish() reports it. */
struct cfi_table {
	enum hprof_unwind_arch arch;
	uint64_t first_page, end;
	uint32_t last_rule;
	VECTOR(uint32_t) pages, rows;
	VECTOR(struct hprof_unwind_rule) rules;
	VECTOR(struct hprof_unwind_op) ops;
	struct map rule_numbers; /* from a rule's hash to its number plus one */
	VECTOR(struct cfi_patch) patches;
	size_t next_patch;
	bool out_of_memory, too_large;
};

void cfi_table_init(struct cfi_table *table, enum hprof_unwind_arch arch);
void cfi_table_free(struct cfi_table *table);

/* The rule's number, which equal rules share. */
uint32_t cfi_table_rule(struct cfi_table *table, const struct cfi_rule *rule);

/* Patches come first, in any order. Of two that overlap, the one that starts later wins. */
void cfi_table_patch(struct cfi_table *table, uint64_t start, uint64_t end, uint32_t rule);

/* Then the table starts, and grows up to each `end` that lies beyond it. */
void cfi_table_start(struct cfi_table *table, uint64_t offset);
void cfi_table_extend(struct cfi_table *table, uint64_t end, uint32_t rule);

MUST_CHECK struct error *cfi_table_finish(struct cfi_table *table, const char *name,
					  struct buffer *bytes);
