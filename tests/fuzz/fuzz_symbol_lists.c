// SPDX-License-Identifier: GPL-2.0-only
/* The bytes as a perf map, as /proc/modules and /proc/kallsyms, and as a symbol table's block. */
#include <assert.h>

#include "image/kernel_symbols.h"
#include "image/perf_map.h"
#include "image/symbol_table.h"

static void check_written(const struct buffer *block)
{
	SCOPED(drop_error) struct error *error = NULL;
	struct symbol_table table;
	struct symbol symbol, found;
	uint64_t end = 0;

	error = symbol_table_view(block->bytes, block->size, &table);
	assert(!error);
	for (size_t i = 0; symbol_table_at(&table, i, &symbol); i++) {
		assert(symbol.offset >= end && symbol.size);
		end = symbol.offset + symbol.size;
		assert(symbol_table_find(&table, end - 1, &found) && found.name == symbol.name);
	}
}

static void read_as_block(const uint8_t *data, size_t size)
{
	struct symbol_table table;
	struct symbol symbol;

	error_free(symbol_table_view(data, size, &table));
	for (size_t i = 0; i < table.count; i++)
		if (symbol_table_at(&table, i, &symbol) &&
		    symbol_table_find(&table, symbol.offset, &symbol))
			assert(strlen(symbol.name) < size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *text = (const char *)data;
	SCOPED(buffer_free) struct buffer block = { 0 };
	SCOPED(kernel_images_free) struct kernel_images images = { 0 };
	uint64_t end = 0;
	size_t bad_lines;

	read_as_block(data, size);
	error_free(perf_map_parse(text, size, &block, &bad_lines));
	check_written(&block);
	error_free(kernel_images_parse(text, size, text, size, &images));
	vector_for_each(image, &images.list) {
		assert(image->start >= end);
		end = image->end;
		check_written(&image->symbols);
	}
	return 0;
}
