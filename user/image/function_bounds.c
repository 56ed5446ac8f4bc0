// SPDX-License-Identifier: GPL-2.0-only
/* Searches .eh_frame_hdr, in the one encoding that linkers write. */
#include "image/function_bounds.h"

#include <dwarf.h>

#include "base/cursor.h"

#define ENTRY_SIZE (2 * sizeof(int32_t))

enum entry_field {
	ENTRY_FUNCTION,
	ENTRY_DESCRIPTION
};

struct function_index function_index_of(const struct elf_file *image)
{
	static const uint8_t usual[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
					 DW_EH_PE_datarel | DW_EH_PE_sdata4 };
	GElf_Shdr header;

	if (!elf_file_section(image, ".eh_frame_hdr", &header) ||
	    !elf_file_section_bytes(image, &header))
		return (struct function_index){ 0 };

	struct cursor cursor = cursor_over(image->bytes + header.sh_offset, header.sh_size);
	const uint8_t *encodings = cursor_bytes(&cursor, sizeof(usual));

	cursor_u32(&cursor); /* the address of .eh_frame */

	size_t count = cursor_u32(&cursor);
	const uint8_t *table = cursor_bytes(&cursor, count * ENTRY_SIZE);

	if (cursor.failed || memcmp(encodings, usual, sizeof(usual)) != 0)
		return (struct function_index){ 0 };
	return (struct function_index){ image, table, header.sh_addr, count };
}

static uint64_t entry_address(const struct function_index *index, size_t entry,
			      enum entry_field field)
{
	int32_t distance;

	memcpy(&distance, index->table + entry * ENTRY_SIZE + field * sizeof(distance),
	       sizeof(distance));
	return index->address + distance;
}

/* 0 if the function's description is in an unusual encoding. */
static uint64_t function_size(const struct function_index *index, size_t entry)
{
	/* The description's length and its CIE come first. */
	uint64_t address = entry_address(index, entry, ENTRY_DESCRIPTION) + 2 * sizeof(uint32_t);
	uint64_t offset;

	if (!elf_file_offset(index->image, address, &offset))
		return 0;

	struct cursor cursor =
		cursor_over(index->image->bytes + offset, index->image->size - offset);
	uint64_t start = address + (int32_t)cursor_u32(&cursor);

	return start == entry_address(index, entry, ENTRY_FUNCTION) ? cursor_u32(&cursor) : 0;
}

struct function_bounds function_bounds_at(const struct function_index *index, uint64_t address)
{
	size_t low = 0, high = index->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (entry_address(index, middle, ENTRY_FUNCTION) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (low) {
		uint64_t start = entry_address(index, low - 1, ENTRY_FUNCTION);
		uint64_t size = function_size(index, low - 1);

		if (address - start < size)
			return (struct function_bounds){ true, start, start + size };
	}
	return (struct function_bounds){ .end = low < index->count
							? entry_address(index, low, ENTRY_FUNCTION)
							: UINT64_MAX };
}
