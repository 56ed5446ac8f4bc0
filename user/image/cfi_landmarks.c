// SPDX-License-Identifier: GPL-2.0-only
/* Recognises them by their instructions, since a stripped file has no names for them. */
#include "image/cfi_landmarks.h"

#include "image/cfi_trace.h"

#define MAX_ROOT_SIZE 256	  /* of one that has no FDE to give its size */
#define MAX_CONTEXT_START_SIZE 64 /* of makecontext()'s */
#define ARM64_FIRST_HINT 0xd503201f
#define ARM64_HINT_MASK 0xfffff01f

struct pattern {
	enum hprof_unwind_arch arch;
	const char *bytes;
	size_t size;
};

#define PATTERN(arch, bytes)                                  \
	{                                                     \
		HPROF_UNWIND_##arch, bytes, sizeof(bytes) - 1 \
	}

/* A loader starts by clearing the frame pointer, or by passing the stack pointer on. */
static const struct pattern loader_starts[] = {
	PATTERN(X86_64, "\x48\x89\xe7"),	     /* mov %rsp, %rdi */
	PATTERN(X86_64, "\x48\x31\xed\x48\x89\xe7"), /* xor %rbp, %rbp; the same */
	PATTERN(I386, "\x89\xe0"),		     /* mov %esp, %eax */
	PATTERN(I386, "\x31\xed\x89\xe0"),	     /* xor %ebp, %ebp; the same */
	PATTERN(ARM64, "\x1d\x00\x80\xd2"),	     /* mov x29, #0 */
	PATTERN(ARM64, "\xe0\x03\x00\x91"),	     /* mov x0, sp */
};

/* Where a function that makecontext() started returns to: it fetches uc_link, and tests it. */
static const struct pattern context_starts[] = {
	PATTERN(X86_64, "\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff"),
	PATTERN(I386, "\x8d\x24\x9c\x83\x3c\x24\x00"),
	PATTERN(ARM64, "\xe0\x03\x13\xaa"),
};

struct trampoline {
	struct pattern code;  /* the sigreturn system call */
	int32_t context;      /* from the stack pointer to the saved registers */
	const uint8_t *order; /* their DWARF numbers */
	size_t count;
};

#define SKIPPED CFI_COLUMNS

/* The kernel's struct sigcontext, up to the PC. */
static const uint8_t x86_64_order[] = { 8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16 };
static const uint8_t i386_order[] = { SKIPPED, SKIPPED, SKIPPED, SKIPPED, 7,	   6,	    5, 4,
				      3,       2,	1,	 0,	  SKIPPED, SKIPPED, 8 };
static const uint8_t arm64_order[] = { 0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
				       11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
				       22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32 };

static const struct trampoline trampolines[] = {
	{ PATTERN(X86_64, "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"), 40, x86_64_order,
	  sizeof(x86_64_order) },
	{ PATTERN(I386, "\xb8\xad\x00\x00\x00\xcd\x80"), 160, i386_order, sizeof(i386_order) },
	{ PATTERN(ARM64, "\x68\x11\x80\xd2\x01\x00\x00\xd4"), 312, arm64_order,
	  sizeof(arm64_order) },
};

static bool starts_with(const struct cfi_image *image, struct cfi_range code,
			const struct pattern *patterns, size_t count)
{
	struct cursor cursor = cursor_over(image->file->bytes + code.start, code.end - code.start);
	struct cursor ahead = cursor;
	uint32_t first = cursor_u32(&ahead);

	/* A landing pad for indirect branches, or the room for one. */
	if (image->arch == HPROF_UNWIND_ARM64 ? (first & ARM64_HINT_MASK) == ARM64_FIRST_HINT
					      : (first | 1U << 24) == 0xfb1e0ff3)
		cursor = ahead;
	for (const struct pattern *pattern = patterns; pattern < patterns + count; pattern++)
		if (pattern->arch == image->arch && cursor_left(&cursor) >= pattern->size &&
		    !memcmp(cursor.at, pattern->bytes, pattern->size))
			return true;
	return false;
}

static bool is_program(const struct elf_file *file)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
		if (segment.p_type == PT_INTERP)
			return true;
	return file->type == ET_EXEC;
}

/* An entry point runs straight on, to a jump or a trap, or at most to a function that it calls. */
static uint64_t undescribed_end(const struct cfi_image *image, uint64_t at)
{
	uint64_t end = MIN(cfi_image_gap(image, at).end, at + MAX_ROOT_SIZE);

	while (at < end) {
		struct cfi_instruction instruction = cfi_trace_decode(image, at, end);

		if (instruction.flow == CFI_FLOW_CALL && instruction.distance > 0)
			end = MIN(end, at + instruction.distance);
		at += instruction.size;
		if (instruction.flow >= CFI_FLOW_JUMP ||
		    (instruction.flow == CFI_FLOW_CALL && at < end &&
		     cfi_trace_decode(image, at, end).is_padding))
			break;
	}
	return MIN(at, end);
}

/* In a library, the entry point is often just the first function. */
static void patch_entry(const struct cfi_image *image, struct cfi_table *table)
{
	GElf_Ehdr header;

	if (!gelf_getehdr(image->file->elf, &header) || !header.e_entry)
		return;

	struct cfi_range code = cfi_image_code(image, header.e_entry);
	const struct cfi_function *function = cfi_image_function_from(image, code.start);

	if (code.start == code.end ||
	    (!is_program(image->file) &&
	     !starts_with(image, code, loader_starts, ARRAY_SIZE(loader_starts))))
		return;
	if (function && function->start <= code.start)
		code.end = function->start + function->size;
	else
		code.end = undescribed_end(image, code.start);
	cfi_table_patch(table, code.start, code.end, CFI_RULE_ROOT);
}

static void patch_context_start(const struct cfi_image *image, struct cfi_table *table,
				struct cfi_range code)
{
	if (!code.start || code.end - code.start > MAX_CONTEXT_START_SIZE ||
	    !starts_with(image, code, context_starts, ARRAY_SIZE(context_starts)))
		return;
	cfi_table_patch(table, code.start - 1, code.start, CFI_RULE_BEFORE_ROOT);
	cfi_table_patch(table, code.start, code.end, CFI_RULE_ROOT);
}

static uint32_t trampoline_rule(struct cfi_table *table, const struct trampoline *trampoline)
{
	const struct cfi_section section = {
		.common = { .return_column = trampoline->order[trampoline->count - 1],
			    .signal = true },
	};
	struct cfi_row row = { .cfa_register = hprof_unwind_sp_number(table->arch),
			       .cfa_offset = trampoline->context };
	struct cfi_rule rule;

	for (size_t i = 0; i < trampoline->count; i++)
		cfi_row_set(&row, trampoline->order[i], CFI_AT_OFFSET,
			    (int64_t)i * hprof_unwind_word_size(table->arch));
	cfi_rule_from_row(&rule, &row, &section, &(struct cfi_machine){ .arch = table->arch });
	rule.summary.flags |= HPROF_UNWIND_INFERRED;
	return cfi_table_rule(table, &rule);
}

/* The rule starts a byte early, where the walker looks for that of a return address. */
static void patch_trampoline(const struct cfi_image *image, struct cfi_table *table,
			     struct cfi_range gap)
{
	const struct trampoline *trampoline = &trampolines[image->arch];
	const uint8_t *bytes = image->file->bytes, *found = NULL;

	if (gap.end - gap.start > trampoline->code.size)
		found = memmem(bytes + gap.start + 1, gap.end - gap.start - 1,
			       trampoline->code.bytes, trampoline->code.size);
	if (found)
		cfi_table_patch(table, found - bytes - 1, found - bytes + trampoline->code.size,
				trampoline_rule(table, trampoline));
}

void cfi_patch_landmarks(const struct cfi_image *image, struct cfi_table *table)
{
	patch_entry(image, table);
	if (image->is_large_client)
		return;
	vector_for_each(function, &image->functions)
		patch_context_start(
			image, table,
			(struct cfi_range){ function->start, function->start + function->size });
	vector_for_each(gap, &image->gaps) {
		patch_trampoline(image, table, *gap);
		/* There it follows the `ret` of makecontext(), and neither is described. */
		if (image->arch == HPROF_UNWIND_I386)
			patch_context_start(image, table,
					    (struct cfi_range){ gap->start + 1, gap->end });
	}
}
