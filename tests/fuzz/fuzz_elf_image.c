// SPDX-License-Identifier: GPL-2.0-only
/* The bytes as an image: its symbols and stubs, then the frames in each function. */
#include <assert.h>

#include "image/debug_info.h"
#include "image/elf_symbols.h"
#include "image/symbol_names.h"

#define MAX_FUNCTIONS 16
#define PROBES_IN_A_FUNCTION 8

DEFINE_DROP(elf, Elf, elf_end)

static void check_frame(const struct source_frame *frame)
{
	assert(!frame->function || strlen(frame->function));
	assert(frame->file ? strlen(frame->file) < GIB : !frame->line);
}

static struct error *read_frames(const struct elf_file *file, const struct symbol_table *table,
				 struct problem *problem)
{
	SCOPED(places_free) struct places places = { 0 };
	SCOPED(drop_debug_info) struct debug_info *info = NULL;
	const struct source_frame *frames;
	struct source_frame declared;
	struct symbol symbol;
	size_t count;

	TRY(places_init(&places, &(struct image_search){ 0 }, file->name));
	TRY(debug_info_open(file, &places, problem, &info));
	for (size_t i = 0; i < MAX_FUNCTIONS && symbol_table_at(table, i, &symbol); i++) {
		TRY(debug_info_function(info, symbol.offset, &declared));
		check_frame(&declared);
		for (uint64_t at = 0; at < symbol.size;
		     at += symbol.size / PROBES_IN_A_FUNCTION + 1) {
			TRY(debug_info_frames(info, symbol.offset + at, &frames, &count));
			while (count--)
				check_frame(&frames[count]);
		}
	}
	return NULL;
}

static struct error *read_image(Elf *elf, struct problem *problem)
{
	SCOPED(drop_elf_file) struct elf_file *file = NULL;
	SCOPED(buffer_free) struct buffer block = { 0 };
	SCOPED(symbol_names_free) struct symbol_names names = { 0 };
	struct symbol_table table;

	TRY(elf_file_borrow(elf, "input", &file));
	elf_file_identity(file);
	TRY(symbol_names_read(file, &names));
	TRY(elf_symbols_build(file, NULL, &block));
	block.size = 0;
	TRY(elf_symbols_build_by_address(file, NULL, &block));
	TRY(symbol_table_view(block.bytes, block.size, &table));
	return read_frames(file, &table, problem);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	/* libelf writes to a kernel module's section headers. */
	SCOPED(drop_memory) char *copy = memcpy(malloc(size + 1), data, size);
	SCOPED(drop_elf) Elf *elf = NULL;
	struct problem problem = { 0 };

	unsetenv("DEBUGINFOD_URLS");
	elf_version(EV_CURRENT);
	elf = elf_memory(copy, size);
	if (elf)
		error_free(read_image(elf, &problem));
	error_free(problem.first);
	return 0;
}
