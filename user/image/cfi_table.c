// SPDX-License-Identifier: GPL-2.0-only
/* Shares equal rules, merges equal rows, and lays the table out. */
#include "image/cfi_table.h"

#include <errno.h>
#include <xxhash.h>

#define MAX_WORDS (HPROF_UNWIND_MAX_SIZE / sizeof(uint32_t))

static bool failed(const struct cfi_table *table)
{
	return table->out_of_memory || table->too_large;
}

void cfi_table_init(struct cfi_table *table, enum hprof_unwind_arch arch)
{
	*table = (struct cfi_table){ .arch = arch, .last_rule = CFI_RULE_NONE };
	cfi_table_rule(table, &(struct cfi_rule){ .summary.kind = HPROF_UNWIND_NO_RULE });
	cfi_table_rule(table, &(struct cfi_rule){ .summary.kind = HPROF_UNWIND_ROOT });
}

void cfi_table_free(struct cfi_table *table)
{
	vector_free(&table->pages);
	vector_free(&table->rows);
	vector_free(&table->rules);
	vector_free(&table->ops);
	vector_free(&table->patches);
	map_free(&table->rule_numbers);
}

uint32_t cfi_table_rule(struct cfi_table *table, const struct cfi_rule *rule)
{
	size_t count = rule->summary.op_count;
	XXH128_hash_t hash = XXH3_128bits(rule, sizeof(rule->summary) + count * sizeof(*rule->ops));
	uint64_t known = map_get(&table->rule_numbers, hash.low64, hash.high64);

	if (known)
		return known - 1;
	table->too_large |= table->rules.count > HPROF_UNWIND_RULE_MASK;
	if (failed(table))
		return CFI_RULE_NONE;
	if (!vector_reserve(&table->ops, table->ops.count + count) ||
	    !vector_push(&table->rules,
			 (struct hprof_unwind_rule){ rule->summary, table->ops.count }) ||
	    !map_put(&table->rule_numbers, hash.low64, hash.high64, table->rules.count)) {
		table->out_of_memory = true;
		return CFI_RULE_NONE;
	}
	for (size_t i = 0; i < count; i++)
		table->ops.items[table->ops.count++] = rule->ops[i];
	return table->rules.count - 1;
}

void cfi_table_patch(struct cfi_table *table, uint64_t start, uint64_t end, uint32_t rule)
{
	if (start < end && !vector_push(&table->patches, (struct cfi_patch){ start, end, rule }))
		table->out_of_memory = true;
}

static int compare_patches(const void *left, const void *right)
{
	const struct cfi_patch *a = left, *b = right;

	return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->rule, b->rule);
}

void cfi_table_start(struct cfi_table *table, uint64_t offset)
{
	struct cfi_patch *patches = table->patches.items;

	vector_sort(&table->patches, compare_patches);
	for (size_t i = 1; i < table->patches.count; i++)
		patches[i - 1].end = MIN(patches[i - 1].end, patches[i].start);
	table->first_page = offset >> HPROF_UNWIND_PAGE_BITS;
	table->end = offset;
}

/* Gives every page up to that of `offset` its number of rows before it. */
static void open_pages(struct cfi_table *table, uint64_t offset)
{
	uint64_t last = (offset >> HPROF_UNWIND_PAGE_BITS) - table->first_page;

	table->too_large |= last + table->rows.count >= MAX_WORDS;
	while (!failed(table) && table->pages.count <= last)
		table->out_of_memory = !vector_push(&table->pages, table->rows.count);
}

static void append(struct cfi_table *table, uint64_t end, uint32_t rule)
{
	if (end <= table->end)
		return;
	if (rule != table->last_rule) {
		open_pages(table, table->end);
		if (!failed(table) &&
		    !vector_push(&table->rows,
				 (uint32_t)table->end << HPROF_UNWIND_RULE_BITS | rule))
			table->out_of_memory = true;
	}
	table->last_rule = rule;
	table->end = end;
}

static uint32_t before_root(struct cfi_table *table, uint32_t number)
{
	if (failed(table))
		return CFI_RULE_NONE;

	const struct hprof_unwind_rule *plain = &table->rules.items[number];
	struct cfi_rule rule = { .summary = plain->summary };

	for (size_t i = 0; i < rule.summary.op_count; i++)
		rule.ops[i] = table->ops.items[plain->first_op + i];
	rule.summary.flags |= HPROF_UNWIND_BEFORE_ROOT;
	return cfi_table_rule(table, &rule);
}

void cfi_table_extend(struct cfi_table *table, uint64_t end, uint32_t rule)
{
	for (; table->next_patch < table->patches.count; table->next_patch++) {
		const struct cfi_patch *patch = &table->patches.items[table->next_patch];

		if (patch->start >= end)
			break;
		append(table, patch->start, rule);
		append(table, MIN(patch->end, end),
		       patch->rule == CFI_RULE_BEFORE_ROOT ? before_root(table, rule)
							   : patch->rule);
		if (patch->end > end)
			break;
	}
	append(table, end, rule);
}

struct error *cfi_table_finish(struct cfi_table *table, const char *name, struct buffer *bytes)
{
	append(table, table->end + 1, CFI_RULE_NONE);
	open_pages(table, table->end + (1 << HPROF_UNWIND_PAGE_BITS));
	TRY_ALLOC(!table->out_of_memory);

	struct hprof_unwind_table header = {
		.magic = HPROF_UNWIND_MAGIC,
		.arch = table->arch,
		.first_page = table->first_page,
		.page_count = table->pages.count - 1,
		.row_count = table->rows.count,
		.rule_count = table->rules.count,
		.op_count = table->ops.count,
	};

	if (table->too_large || hprof_unwind_table_size(&header) > HPROF_UNWIND_MAX_SIZE)
		return error_coded(
			EFBIG,
			"%s needs an unwind table beyond the limits of %u MiB and %u rules; split it into libraries",
			name, HPROF_UNWIND_MAX_SIZE >> 20, HPROF_UNWIND_RULE_MASK + 1);
	buffer_free(bytes);
	TRY_ALLOC(buffer_room(bytes, hprof_unwind_table_size(&header)));
	buffer_put(bytes, &header, sizeof(header));
	buffer_put(bytes, table->pages.items, table->pages.count * sizeof(uint32_t));
	buffer_put(bytes, table->rows.items, table->rows.count * sizeof(uint32_t));
	buffer_put(bytes, table->rules.items, table->rules.count * vector_item_size(&table->rules));
	buffer_put(bytes, table->ops.items, table->ops.count * vector_item_size(&table->ops));
	return NULL;
}
