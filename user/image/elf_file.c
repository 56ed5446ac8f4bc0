// SPDX-License-Identifier: GPL-2.0-only
/* Opening ELF files, and finding their sections, segments and identity. */
#include "image/elf_file.h"

#include <errno.h>

#define MAX_SEGMENTS 1024
#define MODULE_CODE_ADDRESS 0x1000000
#define MODULE_SECTION_ALIGNMENT 0x1000

static struct error *damaged(const struct elf_file *file)
{
	return error_coded(ENOEXEC, "%s is a damaged ELF file (%s); reinstall or rebuild it",
			   file->name, elf_errmsg(-1));
}

static struct error *read_segments(struct elf_file *file)
{
	size_t count;

	if (elf_getphdrnum(file->elf, &count))
		return damaged(file);
	if (count > MAX_SEGMENTS)
		return error_coded(ENOEXEC, "%s has more than the limit of %d segments", file->name,
				   MAX_SEGMENTS);
	for (size_t i = 0; i < count; i++) {
		GElf_Phdr header;

		if (!gelf_getphdr(file->elf, (int)i, &header))
			return damaged(file);
		if (header.p_type != PT_LOAD || header.p_offset >= file->size)
			continue;

		struct elf_segment segment = {
			.address = header.p_vaddr,
			.offset = header.p_offset,
			.size = MIN(header.p_filesz, file->size - header.p_offset),
			.executable = header.p_flags & PF_X,
		};

		TRY_ALLOC(vector_push(&file->segments, segment));
	}
	return NULL;
}

/* A kernel module has no addresses until it is loaded, so its code gets some here. */
static struct error *place_sections(struct elf_file *file)
{
	uint64_t address = MODULE_CODE_ADDRESS;
	GElf_Shdr header;

	for (Elf_Scn *at = NULL; (at = elf_nextscn(file->elf, at));) {
		if (!gelf_getshdr(at, &header) || !(header.sh_flags & SHF_EXECINSTR))
			continue;
		header.sh_addr = address;
		address = ALIGN_UP(address + header.sh_size, MODULE_SECTION_ALIGNMENT);
		if (!gelf_update_shdr(at, &header))
			return damaged(file);

		struct elf_segment segment = { header.sh_addr, header.sh_offset, header.sh_size,
					       true };

		if (elf_file_section_bytes(file, &header))
			TRY_ALLOC(vector_push(&file->segments, segment));
	}
	return NULL;
}

static struct error *read_headers(struct elf_file *file)
{
	GElf_Ehdr header;

	if (elf_kind(file->elf) != ELF_K_ELF)
		return error_coded(ENOEXEC, "%s is not an ELF file", file->name);
	if (!gelf_getehdr(file->elf, &header))
		return damaged(file);
	if (header.e_ident[EI_DATA] != ELFDATA2LSB)
		return error_coded(ENOEXEC, "%s is for a big-endian machine", file->name);
	file->machine = header.e_machine;
	file->type = header.e_type;
	file->bytes = (const uint8_t *)elf_rawfile(file->elf, &file->size);
	if (!file->bytes)
		return damaged(file);
	return file->type == ET_REL ? place_sections(file) : read_segments(file);
}

static struct elf_file *new_file(const char *name)
{
	SCOPED(drop_elf_file) struct elf_file *file = calloc(1, sizeof(*file));

	if (!file)
		return NULL;
	file->name = strdup(name);
	return file->name ? take(file) : NULL;
}

struct error *elf_file_open(int fd, const char *name, struct elf_file **out)
{
	SCOPED(drop_elf_file) struct elf_file *file = new_file(name);

	TRY_ALLOC(file);
	elf_version(EV_CURRENT);
	file->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	if (!file->elf)
		return damaged(file);
	TRY(read_headers(file));
	elf_cntl(file->elf, ELF_C_FDDONE);
	*out = take(file);
	return NULL;
}

struct error *elf_file_borrow(Elf *elf, const char *name, struct elf_file **out)
{
	SCOPED(drop_elf_file) struct elf_file *file = new_file(name);

	TRY_ALLOC(file);
	file->elf = elf;
	file->borrowed = true;
	TRY(read_headers(file));
	*out = take(file);
	return NULL;
}

void elf_file_close(struct elf_file *file)
{
	if (!file)
		return;
	if (!file->borrowed)
		elf_end(file->elf);
	vector_free(&file->segments);
	free(file->name);
	free(file);
}

static const uint8_t *file_bytes(const struct elf_file *file, uint64_t offset, uint64_t size)
{
	return offset <= file->size && size <= file->size - offset ? file->bytes + offset : NULL;
}

struct image_id elf_file_build_id(const struct elf_file *file)
{
	struct image_id id = { 0 };
	GElf_Shdr section;
	GElf_Phdr segment;

	/* Sections first: a debug file's segments describe its image, and not itself. */
	for (Elf_Scn *at = NULL; !id.kind && (at = elf_nextscn(file->elf, at));)
		if (gelf_getshdr(at, &section) && section.sh_type == SHT_NOTE &&
		    elf_file_section_bytes(file, &section))
			id = image_id_from_notes(file->bytes + section.sh_offset, section.sh_size);
	for (int i = 0; !id.kind && gelf_getphdr(file->elf, i, &segment); i++)
		if (segment.p_type == PT_NOTE &&
		    file_bytes(file, segment.p_offset, segment.p_filesz))
			id = image_id_from_notes(file->bytes + segment.p_offset, segment.p_filesz);
	return id;
}

struct image_id elf_file_identity(const struct elf_file *file)
{
	struct image_id id = elf_file_build_id(file);

	return id.kind ? id : image_id_from_contents(file->bytes, file->size);
}

const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *header)
{
	size_t names;

	return elf_getshdrstrndx(file->elf, &names) ? NULL
						    : elf_strptr(file->elf, names, header->sh_name);
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
	for (Elf_Scn *at = NULL; (at = elf_nextscn(file->elf, at));) {
		const char *found =
			gelf_getshdr(at, header) ? elf_file_section_name(file, header) : NULL;

		if (found && !strcmp(found, name))
			return at;
	}
	return NULL;
}

Elf_Scn *elf_file_section_of_type(const struct elf_file *file, uint32_t type, GElf_Shdr *header)
{
	for (Elf_Scn *at = NULL; (at = elf_nextscn(file->elf, at));)
		if (gelf_getshdr(at, header) && header->sh_type == type)
			return at;
	return NULL;
}

const uint8_t *elf_file_section_bytes(const struct elf_file *file, const GElf_Shdr *header)
{
	if (header->sh_type == SHT_NOBITS)
		return NULL;
	return file_bytes(file, header->sh_offset, header->sh_size);
}

bool elf_file_has_dwarf(const struct elf_file *file)
{
	GElf_Shdr header;

	return (elf_file_section(file, ".debug_info", &header) ||
		elf_file_section(file, ".zdebug_info", &header)) &&
	       header.sh_type != SHT_NOBITS;
}

bool elf_file_is_cut(const struct elf_file *file)
{
	GElf_Ehdr header;

	return gelf_getehdr(file->elf, &header) && header.e_shoff &&
	       !file_bytes(file, header.e_shoff, (uint64_t)header.e_shnum * header.e_shentsize);
}

bool elf_file_has_code(const struct elf_file *file)
{
	GElf_Shdr header;

	for (Elf_Scn *at = NULL; (at = elf_nextscn(file->elf, at));)
		if (gelf_getshdr(at, &header) && (header.sh_flags & SHF_EXECINSTR) &&
		    header.sh_size)
			return header.sh_type != SHT_NOBITS;
	return file->segments.count;
}

bool elf_file_address(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
	vector_for_each(segment, &file->segments) {
		if (offset - segment->offset < segment->size) {
			*address = offset - segment->offset + segment->address;
			return true;
		}
	}
	return false;
}

bool elf_file_offset(const struct elf_file *file, uint64_t address, uint64_t *offset)
{
	vector_for_each(segment, &file->segments) {
		if (address - segment->address < segment->size) {
			*offset = address - segment->address + segment->offset;
			return true;
		}
	}
	return false;
}
