// SPDX-License-Identifier: GPL-2.0-only
/* Chooses where to start tracing, and turns the traces that hold into patches. */
#include "image/cfi_infer.h"

#include "image/cfi_trace.h"
#include "image/plt.h"

#define MAX_HOOKS 64 /* functions that the loader calls, and their callees */
#define HOOK_REACH 512
#define STUB_ALIGNMENT 8
#define MAX_GAP (64 * KIB) /* more was compiled that way, and would cost too much */
#define STEPS_A_BYTE 2

struct inference {
	struct cfi_image *image;
	struct cfi_table *table;
	struct cfi_trace trace;
	uint8_t *covered; /* a bit for each byte of the file */
	struct cfi_range hooks[MAX_HOOKS];
	size_t hook_count;

	/* The patch that is still growing. */
	struct cfi_range run;
	struct cfi_frame run_frame;
};

static bool is_covered(const struct inference *inference, uint64_t offset)
{
	return inference->covered[offset / 8] >> offset % 8 & 1;
}

static void mark_covered(struct inference *inference, uint64_t start, uint64_t end)
{
	for (; start < end; start++)
		inference->covered[start / 8] |= 1 << start % 8;
}

static void end_run(struct inference *inference)
{
	if (inference->run.start < inference->run.end)
		cfi_table_patch(inference->table, inference->run.start, inference->run.end,
				cfi_frame_rule(&inference->run_frame, inference->table));
}

static void cover(struct inference *inference, const struct cfi_step *step)
{
	uint64_t end = step->offset + step->instruction.size;

	if (is_covered(inference, step->offset) || is_covered(inference, end - 1))
		return;
	if (step->offset != inference->run.end ||
	    memcmp(&step->before, &inference->run_frame, sizeof(step->before)) != 0) {
		end_run(inference);
		inference->run.start = step->offset;
		inference->run_frame = step->before;
	}
	inference->run.end = end;
	mark_covered(inference, step->offset, end);
}

static void cover_trace(struct inference *inference)
{
	vector_for_each(step, &inference->trace.steps)
		cover(inference, step);
}

/* Each stub runs straight to a jump. A header that starts with a push has had one pushed for it. */
static void infer_plt(struct inference *inference, struct cfi_range code)
{
	enum hprof_unwind_arch arch = inference->image->arch;
	struct cfi_frame frame = cfi_frame_at_entry(arch);
	bool has_jumped = false;

	for (struct cfi_step step = { .offset = code.start }; step.offset < code.end;
	     step.offset += step.instruction.size) {
		step.instruction = cfi_trace_decode(inference->image, step.offset, code.end);
		if (step.offset == code.start && step.instruction.pushes_memory)
			frame.sp += step.instruction.growth;
		if (has_jumped && (step.offset - code.start) % STUB_ALIGNMENT == 0) {
			frame = cfi_frame_at_entry(arch);
			has_jumped = false;
		}
		step.before = frame;
		if (!cfi_frame_advance(&frame, &step.instruction, arch))
			return;
		cover(inference, &step);
		has_jumped |= step.instruction.flow >= CFI_FLOW_JUMP;
	}
}

static void add_hook(struct inference *inference, struct cfi_range code)
{
	struct cfi_range gap = cfi_image_gap(inference->image, code.start);

	if (code.start < code.end && gap.start < gap.end && inference->hook_count < MAX_HOOKS)
		inference->hooks[inference->hook_count++] = code;
}

/* Some linkers leave the array zeroed, and give its addresses only in relocations. */
static void add_relocated_hooks(struct inference *inference, const GElf_Shdr *array)
{
	const struct elf_file *file = inference->image->file;
	GElf_Shdr header;

	if (!elf_file_section(file, ".rela.dyn", &header) || !elf_file_section_bytes(file, &header))
		return;

	struct cursor cursor = cursor_over(file->bytes + header.sh_offset, header.sh_size);

	while (cursor_left(&cursor)) {
		uint64_t place = cursor_u64(&cursor), info = cursor_u64(&cursor);
		uint64_t addend = cursor_u64(&cursor);

		if (place - array->sh_addr < array->sh_size && !ELF64_R_SYM(info))
			add_hook(inference, cfi_image_code(inference->image, addend));
	}
}

static void add_hook_array(struct inference *inference, uint32_t type)
{
	const struct cfi_image *image = inference->image;
	GElf_Shdr header;

	if (!elf_file_section_of_type(image->file, type, &header) ||
	    !elf_file_section_bytes(image->file, &header))
		return;

	struct cursor cursor = cursor_over(image->file->bytes + header.sh_offset, header.sh_size);

	for (int i = 0; i < MAX_HOOKS && cursor_left(&cursor); i++) {
		uint64_t address = image->arch == HPROF_UNWIND_I386 ? cursor_u32(&cursor)
								    : cursor_u64(&cursor);

		if (!address) {
			add_relocated_hooks(inference, &header);
			return;
		}
		add_hook(inference, cfi_image_code(image, address));
	}
}

static void infer_sections(struct inference *inference)
{
	const struct cfi_image *image = inference->image;
	uint64_t done = 0;
	GElf_Shdr header;

	for (Elf_Scn *at = NULL; (at = elf_nextscn(image->file->elf, at));) {
		if (!gelf_getshdr(at, &header) || !(header.sh_flags & SHF_EXECINSTR))
			continue;

		const char *name = elf_file_section_name(image->file, &header);
		struct cfi_range code = cfi_image_code(image, header.sh_addr);

		code.end = code.start + MIN(header.sh_size, code.end - code.start);
		if (plt_is_section(name) && code.start >= done) {
			done = code.end;
			code.end = MIN(code.end, cfi_image_gap(image, code.start).end);
			infer_plt(inference, code);
		} else if (name && (!strcmp(name, ".init") || !strcmp(name, ".fini"))) {
			add_hook(inference, code);
		}
	}
}

/* These may have frame pointers. A trace stays near, lest a call that never returns mislead it. */
static void infer_hooks(struct inference *inference)
{
	const struct cfi_image *image = inference->image;

	add_hook_array(inference, SHT_INIT_ARRAY);
	add_hook_array(inference, SHT_FINI_ARRAY);
	for (size_t i = 0; i < inference->hook_count; i++) {
		uint64_t start = inference->hooks[i].start;
		struct cfi_range near = cfi_image_gap(image, start);

		near.start = start - MIN(start - near.start, HOOK_REACH);
		near.end = MIN(near.end, start + HOOK_REACH);
		if (is_covered(inference, start) ||
		    cfi_trace_run(&inference->trace, near, start, cfi_frame_at_entry(image->arch),
				  CFI_ANYTHING) != CFI_PROVED)
			continue;
		cover_trace(inference);
		vector_for_each(step, &inference->trace.steps) {
			uint64_t callee = step->offset + step->instruction.distance;

			if (step->instruction.flow == CFI_FLOW_CALL && step->instruction.distance)
				add_hook(inference, (struct cfi_range){ callee, callee + 1 });
		}
	}
}

/* These may make calls: after one that never returns, the symbol's size keeps a trace in bounds. */
static void infer_exports(struct inference *inference)
{
	const struct cfi_image *image = inference->image;
	GElf_Shdr header;
	Elf_Data *symbols =
		elf_getdata(elf_file_section_of_type(image->file, SHT_DYNSYM, &header), NULL);
	GElf_Sym symbol;

	for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++) {
		if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || !symbol.st_size)
			continue;

		uint64_t start = cfi_image_code(image, symbol.st_value).start;
		struct cfi_range gap = cfi_image_gap(image, start);

		if (gap.start == gap.end || gap.end - gap.start > MAX_GAP ||
		    symbol.st_size > gap.end - start || is_covered(inference, start))
			continue;
		if (cfi_trace_run(&inference->trace,
				  (struct cfi_range){ start, start + symbol.st_size }, start,
				  cfi_frame_at_entry(image->arch), CFI_CALLS) == CFI_PROVED)
			cover_trace(inference);
	}
}

/* The C library ends the description of clone() early, before the system call. */
static struct cfi_frame frame_left_by(struct cfi_image *image, const struct cfi_function *function)
{
	struct cfi_frame frame = cfi_frame_at_entry(image->arch);
	struct cfi_program program;

	for (cfi_image_start_program(image, function, &program); cfi_program_next(&program);)
		;
	if (image->arch != HPROF_UNWIND_ARM64 && program.row.cfa_offset > frame.sp &&
	    program.row.cfa_offset <= INT16_MAX &&
	    !(program.row.changed >> hprof_unwind_fp_number(image->arch) & 1))
		frame.sp = (int32_t)program.row.cfa_offset;
	return frame;
}

/* `inner` is the frame of the last dispatch, whose cases no path leads to. */
static void infer_leaf(struct inference *inference, struct cfi_range gap, uint64_t start,
		       struct cfi_frame *inner)
{
	struct cfi_image *image = inference->image;
	struct cfi_trace *trace = &inference->trace;
	struct cfi_frame entry = cfi_frame_at_entry(image->arch);
	enum cfi_verdict verdict = cfi_trace_run(trace, gap, start, entry, CFI_LEAF);

	if (verdict == CFI_REFUTED && start == gap.start) {
		const struct cfi_function *before = cfi_image_function_from(image, start - 1);

		if (before && before->start < start)
			*inner = frame_left_by(image, before);
	}
	if (verdict == CFI_REFUTED && inner->sp != entry.sp)
		verdict = cfi_trace_run(trace, gap, start, *inner, CFI_LEAF);
	if (verdict == CFI_REFUTED || start == gap.start)
		*inner = entry;
	if (verdict != CFI_PROVED)
		return;
	cover_trace(inference);
	vector_for_each(step, &trace->steps)
		if (step->instruction.flow == CFI_FLOW_DISPATCH)
			*inner = step->before;
}

/* Whatever follows a jump or a return may start a function. A trace that returns proves it. */
static void infer_leaves(struct inference *inference, struct cfi_range gap)
{
	struct cfi_frame inner = cfi_frame_at_entry(inference->image->arch);
	bool may_start = true;

	for (uint64_t at = gap.start; at < gap.end;) {
		struct cfi_instruction instruction =
			cfi_trace_decode(inference->image, at, gap.end);

		if (!instruction.is_padding) {
			if (may_start && !is_covered(inference, at))
				infer_leaf(inference, gap, at, &inner);
			may_start = instruction.flow >= CFI_FLOW_JUMP;
		}
		at += instruction.size;
	}
}

static bool contradicts_trace(struct inference *inference, const struct cfi_function *function)
{
	struct cfi_program program;
	const struct cfi_row *row = &program.row;

	cfi_image_start_program(inference->image, function, &program);
	vector_for_each(step, &inference->trace.steps) {
		while (function->start + program.end <= step->offset)
			cfi_program_next(&program);
		if (row->cfa_register == hprof_unwind_sp_number(inference->image->arch) &&
		    !row->cfa_expression && row->cfa_offset != step->before.sp &&
		    row->columns[program.section->common.return_column % CFI_COLUMNS].how ==
			    CFI_AT_OFFSET)
			return true;
	}
	return false;
}

/*
 * Hand-written leaves are not always described truly. glibc has multiplications that push without
 * saying so, and on i386 string functions whose offsets have the wrong sign.
 */
static void repair_leaves(struct inference *inference)
{
	const struct cfi_image *image = inference->image;

	vector_for_each(function, &image->functions) {
		struct cfi_range code = { function->start, function->start + function->size };

		if (image->arch == HPROF_UNWIND_X86_64 &&
		    (!function->is_blank || !cfi_trace_decode(image, code.start, code.end).growth))
			continue;
		if (cfi_trace_run(&inference->trace, code, code.start,
				  cfi_frame_at_entry(image->arch), CFI_LEAF) == CFI_PROVED &&
		    contradicts_trace(inference, function))
			cover_trace(inference);
	}
}

struct error *cfi_patch_inferred(struct cfi_image *image, struct cfi_table *table)
{
	SCOPED(drop_memory) uint8_t *covered = calloc(image->file->size / 8 + 1, 1);
	struct inference inference = {
		.image = image,
		.table = table,
		.trace = { .image = image, .budget = STEPS_A_BYTE * image->file->size },
		.covered = covered,
	};

	TRY_ALLOC(covered);
	vector_for_each(patch, &table->patches)
		mark_covered(&inference, patch->start, patch->end);
	infer_sections(&inference);
	infer_hooks(&inference);
	vector_for_each(gap, &image->gaps)
		if (gap->end - gap->start <= MAX_GAP)
			infer_leaves(&inference, *gap);
	infer_exports(&inference);
	if (image->arch != HPROF_UNWIND_ARM64 && !image->is_large_client)
		repair_leaves(&inference);
	end_run(&inference);
	cfi_trace_free(&inference.trace);
	TRY_ALLOC(!inference.trace.out_of_memory);
	return NULL;
}
