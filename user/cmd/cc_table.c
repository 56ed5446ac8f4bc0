// SPDX-License-Identifier: GPL-2.0-only
/* Lists an image's functions with their sources, and appends the list as a section. */
#include "cmd/cc_table.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/strings.h"
#include "base/text.h"
#include "image/elf_file.h"
#include "image/function_table.h"
#include "image/image.h"
#include "recorder/filter_file.h"

struct lister {
	struct elf_file *file;
	struct image *image;
	Elf_Data *versions; /* of the dynamic symbols, or NULL */
	VECTOR(struct function_entry) entries;
	struct buffer texts, spellings;
	struct map file_offsets; /* by the image's own copy of a path; one more than in `texts` */
};

static void lister_free(struct lister *lister)
{
	drop_image(&lister->image);
	drop_elf_file(&lister->file);
	vector_free(&lister->entries);
	buffer_free(&lister->texts);
	buffer_free(&lister->spellings);
	map_free(&lister->file_offsets);
}

/* Where no file tells: clang's vector intrinsics have none, nor have other images' functions. */
static bool has_systems_name(const char *symbol)
{
	if (text_starts_with(symbol, "_ZL"))
		symbol += 3 + strspn(symbol + 3, "0123456789");
	if (!text_starts_with(symbol, "_Z"))
		return text_starts_with(symbol, "_mm");
	symbol += 2 + strspn(symbol + 2, "NKVRO");
	return *symbol == 'S' || text_starts_with(symbol, "9__gnu_cxx");
}

static struct error *find_source(struct image *image, uint64_t address, struct source_frame *source)
{
	const struct source_frame *frames;
	size_t count;

	TRY(image_function(image, address, source));
	if (source->file)
		return NULL;
	TRY(image_frames(image, address, &frames, &count));
	if (count)
		*source = frames[0];
	return NULL;
}

static struct error *add_entry(struct lister *lister, const GElf_Sym *symbol, const char *name,
			       struct function_entry entry)
{
	struct source_frame source = { 0 };
	struct symbol chosen;

	if (symbol->st_shndx != SHN_UNDEF) {
		TRY(find_source(lister->image, symbol->st_value, &source));
		/* Among aliases, the one that samples will have. */
		if (image_symbol(lister->image, symbol->st_value, &chosen) &&
		    chosen.offset == symbol->st_value)
			name = chosen.name;
	}

	const char *file = source.file ?: "";

	if (source.file ? filter_is_system_header(file) : has_systems_name(name))
		return NULL;
	if (!map_get(&lister->file_offsets, (uintptr_t)file, 0)) {
		TRY_ALLOC(
			map_put(&lister->file_offsets, (uintptr_t)file, 0, lister->texts.size + 1));
		buffer_put_string(&lister->texts, file);
	}

	const struct filter_names names = filter_names_of_function(&lister->spellings, name, file);

	entry.file = map_get(&lister->file_offsets, (uintptr_t)file, 0) - 1;
	entry.line = source.line;
	entry.names = lister->texts.size;
	buffer_put_string(&lister->texts, name);
	for (int i = 0; i < FILTER_SPELLINGS; i++)
		buffer_put_string(&lister->texts, names.spellings[i]);
	TRY_ALLOC(vector_push(&lister->entries, entry));
	return NULL;
}

/* As those of the C library are, whose headers have inline copies of some. */
static bool is_versioned(const struct lister *lister, size_t index)
{
	GElf_Versym version;

	return gelf_getversym(lister->versions, (int)index, &version) && version > VER_NDX_GLOBAL;
}

/* NULL unless that symbol may be an instrumented function's. */
static const char *read_function(const struct lister *lister, Elf_Scn *symbols, size_t index,
				 GElf_Sym *symbol)
{
	GElf_Shdr header;

	if (!gelf_getshdr(symbols, &header) ||
	    !gelf_getsym(elf_getdata(symbols, NULL), (int)index, symbol) ||
	    GELF_ST_TYPE(symbol->st_info) != STT_FUNC ||
	    (symbol->st_shndx == SHN_UNDEF && is_versioned(lister, index)))
		return NULL;
	return elf_strptr(lister->file->elf, header.sh_link, symbol->st_name);
}

/* In a program at a fixed address, a library's function has the address of its stub. */
static struct error *list_symbols(struct lister *lister, Elf_Scn *section, const GElf_Shdr *header)
{
	GElf_Sym symbol;

	for (size_t i = 0; i < header->sh_size / sizeof(Elf64_Sym); i++) {
		const char *name = read_function(lister, section, i, &symbol);

		if (name && symbol.st_value &&
		    (symbol.st_shndx == SHN_UNDEF) == (header->sh_type == SHT_DYNSYM))
			TRY(add_entry(lister, &symbol, name,
				      (struct function_entry){ .address = symbol.st_value }));
	}
	return NULL;
}

/* The address that a function passes for itself may be that of its twin in another image. */
static struct error *list_slots(struct lister *lister, Elf_Scn *section, const GElf_Shdr *header)
{
	Elf *elf = lister->file->elf;
	const uint32_t wanted =
		lister->file->machine == EM_AARCH64 ? R_AARCH64_GLOB_DAT : R_X86_64_GLOB_DAT;
	GElf_Rela slot;
	GElf_Sym symbol;

	for (int i = 0; gelf_getrela(elf_getdata(section, NULL), i, &slot); i++) {
		const char *name = GELF_R_TYPE(slot.r_info) != wanted
					   ? NULL
					   : read_function(lister, elf_getscn(elf, header->sh_link),
							   GELF_R_SYM(slot.r_info), &symbol);

		if (name)
			TRY(add_entry(lister, &symbol, name,
				      (struct function_entry){ .address = slot.r_offset,
							       .is_slot = true }));
	}
	return NULL;
}

static struct error *make_table(struct lister *lister, struct buffer *to)
{
	GElf_Shdr header;

	lister->versions =
		elf_getdata(elf_file_section_of_type(lister->file, SHT_GNU_versym, &header), NULL);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(lister->file->elf, section)) &&
				      gelf_getshdr(section, &header);) {
		if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM)
			TRY(list_symbols(lister, section, &header));
		else if (header.sh_type == SHT_RELA && header.sh_flags & SHF_ALLOC)
			TRY(list_slots(lister, section, &header));
	}

	const struct function_table head = { FUNCTION_TABLE_MAGIC, lister->entries.count };
	const size_t texts_at = sizeof(head) + head.count * sizeof(*head.entries);

	buffer_put_u8(&lister->texts, 0);
	TRY_ALLOC(!lister->texts.failed && !lister->spellings.failed);
	if (texts_at + lister->texts.size > UINT32_MAX)
		return error_new("its names take over 4 GiB; split it into libraries");
	buffer_put(to, &head, sizeof(head));
	vector_for_each(entry, &lister->entries) {
		entry->names += texts_at;
		entry->file += texts_at;
		buffer_put(to, entry, sizeof(*entry));
	}
	buffer_put(to, lister->texts.bytes, lister->texts.size);
	return NULL;
}

/* Nothing that is there moves: the table, the sections' names and their headers follow it. */
static struct error *append_section(int fd, const struct elf_file *file, struct buffer *tail)
{
	const uint64_t start = ALIGN_UP(file->size, sizeof(uint64_t));
	Elf64_Shdr own = { .sh_type = SHT_PROGBITS,
			   .sh_offset = start,
			   .sh_size = tail->size,
			   .sh_addralign = sizeof(uint64_t) },
		   names, header;
	const uint8_t *old_names;
	Elf64_Ehdr head;

	if (!gelf_getehdr(file->elf, &head) || !head.e_shnum || head.e_shnum >= SHN_LORESERVE - 1 ||
	    !gelf_getshdr(elf_getscn(file->elf, head.e_shstrndx), &names) ||
	    !(old_names = elf_file_section_bytes(file, &names)))
		return error_new("it has no sections, or too many; link it with the usual script");
	own.sh_name = names.sh_size;
	names.sh_offset = start + tail->size;
	buffer_put(tail, old_names, names.sh_size);
	buffer_put_string(tail, FUNCTION_TABLE_SECTION);
	names.sh_size += sizeof(FUNCTION_TABLE_SECTION);
	while (tail->size % sizeof(uint64_t) && !tail->failed)
		buffer_put_u8(tail, 0);
	head.e_shoff = start + tail->size;
	for (size_t i = 0; i < head.e_shnum && gelf_getshdr(elf_getscn(file->elf, i), &header); i++)
		buffer_put(tail, i == head.e_shstrndx ? &names : &header, sizeof(header));
	buffer_put(tail, &own, sizeof(own));
	head.e_shnum++;
	TRY_ALLOC(!tail->failed);
	lseek(fd, (off_t)start, SEEK_SET);
	TRY(file_write_fd(fd, file->name, tail->bytes, tail->size));
	lseek(fd, 0, SEEK_SET);
	return file_write_fd(fd, file->name, &head, sizeof(head));
}

struct error *cc_add_table(const char *path)
{
	SCOPED(lister_free) struct lister lister = { 0 };
	SCOPED(buffer_free) struct buffer table = { 0 };
	SCOPED(drop_memory) char *whole_path = realpath(path, NULL);
	struct stat status;
	GElf_Shdr header;

	if (!whole_path || stat(path, &status) || !S_ISREG(status.st_mode))
		return NULL;

	SCOPED(drop_fd) int fd = open(path, O_RDWR | O_CLOEXEC);

	if (fd < 0)
		return error_os(errno, "cannot write it");

	SCOPED(drop_error) struct error *error = elf_file_open(fd, path, &lister.file);

	if (error)
		return error->code == ENOEXEC ? NULL : take(error);
	if ((lister.file->type != ET_EXEC && lister.file->type != ET_DYN) ||
	    gelf_getclass(lister.file->elf) != ELFCLASS64 ||
	    elf_file_section(lister.file, FUNCTION_TABLE_SECTION, &header))
		return NULL;
	if (!elf_file_section_of_type(lister.file, SHT_SYMTAB, &header))
		return error_new(
			"the linker left out its symbols; link it with them, and strip it afterwards");

	const struct image_request request = {
		IMAGE_FILE,	whole_path,	elf_file_identity(lister.file),
		.image_fd = -1, .debug_fd = -1, .companions_fd = -1
	};

	TRY(image_open(&request, &(struct image_search){ 0 }, &lister.image));
	TRY(make_table(&lister, &table));
	return append_section(fd, lister.file, &table);
}
