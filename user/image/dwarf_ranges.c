// SPDX-License-Identifier: GPL-2.0-only
/* Reads address pairs, .debug_ranges and .debug_rnglists. */
#include "image/dwarf_ranges.h"

#include <dwarf.h>

/* Entries may share a list, so that a small file could ask for any number of ranges. */
#define MAX_RANGES (16 * MIB)

struct destination {
	const struct range_reader *reader;
	struct range_map *map;
	size_t value;
};

static uint64_t indexed_address(const struct range_reader *reader, uint64_t index)
{
	struct cursor table = debug_section_at(reader->sections, DEBUG_ADDR,
					       reader->addr_base + index * reader->address_size);

	return cursor_word(&table, reader->address_size);
}

/* False if it is of another class. */
static bool read_address(const struct range_reader *reader, Dwarf_Attribute *attribute,
			 uint64_t *address)
{
	switch (attribute->form) {
	case DW_FORM_addr:
		return !dwarf_formaddr(attribute, address);
	case DW_FORM_addrx:
	case DW_FORM_addrx1 ... DW_FORM_addrx4:
	case DW_FORM_GNU_addr_index:
		*address = indexed_address(reader, attribute_number(attribute));
		return true;
	default:
		return false;
	}
}

struct range_reader range_reader_for(struct debug_sections *sections, const struct range_map *code,
				     Dwarf_CU *unit, struct attributes *root)
{
	struct range_reader reader = {
		.sections = sections,
		.lists = sections,
		.code = code,
		.addr_base = attribute_section_offset(&root->addr_base),
		.rnglists_base = attribute_section_offset(&root->rnglists_base),
	};

	dwarf_cu_info(unit, &reader.version, NULL, NULL, NULL, NULL, &reader.address_size,
		      &reader.offset_size);
	read_address(&reader, &root->low_pc, &reader.base);
	return reader;
}

void range_reader_enter_split(struct range_reader *reader, struct attributes *skeleton,
			      struct debug_sections *split)
{
	/* The offsets of its lists follow a length, a version, two sizes and a count. */
	reader->rnglists_base = (reader->offset_size == 8 ? 12 : 4) + 2 + 2 + 4;
	reader->ranges_base = attribute_section_offset(&skeleton->ranges_base);
	reader->lists = split;
}

static bool add(const struct destination *to, uint64_t start, uint64_t end)
{
	return !range_map_find(to->reader->code, start) ||
	       range_map_add(to->map, start, end, to->value);
}

/* Linkers mark a discarded function's address as 0, -1 or -2, and offsets from it mean nothing. */
static bool add_from_base(const struct destination *to, uint64_t base, bool own_base,
			  uint64_t start, uint64_t end)
{
	return (own_base && !range_map_find(to->reader->code, base)) ||
	       add(to, base + start, base + end);
}

static struct error *read_pairs(const struct destination *to, struct cursor *list)
{
	const size_t size = to->reader->address_size;
	const uint64_t new_base = size == 8 ? UINT64_MAX : UINT32_MAX;
	uint64_t base = to->reader->base;

	for (;;) {
		uint64_t start = cursor_word(list, size), end = cursor_word(list, size);

		if (list->failed || (!start && !end))
			return NULL;
		if (start == new_base)
			base = end;
		else
			TRY_ALLOC(add_from_base(to, base, base != 0, start, end));
	}
}

static struct error *read_list(const struct destination *to, struct cursor *list)
{
	const struct range_reader *reader = to->reader;
	uint64_t base = reader->base, start, end;
	bool own_base = false;

	for (uint8_t kind; (kind = cursor_u8(list)) != DW_RLE_end_of_list;) {
		if (kind <= DW_RLE_startx_length)
			start = indexed_address(reader, cursor_varint(list));
		else if (kind == DW_RLE_offset_pair)
			start = cursor_varint(list);
		else
			start = cursor_word(list, reader->address_size);
		switch (kind) {
		case DW_RLE_base_addressx:
		case DW_RLE_base_address:
			base = start;
			own_base = true;
			continue;
		case DW_RLE_offset_pair:
			TRY_ALLOC(add_from_base(to, base, own_base, start, cursor_varint(list)));
			continue;
		case DW_RLE_startx_endx:
			end = indexed_address(reader, cursor_varint(list));
			break;
		case DW_RLE_start_end:
			end = cursor_word(list, reader->address_size);
			break;
		case DW_RLE_startx_length:
		case DW_RLE_start_length:
			end = start + cursor_varint(list);
			break;
		default:
			cursor_fail(list);
			continue;
		}
		TRY_ALLOC(add(to, start, end));
	}
	return NULL;
}

static struct cursor find_list(const struct range_reader *reader, Dwarf_Attribute *ranges)
{
	uint64_t offset = attribute_section_offset(ranges);

	if (reader->version < 5)
		return debug_section_at(reader->sections, DEBUG_RANGES,
					reader->ranges_base + offset);
	if (ranges->form == DW_FORM_rnglistx) {
		struct cursor offsets = debug_section_at(
			reader->lists, DEBUG_RNGLISTS,
			reader->rnglists_base + attribute_number(ranges) * reader->offset_size);

		offset = reader->rnglists_base + cursor_word(&offsets, reader->offset_size);
		if (offsets.failed)
			return offsets;
	}
	return debug_section_at(reader->lists, DEBUG_RNGLISTS, offset);
}

struct error *range_reader_add(const struct range_reader *reader, struct attributes *entry,
			       struct range_map *map, size_t value)
{
	const struct destination to = { reader, map, value };
	uint64_t start, end;

	if (entry->ranges.form) {
		struct cursor list = find_list(reader, &entry->ranges);

		if (map->ranges.count > MAX_RANGES)
			cursor_fail(&list);
		TRY(reader->version < 5 ? read_pairs(&to, &list) : read_list(&to, &list));
		if (list.failed)
			problem_note_damage(reader->sections->problem, reader->lists->file->name,
					    "a list of address ranges");
	} else if (entry->high_pc.form && read_address(reader, &entry->low_pc, &start)) {
		if (!read_address(reader, &entry->high_pc, &end))
			end = start + attribute_number(&entry->high_pc);
		TRY_ALLOC(add(&to, start, end));
	}
	return NULL;
}
