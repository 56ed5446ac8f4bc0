// SPDX-License-Identifier: GPL-2.0-only
/* Indexes the functions that an image's FDEs describe. */
#include "image/cfi_image.h"

#include <dwarf.h>
#include <errno.h>

#define FUNCTION_ALIGNMENT 16
#define MAX_LIBC_CODE (4 * MIB)

struct cfi_range cfi_image_code(const struct cfi_image *image, uint64_t address)
{
	vector_for_each(segment, &image->file->segments)
		if (segment->executable && address - segment->address < segment->size)
			return (struct cfi_range){ address - segment->address + segment->offset,
						   segment->offset + segment->size };
	return (struct cfi_range){ 0 };
}

static size_t first_ending_after(const struct cfi_function *functions, size_t count,
				 uint64_t offset)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;

		if (functions[middle].start + functions[middle].size <= offset)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

const struct cfi_function *cfi_image_function_from(const struct cfi_image *image, uint64_t offset)
{
	size_t at = first_ending_after(image->functions.items, image->functions.count, offset);

	return at < image->functions.count ? &image->functions.items[at] : NULL;
}

static int compare_with_gap(const void *key, const void *item)
{
	const uint64_t *offset = key;
	const struct cfi_range *gap = item;

	return *offset < gap->start ? -1 : *offset >= gap->end;
}

struct cfi_range cfi_image_gap(const struct cfi_image *image, uint64_t offset)
{
	const struct cfi_range *gap = NULL;

	if (image->gaps.count)
		gap = bsearch(&offset, image->gaps.items, image->gaps.count, sizeof(*gap),
			      compare_with_gap);
	return gap ? *gap : (struct cfi_range){ 0 };
}

static int compare_functions(const void *left, const void *right)
{
	const struct cfi_function *a = left, *b = right;

	return a->start != b->start ? COMPARE(a->start, b->start)
				    : COMPARE((uint32_t)b->position, (uint32_t)a->position);
}

/* As in a search of .eh_frame_hdr, a function ends where the next one starts. */
static void put_in_order(struct cfi_image *image)
{
	struct cfi_function *functions = image->functions.items;
	size_t kept = 0;

	vector_sort(&image->functions, compare_functions);
	vector_for_each(function, &image->functions) {
		if (kept && functions[kept - 1].start == function->start)
			kept--;
		else if (kept)
			functions[kept - 1].size = MIN(functions[kept - 1].size,
						       function->start - functions[kept - 1].start);
		functions[kept++] = *function;
	}
	image->functions.count = kept;
}

static bool is_blank(struct cursor program)
{
	while (cursor_left(&program))
		if (cursor_u8(&program) != DW_CFA_nop)
			return false;
	return true;
}

/* Adds those that no function of an earlier section overlaps. */
static struct error *add_functions(struct cfi_image *image, enum cfi_origin origin)
{
	struct cfi_section *section = &image->sections[origin];
	size_t earlier = image->functions.count;

	for (size_t at = 0; at < section->size; at = cfi_section_next(section, at)) {
		struct cfi_description description;

		/* Linkers leave the address 0 in the descriptions of code that they discard. */
		if (!cfi_section_read(section, at, &description) || !description.address)
			continue;

		struct cfi_range code = cfi_image_code(image, description.address);
		size_t next = first_ending_after(image->functions.items, earlier, code.start);

		if (!description.size ||
		    description.size > MIN(code.end - code.start, UINT32_MAX) ||
		    (next < earlier &&
		     image->functions.items[next].start < code.start + description.size))
			continue;
		TRY_ALLOC(
			vector_push(&image->functions,
				    (struct cfi_function){ code.start, description.size, at, origin,
							   is_blank(description.program) }));
	}
	if (image->functions.count > earlier)
		put_in_order(image);
	return NULL;
}

static bool is_alignment(struct cfi_range gap)
{
	return ALIGN_UP(gap.start, FUNCTION_ALIGNMENT) == gap.end;
}

static struct error *add_gaps(struct cfi_image *image)
{
	const struct cfi_function *functions = image->functions.items;
	uint64_t at = 0;
	size_t next = 0;

	vector_for_each(segment, &image->file->segments) {
		uint64_t end = segment->offset + segment->size;

		if (!segment->executable)
			continue;
		for (at = MAX(at, segment->offset); at < end; next++) {
			bool last = next == image->functions.count || functions[next].start >= end;
			struct cfi_range gap = { at, last ? end : functions[next].start };

			if (gap.start < gap.end && !(image->is_large_client && is_alignment(gap)))
				TRY_ALLOC(vector_push(&image->gaps, gap));
			at = last ? end : MAX(at, functions[next].start + functions[next].size);
			if (last)
				break;
		}
	}
	return NULL;
}

/* Only a file that is linked with others needs versions of their symbols. */
static bool is_large_client(const struct elf_file *file)
{
	GElf_Shdr header;

	return elf_file_section(file, ".text", &header) && header.sh_size > MAX_LIBC_CODE &&
	       elf_file_section_of_type(file, SHT_GNU_verneed, &header);
}

static struct error *find_arch(const struct elf_file *file, enum hprof_unwind_arch *arch)
{
	bool wide = gelf_getclass(file->elf) == ELFCLASS64;

	if (wide && file->machine == EM_X86_64)
		*arch = HPROF_UNWIND_X86_64;
	else if (wide && file->machine == EM_AARCH64)
		*arch = HPROF_UNWIND_ARM64;
	else if (!wide && file->machine == EM_386)
		*arch = HPROF_UNWIND_I386;
	else
		return error_coded(
			ENOEXEC,
			"%s is not for x86-64, i386 or arm64, so its stacks cannot be unwound",
			file->name);
	return NULL;
}

struct error *cfi_image_read(struct cfi_image *image, const struct elf_file *file,
			     const struct elf_file *debug)
{
	struct cfi_section *debug_frame = &image->sections[CFI_DEBUG_FRAME];

	*image = (struct cfi_image){ .file = file };
	image->is_large_client = is_large_client(file);
	TRY(find_arch(file, &image->arch));
	image->sections[CFI_EH_FRAME] = cfi_section_eh_frame(file);
	TRY(cfi_section_debug_frame(file, debug_frame));
	if (!debug_frame->size && debug) {
		cfi_section_free(debug_frame);
		TRY(cfi_section_debug_frame(debug, debug_frame));
	}
	TRY(add_functions(image, CFI_EH_FRAME));
	TRY(add_functions(image, CFI_DEBUG_FRAME));
	return add_gaps(image);
}

void cfi_image_free(struct cfi_image *image)
{
	for (int origin = 0; origin < CFI_ORIGINS; origin++)
		cfi_section_free(&image->sections[origin]);
	vector_free(&image->functions);
	vector_free(&image->gaps);
}

void cfi_image_start_program(struct cfi_image *image, const struct cfi_function *function,
			     struct cfi_program *program)
{
	struct cfi_section *section = &image->sections[function->origin];
	struct cfi_description description = { 0 };

	/* It was read before, but the file is mapped, and may be overwritten meanwhile. */
	if (!cfi_section_read(section, function->position, &description))
		description.program = (struct cursor){ .failed = true };
	description.size = function->size;
	cfi_program_start(program, section, &description);
}
