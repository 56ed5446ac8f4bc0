// SPDX-License-Identifier: GPL-2.0-only
/* libelf 0.188 knows no zstd, and libdw would unpack the sections for variables too. */
#include "image/debug_sections.h"

#include <errno.h>

#include "image/unpack.h"

#define COMPRESSION_ZSTD 2 /* ELFCOMPRESS_ZSTD, which older C libraries lack */
#define GNU_MAGIC "ZLIB"

const char *debug_section_name(enum debug_section_kind kind)
{
	static const char *const names[DEBUG_SECTION_KINDS] = {
		[DEBUG_INFO] = ".debug_info",
		[DEBUG_TYPES] = ".debug_types",
		[DEBUG_ABBREV] = ".debug_abbrev",
		[DEBUG_STR] = ".debug_str",
		[DEBUG_STR_OFFSETS] = ".debug_str_offsets",
		[DEBUG_LINE_STR] = ".debug_line_str",
		[DEBUG_LINE] = ".debug_line",
		[DEBUG_ADDR] = ".debug_addr",
		[DEBUG_RANGES] = ".debug_ranges",
		[DEBUG_RNGLISTS] = ".debug_rnglists",
		[DEBUG_CU_INDEX] = ".debug_cu_index",
	};

	return names[kind];
}

/* The last of its name: in a .dwo file, gcc's type units come first in sections of their own. */
static Elf_Scn *find_section(const struct debug_sections *sections, enum debug_section_kind kind,
			     GElf_Shdr *header, bool *gnu_packed)
{
	Elf_Scn *found = NULL;
	GElf_Shdr candidate;
	char wanted[32];

	snprintf(wanted, sizeof(wanted), "%s%s", debug_section_name(kind) + 1,
		 sections->split && kind != DEBUG_CU_INDEX ? ".dwo" : "");
	for (Elf_Scn *at = NULL; (at = elf_nextscn(sections->file->elf, at));) {
		const char *name = gelf_getshdr(at, &candidate)
					   ? elf_file_section_name(sections->file, &candidate)
					   : NULL;

		if (!name || name[0] != '.' || strcmp(name + 1 + (name[1] == 'z'), wanted) != 0 ||
		    candidate.sh_type == SHT_NOBITS)
			continue;
		found = at;
		*header = candidate;
		*gnu_packed = name[1] == 'z';
	}
	return found;
}

static enum packing read_gnu_header(struct cursor *stored, uint64_t *size)
{
	const uint8_t *magic = cursor_bytes(stored, strlen(GNU_MAGIC));

	*size = __builtin_bswap64(cursor_u64(stored));
	return magic && !memcmp(magic, GNU_MAGIC, strlen(GNU_MAGIC)) ? PACKING_ZLIB : PACKING_NONE;
}

static enum packing read_elf_header(const struct elf_file *file, struct cursor *stored,
				    uint64_t *size)
{
	size_t word = gelf_getclass(file->elf) == ELFCLASS64 ? 8 : 4;
	uint32_t type = cursor_word(stored, word);

	*size = cursor_word(stored, word);
	cursor_word(stored, word); /* alignment */
	if (type == COMPRESSION_ZSTD)
		return PACKING_ZSTD;
	return type == ELFCOMPRESS_ZLIB ? PACKING_ZLIB : PACKING_NONE;
}

static struct error *unpack_section(struct debug_sections *sections, enum debug_section_kind kind,
				    bool gnu_packed)
{
	struct debug_section *section = &sections->list[kind];
	struct cursor stored = section->contents;
	uint64_t size;
	enum packing packing = gnu_packed ? read_gnu_header(&stored, &size)
					  : read_elf_header(sections->file, &stored, &size);

	section->contents = (struct cursor){ 0 };
	if (packing != PACKING_NONE && size > DEBUG_SECTION_MAX_SIZE)
		return error_coded(EFBIG, "%s: %s is larger than the limit of %zu GiB",
				   sections->file->name, debug_section_name(kind),
				   DEBUG_SECTION_MAX_SIZE / GIB);
	if (unpack(packing, stored.at, cursor_left(&stored), size, &section->copy) &&
	    section->copy.size == size) {
		section->contents = cursor_over(section->copy.bytes, size);
		return NULL;
	}
	TRY_ALLOC(!section->copy.failed);
	problem_note_damage(sections->problem, sections->file->name, debug_section_name(kind));
	return NULL;
}

/* The bytes that it fills with an address or an offset, or 0 for the other types. */
static size_t relocation_size(const struct elf_file *file, uint32_t type)
{
	bool arm64 = file->machine == EM_AARCH64;

	if (type == (arm64 ? R_AARCH64_ABS64 : R_X86_64_64))
		return sizeof(uint64_t);
	return type == (arm64 ? R_AARCH64_ABS32 : R_X86_64_32) ? sizeof(uint32_t) : 0;
}

static void apply_relocations(const struct elf_file *file, Elf_Data *relocations, Elf_Data *symbols,
			      struct buffer *target)
{
	GElf_Rela relocation;

	for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
		size_t size = relocation_size(file, GELF_R_TYPE(relocation.r_info));
		GElf_Shdr home;
		GElf_Sym symbol;

		if (!size || size > target->size || relocation.r_offset > target->size - size ||
		    !gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol))
			continue;

		uint64_t value = symbol.st_value + relocation.r_addend;

		if (gelf_getshdr(elf_getscn(file->elf, symbol.st_shndx), &home))
			value += home.sh_addr;
		memcpy(target->bytes + relocation.r_offset, &value, size);
	}
}

/* A kernel module's debug information has not been through a final link. */
static struct error *relocate(const struct elf_file *file, size_t number,
			      struct debug_section *section)
{
	GElf_Shdr header;

	for (Elf_Scn *at = NULL; (at = elf_nextscn(file->elf, at));) {
		if (!gelf_getshdr(at, &header) || header.sh_type != SHT_RELA ||
		    header.sh_info != number)
			continue;
		if (!section->copy.size)
			buffer_put(&section->copy, section->contents.at,
				   cursor_left(&section->contents));
		section->contents = cursor_over(section->copy.bytes, section->copy.size);
		TRY_ALLOC(!section->copy.failed);
		apply_relocations(file, elf_getdata(at, NULL),
				  elf_getdata(elf_getscn(file->elf, header.sh_link), NULL),
				  &section->copy);
		break;
	}
	return NULL;
}

static struct error *load(struct debug_sections *sections, enum debug_section_kind kind)
{
	struct debug_section *section = &sections->list[kind];
	const struct elf_file *file = sections->file;
	bool gnu_packed = false;
	GElf_Shdr header;
	Elf_Scn *found = find_section(sections, kind, &header, &gnu_packed);

	if (!found)
		return NULL;
	if (!elf_file_section_bytes(file, &header)) {
		problem_note_damage(sections->problem, file->name, debug_section_name(kind));
		return NULL;
	}
	section->contents = cursor_over(file->bytes + header.sh_offset, header.sh_size);
	if (gnu_packed || (header.sh_flags & SHF_COMPRESSED))
		TRY(unpack_section(sections, kind, gnu_packed));
	if (file->type == ET_REL && cursor_left(&section->contents))
		TRY(relocate(file, elf_ndxscn(found), section));
	if (kind == DEBUG_STR || kind == DEBUG_LINE_STR)
		while (cursor_left(&section->contents) && section->contents.end[-1])
			section->contents.end--;
	return NULL;
}

struct cursor debug_section(struct debug_sections *sections, enum debug_section_kind kind)
{
	if (!sections->list[kind].loaded) {
		sections->list[kind].loaded = true;
		problem_note(sections->problem, load(sections, kind));
	}
	return sections->list[kind].contents;
}

struct cursor debug_section_at(struct debug_sections *sections, enum debug_section_kind kind,
			       uint64_t offset)
{
	struct cursor contents = debug_section(sections, kind);

	cursor_bytes(&contents, offset);
	return contents;
}

void debug_sections_free(struct debug_sections *sections)
{
	for (size_t kind = 0; kind < DEBUG_SECTION_KINDS; kind++)
		buffer_free(&sections->list[kind].copy);
}
