// SPDX-License-Identifier: GPL-2.0-only
/* Look-ups in a symbol table's block, which may come from a process that is not trusted. */
#include "image/symbol_table.h"

#include "image/symbol_block.h"

struct error *symbol_table_view(const void *block, size_t size, struct symbol_table *table)
{
	const struct symbol_block_header *header = block;
	const char *bytes = block;

	*table = (struct symbol_table){ 0 };
	if (!size)
		return NULL;
	if (size < sizeof(*header) || !header->names_size || bytes[size - 1] ||
	    size - sizeof(*header) !=
		    header->count * sizeof(struct symbol_block_entry) + header->names_size)
		return error_new("a symbol table of %zu bytes is damaged", size);
	table->entries = header + 1;
	table->count = header->count;
	table->names_size = header->names_size;
	table->names = bytes + size - table->names_size;
	return NULL;
}

bool symbol_table_at(const struct symbol_table *table, size_t index, struct symbol *symbol)
{
	const struct symbol_block_entry *entries = table->entries;

	if (index >= table->count || entries[index].name >= table->names_size)
		return false;
	symbol->offset = entries[index].offset;
	symbol->size = entries[index].size;
	symbol->name = table->names + entries[index].name;
	return true;
}

bool symbol_table_find(const struct symbol_table *table, uint64_t offset, struct symbol *symbol)
{
	const struct symbol_block_entry *entries = table->entries;
	size_t low = 0, high = table->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (entries[middle].offset <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low && offset - entries[low - 1].offset < entries[low - 1].size &&
	       symbol_table_at(table, low - 1, symbol);
}
