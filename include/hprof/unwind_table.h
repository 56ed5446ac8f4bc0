/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * An image's unwind table: its format, its validation and its look-up. docs/unwinding.md explains
 * it. Like the walker, this is freestanding, and safe in an NMI or a signal handler.
 */
#ifndef HPROF_UNWIND_TABLE_H
#define HPROF_UNWIND_TABLE_H

#include <linux/types.h>
#ifdef __KERNEL__
#include <linux/compiler.h>
#include <linux/stddef.h>
#define HPROF_OUT_OF_LINE noinline __maybe_unused
#else
#include <stdbool.h>
#include <stddef.h>
#include <sys/cdefs.h>
#define HPROF_OUT_OF_LINE __attribute_noinline__
#endif

#include <hprof/records.h>

#define HPROF_UNWIND_MAGIC 0x31575548 /* "HUW1" */
#define HPROF_UNWIND_MAX_SIZE (256U << 20)
#define HPROF_UNWIND_MAX_OPS 48 /* of one rule */

/* A row is an offset within its page, above the index of the rule that holds from there on. */
#define HPROF_UNWIND_PAGE_BITS 12
#define HPROF_UNWIND_RULE_BITS 20
#define HPROF_UNWIND_RULE_MASK ((1U << HPROF_UNWIND_RULE_BITS) - 1)

enum hprof_unwind_arch {
	HPROF_UNWIND_X86_64,
	HPROF_UNWIND_I386,
	HPROF_UNWIND_ARM64,
	HPROF_UNWIND_ARCHES
};

#ifdef __aarch64__
#define HPROF_UNWIND_NATIVE HPROF_UNWIND_ARM64
#else
#define HPROF_UNWIND_NATIVE HPROF_UNWIND_X86_64
#endif

/* Registers have their DWARF numbers. These follow them. */
#define HPROF_UNWIND_CFA HPROF_REGISTERS      /* the canonical frame address, as computed so far */
#define HPROF_UNWIND_PC (HPROF_REGISTERS + 1) /* only a target: where the caller goes on */
#define HPROF_UNWIND_VG (HPROF_REGISTERS + 2) /* only a base: SVE's vector length, in 8 bytes */

#define HPROF_UNWIND_ARM64_LINK 30

static inline unsigned int hprof_unwind_sp_number(unsigned int arch)
{
	return arch == HPROF_UNWIND_ARM64 ? 31 : arch == HPROF_UNWIND_I386 ? 4 : 7;
}

static inline unsigned int hprof_unwind_fp_number(unsigned int arch)
{
	return arch == HPROF_UNWIND_ARM64 ? 29 : arch == HPROF_UNWIND_I386 ? 5 : 6;
}

static inline unsigned int hprof_unwind_word_size(unsigned int arch)
{
	return arch == HPROF_UNWIND_I386 ? 4 : 8;
}

enum hprof_unwind_kind {
	HPROF_UNWIND_GENERAL, /* only the operations describe it */
	HPROF_UNWIND_BY_SP,   /* the summary is enough to find the caller's PC, SP and FP */
	HPROF_UNWIND_BY_FP,
	HPROF_UNWIND_BY_LINK, /* as BY_SP, but the link register holds the return address */
	HPROF_UNWIND_ROOT,
	HPROF_UNWIND_NO_RULE,
	HPROF_UNWIND_UNSUPPORTED,
	HPROF_UNWIND_KINDS
};

#define HPROF_UNWIND_SIGNAL 0x1	     /* a signal trampoline: its caller was interrupted */
#define HPROF_UNWIND_BEFORE_ROOT 0x2 /* the next byte starts a root that is only returned to */
#define HPROF_UNWIND_INFERRED 0x4    /* from the machine code, not from call-frame information */
#define HPROF_UNWIND_RULE_FLAGS 0x7

/* What the rule cache keeps of a rule. The CFA starts as register `base` plus `cfa_offset`. */
struct hprof_unwind_summary {
	__s32 cfa_offset;
	__s32 ra_offset; /* of the return address, from the CFA */
	__s32 fp_offset; /* of the caller's frame pointer; 0 if it is still in its register */
	__u8 kind;
	__u8 base;
	__u8 flags;
	__u8 op_count;
};

struct hprof_unwind_rule {
	struct hprof_unwind_summary summary;
	__u32 first_op;
};

enum hprof_unwind_how {
	HPROF_UNWIND_SET,	 /* target = base + offset */
	HPROF_UNWIND_LOAD,	 /* target = the word at base + offset */
	HPROF_UNWIND_ADD_SCALED, /* target = CFA + base * offset */
	HPROF_UNWIND_FORGET,
	HPROF_UNWIND_HOWS
};

/*
 * A rule's operations run once each, in order, and read the callee's registers. The caller's SP
 * is the CFA, and any other register is unchanged, unless it is a target.
 */
struct hprof_unwind_op {
	__s32 offset;
	__u8 how, target, base;
	__u8 reserved;
};

/*
 * In the machine's byte order and aligned to 8 bytes. It is followed by:
 *	__u32 pages[page_count + 1];	the number of rows before each page
 *	__u32 rows[row_count];
 *	struct hprof_unwind_rule rules[rule_count];
 *	struct hprof_unwind_op ops[op_count];
 */
struct hprof_unwind_table {
	__u32 magic;
	__u32 arch;
	__u64 first_page; /* a file offset >> HPROF_UNWIND_PAGE_BITS */
	__u32 page_count, row_count, rule_count, op_count;
};

static inline const __u32 *hprof_unwind_pages(const struct hprof_unwind_table *table)
{
	return (const __u32 *)(table + 1);
}

static inline const __u32 *hprof_unwind_rows(const struct hprof_unwind_table *table)
{
	return hprof_unwind_pages(table) + table->page_count + 1;
}

static inline const struct hprof_unwind_rule *
hprof_unwind_rules(const struct hprof_unwind_table *table)
{
	return (const struct hprof_unwind_rule *)(hprof_unwind_rows(table) + table->row_count);
}

static inline const struct hprof_unwind_op *hprof_unwind_ops(const struct hprof_unwind_table *table)
{
	return (const struct hprof_unwind_op *)(hprof_unwind_rules(table) + table->rule_count);
}

static inline __u64 hprof_unwind_table_size(const struct hprof_unwind_table *table)
{
	return sizeof(*table) + ((__u64)table->page_count + 1 + table->row_count) * sizeof(__u32) +
	       (__u64)table->rule_count * sizeof(struct hprof_unwind_rule) +
	       (__u64)table->op_count * sizeof(struct hprof_unwind_op);
}

static inline bool hprof_unwind_rows_valid(const struct hprof_unwind_table *table)
{
	const __u32 *pages = hprof_unwind_pages(table), *rows = hprof_unwind_rows(table);
	__u32 page, row = 0;

	if (pages[0])
		return false;
	for (page = 0; page < table->page_count; page++) {
		if (pages[page + 1] < row || pages[page + 1] > table->row_count)
			return false;
		for (; row < pages[page + 1]; row++) {
			if ((rows[row] & HPROF_UNWIND_RULE_MASK) >= table->rule_count)
				return false;
			if (row > pages[page] &&
			    rows[row] <= (rows[row - 1] | HPROF_UNWIND_RULE_MASK))
				return false;
		}
	}
	return row == table->row_count;
}

static inline bool hprof_unwind_rule_valid(const struct hprof_unwind_table *table,
					   const struct hprof_unwind_rule *rule)
{
	const struct hprof_unwind_summary *summary = &rule->summary;

	if (summary->kind == HPROF_UNWIND_BY_SP && summary->cfa_offset <= 0)
		return false;
	if (summary->kind == HPROF_UNWIND_BY_LINK &&
	    (summary->cfa_offset < 0 || table->arch != HPROF_UNWIND_ARM64))
		return false;
	return summary->kind < HPROF_UNWIND_KINDS && summary->base < HPROF_REGISTERS &&
	       !(summary->flags & ~HPROF_UNWIND_RULE_FLAGS) &&
	       summary->op_count <= HPROF_UNWIND_MAX_OPS &&
	       (__u64)rule->first_op + summary->op_count <= table->op_count;
}

static inline bool hprof_unwind_op_valid(const struct hprof_unwind_op *op)
{
	return op->how < HPROF_UNWIND_HOWS && op->target <= HPROF_UNWIND_PC && !op->reserved &&
	       (op->base <= HPROF_UNWIND_CFA || op->base == HPROF_UNWIND_VG);
}

/*
 * Takes linear time. Once it has accepted bytes that nobody can change, no look-up and no rule
 * can read outside them, or loop.
 */
static inline bool hprof_unwind_table_valid(const void *bytes, __u64 size)
{
	const struct hprof_unwind_table *table = bytes;
	__u32 i;

	if (size < sizeof(*table) || size > HPROF_UNWIND_MAX_SIZE ||
	    (unsigned long)bytes % sizeof(__u64))
		return false;
	if (table->magic != HPROF_UNWIND_MAGIC || table->arch >= HPROF_UNWIND_ARCHES ||
	    hprof_unwind_table_size(table) != size || !hprof_unwind_rows_valid(table))
		return false;
	for (i = 0; i < table->rule_count; i++)
		if (!hprof_unwind_rule_valid(table, &hprof_unwind_rules(table)[i]))
			return false;
	for (i = 0; i < table->op_count; i++)
		if (!hprof_unwind_op_valid(&hprof_unwind_ops(table)[i]))
			return false;
	return true;
}

/* How many rows start at or before a file offset, or 0 outside the table. */
static inline __u32 hprof_unwind_rows_until(const struct hprof_unwind_table *table, __u64 offset)
{
	const __u32 *pages = hprof_unwind_pages(table), *rows = hprof_unwind_rows(table);
	__u64 page = (offset >> HPROF_UNWIND_PAGE_BITS) - table->first_page;
	__u32 key = (__u32)offset << HPROF_UNWIND_RULE_BITS | HPROF_UNWIND_RULE_MASK;
	__u32 low, high;

	if (page >= table->page_count)
		return 0;
	low = pages[page];
	high = pages[page + 1];
	while (low < high) {
		__u32 middle = (low + high) / 2;

		if (rows[middle] <= key)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The rule of the last of so many rows. */
static inline const struct hprof_unwind_rule *
hprof_unwind_rule_after(const struct hprof_unwind_table *table, __u32 rows)
{
	return rows ? &hprof_unwind_rules(
			      table)[hprof_unwind_rows(table)[rows - 1] & HPROF_UNWIND_RULE_MASK]
		    : NULL;
}

/* The rule for the code at a file offset, or NULL outside the table. */
static inline const struct hprof_unwind_rule *
hprof_unwind_lookup(const struct hprof_unwind_table *table, __u64 offset)
{
	return hprof_unwind_rule_after(table, hprof_unwind_rows_until(table, offset));
}

/*
 * Does one row hold for all of the aligned `span` bytes around an offset? That is a power of two up
 * to a page, and `until`, which is not 0, is hprof_unwind_rows_until() of the offset.
 */
static inline bool hprof_unwind_row_spans(const struct hprof_unwind_table *table, __u32 until,
					  __u64 offset, __u32 span)
{
	const __u32 *page =
		&hprof_unwind_pages(table)[(offset >> HPROF_UNWIND_PAGE_BITS) - table->first_page];
	const __u32 *rows = hprof_unwind_rows(table);
	__u32 start = offset % (1U << HPROF_UNWIND_PAGE_BITS) & ~(span - 1);

	return (until == page[0] || rows[until - 1] >> HPROF_UNWIND_RULE_BITS <= start) &&
	       (until == page[1] || rows[until] >> HPROF_UNWIND_RULE_BITS >= start + span);
}

#endif /* HPROF_UNWIND_TABLE_H */
