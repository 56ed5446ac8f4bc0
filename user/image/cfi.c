// SPDX-License-Identifier: GPL-2.0-only
/* The table compiler: one pass over an image's functions, in the order of their code. */
#include "image/cfi.h"

#include "image/cfi_infer.h"
#include "image/cfi_landmarks.h"

/* `code` is where the program's current row holds. */
static void add_row(struct cfi_table *table, const struct cfi_program *program,
		    struct cfi_range code)
{
	struct cfi_machine machine = { .arch = table->arch };
	uint32_t by_phase[CFI_PC_PERIOD];
	struct cfi_rule rule;

	for (uint64_t at = code.start; at < code.end; at++) {
		machine.phase = at % CFI_PC_PERIOD;
		if (at - code.start < CFI_PC_PERIOD) {
			cfi_rule_from_row(&rule, &program->row, program->section, &machine);
			by_phase[machine.phase] = cfi_table_rule(table, &rule);
		}
		if (!machine.used_phase)
			at = code.end - 1;
		cfi_table_extend(table, at + 1, by_phase[machine.phase]);
	}
}

static struct cfi_range executable_extent(const struct elf_file *file)
{
	struct cfi_range extent = { UINT64_MAX, 0 };

	vector_for_each(segment, &file->segments) {
		if (segment->executable) {
			extent.start = MIN(extent.start, segment->offset);
			extent.end = MAX(extent.end, segment->offset + segment->size);
		}
	}
	extent.start = MIN(extent.start, extent.end);
	return extent;
}

static void add_rows(struct cfi_image *image, struct cfi_table *table)
{
	struct cfi_range extent = executable_extent(image->file);
	struct cfi_program program;

	cfi_table_start(table, extent.start);
	vector_for_each(function, &image->functions) {
		cfi_image_start_program(image, function, &program);
		cfi_rule_prepare(&program, image->arch);
		/* The walker looks a byte before a trampoline, and not every FDE allows for that.
		 */
		cfi_table_extend(table,
				 function->start -
					 (function->start && program.section->common.signal),
				 CFI_RULE_NONE);
		while (cfi_program_next(&program))
			add_row(table, &program,
				(struct cfi_range){ function->start + program.start,
						    function->start + program.end });
	}
	cfi_table_extend(table, extent.end, CFI_RULE_NONE);
}

struct error *cfi_compile(Elf *elf, Elf *debug_elf, const char *name, struct buffer *bytes)
{
	SCOPED(drop_elf_file) struct elf_file *file = NULL;
	SCOPED(drop_elf_file) struct elf_file *debug = NULL;
	SCOPED(cfi_image_free) struct cfi_image image = { 0 };
	SCOPED(cfi_table_free) struct cfi_table table = { 0 };

	TRY(elf_file_borrow(elf, name, &file));
	if (debug_elf)
		error_free(elf_file_borrow(debug_elf, name, &debug));
	TRY(cfi_image_read(&image, file, debug));
	cfi_table_init(&table, image.arch);
	cfi_patch_landmarks(&image, &table);
	TRY(cfi_patch_inferred(&image, &table));
	add_rows(&image, &table);
	return cfi_table_finish(&table, name, bytes);
}
