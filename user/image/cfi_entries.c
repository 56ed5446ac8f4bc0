// SPDX-License-Identifier: GPL-2.0-only
/* Finds the sections of call-frame information, and decodes the headers of their entries. */
#include "image/cfi_entries.h"

#include <dwarf.h>

#include "image/unpack.h"

#define COMPRESSED_WITH_ZSTD 2 /* ELFCOMPRESS_ZSTD, which libelf may be too old for */
#define FORMAT_MASK 0x0f
#define RELATION_MASK 0x70

/* A CIE is decoded again for each FDE that changes to it. Real ones have a few dozen bytes. */
#define MAX_COMMON_SIZE 512

static struct cfi_section empty_section(const struct elf_file *file)
{
	return (struct cfi_section){ .word_size = gelf_getclass(file->elf) == ELFCLASS32 ? 4 : 8 };
}

/* From `address` to the end of its segment. */
static struct cfi_section loaded_from(const struct elf_file *file, uint64_t address)
{
	struct cfi_section section = empty_section(file);

	vector_for_each(segment, &file->segments) {
		uint64_t skipped = address - segment->address;

		if (skipped < segment->size) {
			section.bytes = file->bytes + segment->offset + skipped;
			section.size = MIN(segment->size - skipped, CFI_MAX_SECTION_SIZE);
			section.address = address;
			section.size_unknown = true;
			break;
		}
	}
	return section;
}

static struct cfi_section eh_frame_by_index(const struct elf_file *file)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
		if (segment.p_type != PT_GNU_EH_FRAME)
			continue;

		struct cfi_section index = loaded_from(file, segment.p_vaddr);
		struct cursor cursor = cursor_over(index.bytes, index.size);
		uint8_t version = cursor_u8(&cursor), encoding = cursor_u8(&cursor);

		cursor_u16(&cursor); /* the encodings of its search table */

		uint64_t address = cfi_section_pointer(&index, &cursor, encoding);

		if (version == 1 && !cursor.failed)
			return loaded_from(file, address);
	}
	return empty_section(file);
}

struct cfi_section cfi_section_eh_frame(const struct elf_file *file)
{
	struct cfi_section section = empty_section(file);
	GElf_Shdr header;

	if (elf_file_section(file, ".eh_frame", &header))
		section.bytes = elf_file_section_bytes(file, &header);
	if (!section.bytes)
		return eh_frame_by_index(file);
	section.size = MIN(header.sh_size, CFI_MAX_SECTION_SIZE);
	section.address = header.sh_addr;
	return section;
}

static struct error *unpack_zstd(const uint8_t *packed, size_t packed_size, size_t size,
				 struct cfi_section *section)
{
	if (unpack(PACKING_ZSTD, packed, packed_size, size, &section->unpacked)) {
		section->bytes = section->unpacked.bytes;
		section->size = section->unpacked.size;
	}
	TRY_ALLOC(!section->unpacked.failed);
	return NULL;
}

struct error *cfi_section_debug_frame(const struct elf_file *file, struct cfi_section *section)
{
	GElf_Shdr header;
	GElf_Chdr packing;
	Elf_Scn *found = elf_file_section(file, ".debug_frame", &header);

	*section = empty_section(file);
	section->is_debug = true;
	if (!found) {
		found = elf_file_section(file, ".zdebug_frame", &header);
		/* This fails, and does no harm, if libdw has unpacked it already. */
		if (found)
			elf_compress_gnu(found, 0, 0);
	} else if (header.sh_flags & SHF_COMPRESSED) {
		const uint8_t *packed = elf_file_section_bytes(file, &header);
		size_t skipped = gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT);

		if (!packed || header.sh_size < skipped || !gelf_getchdr(found, &packing) ||
		    packing.ch_size > CFI_MAX_SECTION_SIZE)
			return NULL;
		if (packing.ch_type == COMPRESSED_WITH_ZSTD)
			return unpack_zstd(packed + skipped, header.sh_size - skipped,
					   packing.ch_size, section);
		if (elf_compress(found, 0, 0) < 0)
			return NULL;
	}

	Elf_Data *data = found ? elf_getdata(found, NULL) : NULL;

	if (data && data->d_buf) {
		section->bytes = data->d_buf;
		section->size = MIN(data->d_size, CFI_MAX_SECTION_SIZE);
	}
	return NULL;
}

void cfi_section_free(struct cfi_section *section)
{
	buffer_free(&section->unpacked);
}

static uint64_t read_number(const struct cfi_section *section, struct cursor *cursor,
			    uint8_t encoding)
{
	switch (encoding & FORMAT_MASK) {
	case DW_EH_PE_absptr:
		return section->word_size == 4 ? cursor_u32(cursor) : cursor_u64(cursor);
	case DW_EH_PE_uleb128:
		return cursor_varint(cursor);
	case DW_EH_PE_udata2:
		return cursor_u16(cursor);
	case DW_EH_PE_udata4:
		return cursor_u32(cursor);
	case DW_EH_PE_sleb128:
		return cursor_signed_varint(cursor);
	case DW_EH_PE_sdata2:
		return (int16_t)cursor_u16(cursor);
	case DW_EH_PE_sdata4:
		return (int32_t)cursor_u32(cursor);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_u64(cursor);
	default:
		cursor_fail(cursor);
		return 0;
	}
}

uint64_t cfi_section_pointer(const struct cfi_section *section, struct cursor *cursor,
			     uint8_t encoding)
{
	uint64_t here = section->address + cursor_offset(cursor);
	uint64_t pointer = read_number(section, cursor, encoding);

	if ((encoding & RELATION_MASK) == DW_EH_PE_pcrel)
		pointer += here;
	else if (encoding & RELATION_MASK)
		cursor_fail(cursor);
	return section->word_size == 4 ? (uint32_t)pointer : pointer;
}

/* What follows an entry's length. `wide` is for the 64-bit format. */
static struct cursor entry_at(const struct cfi_section *section, size_t position, bool *wide)
{
	struct cursor cursor = cursor_over(section->bytes, section->size);

	cursor_bytes(&cursor, position);

	uint64_t length = cursor_u32(&cursor);

	*wide = length == UINT32_MAX;
	if (*wide)
		length = cursor_u64(&cursor);
	return cursor_part(&cursor, length);
}

size_t cfi_section_next(const struct cfi_section *section, size_t position)
{
	bool wide;
	struct cursor entry = entry_at(section, position, &wide);

	if (entry.failed || (section->size_unknown && !cursor_left(&entry)))
		return section->size;
	return entry.end - entry.start;
}

/* Reads an entry's second field. True for an FDE, for which it gives the position of its CIE. */
static bool read_link(const struct cfi_section *section, struct cursor *entry, bool wide,
		      uint64_t *common)
{
	size_t here = cursor_offset(entry);

	if (section->is_debug) {
		*common = wide ? cursor_u64(entry) : cursor_u32(entry);
		return *common != (wide ? UINT64_MAX : UINT32_MAX);
	}
	*common = here - cursor_u32(entry);
	return *common != here;
}

static bool read_augmentation(const struct cfi_section *section, const char *letters,
			      struct cursor *entry, struct cfi_common *common)
{
	struct cursor data = { 0 };

	common->augmented = *letters == 'z';
	if (common->augmented) {
		data = cursor_part(entry, cursor_varint(entry));
		letters++;
	}
	for (; *letters; letters++) {
		switch (*letters) {
		case 'R':
			common->pointer_encoding = cursor_u8(&data);
			break;
		case 'P': /* the personality routine */
			read_number(section, &data, cursor_u8(&data));
			break;
		case 'L': /* the encoding of the exception tables */
			cursor_u8(&data);
			break;
		case 'S':
			common->signal = true;
			break;
		case 'B': /* arm64: return addresses are signed with the other key */
		case 'G': /* arm64: the stack is tagged */
			break;
		default:
			return common->augmented && !data.failed;
		}
	}
	return !data.failed;
}

static bool read_common(struct cfi_section *section, uint64_t position)
{
	struct cfi_common common = { .pointer_encoding = DW_EH_PE_absptr };
	uint64_t link;
	bool wide;
	struct cursor entry = entry_at(section, position, &wide);

	if (cursor_left(&entry) > MAX_COMMON_SIZE || read_link(section, &entry, wide, &link))
		return false;

	uint8_t version = cursor_u8(&entry);
	const char *augmentation = cursor_string(&entry);

	if (version != 1 && version != 3 && version != 4)
		return false;
	/* The sizes of an address and of a segment selector. */
	if (version == 4 && (cursor_u8(&entry) != section->word_size || cursor_u8(&entry)))
		return false;
	common.code_factor = cursor_varint(&entry);
	common.data_factor = cursor_signed_varint(&entry);
	common.return_column = version == 1 ? cursor_u8(&entry) : cursor_varint(&entry);
	if (!read_augmentation(section, augmentation, &entry, &common) || entry.failed)
		return false;
	common.program = entry;
	section->common = common;
	section->common_position = position + 1;
	return true;
}

bool cfi_section_read(struct cfi_section *section, size_t position,
		      struct cfi_description *description)
{
	const struct cfi_common *common = &section->common;
	uint64_t link;
	bool wide;
	struct cursor entry = entry_at(section, position, &wide);

	if (!read_link(section, &entry, wide, &link) || entry.failed || link >= section->size)
		return false;
	if (link + 1 != section->common_position && !read_common(section, link))
		return false;
	description->address = cfi_section_pointer(section, &entry, common->pointer_encoding);
	description->size = read_number(section, &entry, common->pointer_encoding);
	if (common->augmented)
		cursor_bytes(&entry, cursor_varint(&entry));
	description->program = entry;
	return !entry.failed;
}
