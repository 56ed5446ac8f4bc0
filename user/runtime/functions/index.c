// SPDX-License-Identifier: GPL-2.0-only
/* Indexes an image's table at its first call. Nothing here locks or calls malloc(). */
#include "runtime/functions/index.h"

#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

#include <hprof/emit.h>

/* Too large for a small thread's stack. */
struct search {
	uintptr_t address, bias;
	const ElfW(Phdr) * segments;
	size_t segment_count;
	bool is_program;
	char maps[PATH_MAX], line[PATH_MAX + 128], note[PATH_MAX + 256];
};

static struct function_slot no_slot;
static struct function_index no_index = { .slots = &no_slot }, *indexes;
static __thread bool is_defining __attribute__((tls_model("initial-exec")));

static bool holds(const struct search *search, uintptr_t address)
{
	for (size_t i = 0; i < search->segment_count; i++)
		if (search->segments[i].p_type == PT_LOAD &&
		    address - search->bias - search->segments[i].p_vaddr <
			    search->segments[i].p_memsz)
			return true;
	return false;
}

static int look_at_image(struct dl_phdr_info *info, size_t size UNUSED, void *context)
{
	struct search *search = context;

	search->bias = info->dlpi_addr;
	search->segments = info->dlpi_phdr;
	search->segment_count = info->dlpi_phnum;
	search->is_program = !*info->dlpi_name;
	return holds(search, search->address);
}

static const char *path_in_line(char *line, uintptr_t address)
{
	const uintptr_t start = strtoull(line, &line, 16), end = strtoull(line + 1, NULL, 16);

	return address >= start && address < end ? strchr(line, '/') : NULL;
}

/* The loader's own name for it may be relative to a directory that the program has left. */
static const char *find_path(struct search *search)
{
	const uintptr_t first_byte = (uintptr_t)search->segments;
	const int fd = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
	const char *path = NULL;
	size_t length = 0;

	for (ssize_t got; !path && (got = read(fd, search->maps, sizeof(search->maps))) > 0;) {
		for (ssize_t i = 0; i < got && !path; i++) {
			search->line[length] = search->maps[i];
			if (search->maps[i] != '\n') {
				length += length < sizeof(search->line) - 1;
				continue;
			}
			search->line[length] = '\0';
			length = 0;
			path = path_in_line(search->line, first_byte);
		}
	}
	if (fd >= 0)
		close(fd);
	return path;
}

static bool read_at(int fd, void *to, size_t size, uint64_t offset)
{
	return pread(fd, to, size, (off_t)offset) == (ssize_t)size;
}

static bool find_section(int fd, ElfW(Shdr) * section)
{
	char name[sizeof(FUNCTION_TABLE_SECTION)];
	ElfW(Ehdr) head;
	ElfW(Shdr) names;

	if (!read_at(fd, &head, sizeof(head), 0) ||
	    !read_at(fd, &names, sizeof(names), head.e_shoff + head.e_shstrndx * sizeof(names)))
		return false;
	for (size_t i = head.e_shnum; i--;)
		if (read_at(fd, section, sizeof(*section), head.e_shoff + i * sizeof(*section)) &&
		    read_at(fd, name, sizeof(name), names.sh_offset + section->sh_name) &&
		    !memcmp(name, FUNCTION_TABLE_SECTION, sizeof(name)))
			return true;
	return false;
}

static void *page_of(const void *address)
{
	return (char *)address - (uintptr_t)address % getpagesize();
}

static size_t index_size(size_t slot_count)
{
	return sizeof(struct function_index) + slot_count * sizeof(struct function_slot);
}

static void unmap_table(const void *table, size_t size)
{
	munmap(page_of(table), (const char *)table + size - (char *)page_of(table));
}

static const struct function_table *map_table(int fd, const struct stat *file, size_t *size)
{
	const uint64_t file_size = file->st_size;
	ElfW(Shdr) section;

	if (!find_section(fd, &section) || section.sh_size <= sizeof(struct function_table) ||
	    section.sh_size > file_size || section.sh_offset > file_size - section.sh_size)
		return NULL;

	const size_t skipped = section.sh_offset % getpagesize();
	const char *bytes = mmap(NULL, skipped + section.sh_size, PROT_READ, MAP_PRIVATE, fd,
				 (off_t)(section.sh_offset - skipped));

	if (bytes == MAP_FAILED)
		return NULL;

	const struct function_table *table = (const void *)(bytes + skipped);

	*size = section.sh_size;
	if (table->magic == FUNCTION_TABLE_MAGIC && !bytes[skipped + *size - 1] &&
	    table->count <= (*size - sizeof(*table)) / sizeof(*table->entries))
		return table;
	unmap_table(table, *size);
	return NULL;
}

static void fill(struct function_index *index, const struct search *search)
{
	for (uint32_t i = 0; i < index->table->count; i++) {
		const struct function_entry *entry = &index->table->entries[i];
		uintptr_t address = search->bias + entry->address;

		if (entry->is_slot) /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
			address = holds(search, address) ? *(const uintptr_t *)address : 0;

		struct function_slot *slot = index_probe(index, address);

		if (address && !slot->address && MAX(entry->names, entry->file) < index->table_size)
			*slot = (struct function_slot){ address, i, 0 };
	}
}

static bool are_alike(const struct function_index *a, const struct function_index *b)
{
	if (a->file.st_dev != b->file.st_dev || a->file.st_ino != b->file.st_ino ||
	    a->mask != b->mask ||
	    memcmp(&a->file.st_ctim, &b->file.st_ctim, sizeof(a->file.st_ctim)) != 0)
		return false;
	for (size_t i = 0; i <= a->mask; i++)
		if (a->slots[i].address != b->slots[i].address ||
		    a->slots[i].entry != b->slots[i].entry)
			return false;
	return true;
}

/* An index is never freed, so a library that is opened again and again takes its old one. */
static struct function_index *keep(struct function_index *index)
{
	for (struct function_index *old = load_acquire(&indexes); old; old = old->next) {
		if (are_alike(old, index)) {
			unmap_table(index->table, index->table_size);
			munmap(index, index_size(index->mask + 1));
			return old;
		}
	}
	while (!__atomic_compare_exchange_n(&indexes, &index->next, index, false, __ATOMIC_RELEASE,
					    __ATOMIC_RELAXED))
		continue;
	return index;
}

static void *reserve(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return memory == MAP_FAILED ? NULL : memory;
}

static struct function_index *index_file(int fd, const struct search *search)
{
	struct function_index head = { .mask = 1 }, *index;

	if (fstat(fd, &head.file) || !(head.table = map_table(fd, &head.file, &head.table_size)))
		return NULL;
	while (head.mask < 4 * head.table->count)
		head.mask = 2 * head.mask + 1;
	if (!(index = reserve(index_size(head.mask + 1)))) {
		unmap_table(head.table, head.table_size);
		return NULL;
	}
	*index = head;
	index->slots = (struct function_slot *)(index + 1);
	fill(index, search);
	return keep(index);
}

static struct function_index *index_image(struct search *search)
{
	const char *path = dl_iterate_phdr(look_at_image, search) ? find_path(search) : NULL;
	int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;

	if (fd < 0 && search->is_program)
		fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);

	const int code = errno;
	struct function_index *index = fd < 0 ? NULL : index_file(fd, search);

	if (!index) {
		snprintf(search->note, sizeof(search->note),
			 "the functions of %s were not recorded: %s; %s", path ?: "an image",
			 fd < 0 ? strerrordesc_np(code) : "it has no table of them",
			 fd < 0 ? "keep its file readable during the run"
				: "link it with this hprof cc");
		hprof_emit_note(search->note);
	}
	if (fd >= 0)
		close(fd);
	return index ?: &no_index;
}

static uint32_t define(const struct function_index *index, const struct function_entry *entry)
{
	const char *texts = (const char *)index->table, *end = texts + index->table_size;
	const char *text = texts + entry->names;
	struct filter_names names = { .symbol = text, .file = texts + entry->file };

	for (int i = 0; i < FILTER_SPELLINGS && (text += strlen(text) + 1) < end; i++)
		names.spellings[i] = text;
	if (filter_excludes(filter_of_program(), &names))
		return FILTERED_REGION;
	return hprof_define_region(HPROF_REGION_FUNCTION, names.symbol, names.file, entry->line);
}

static uint32_t find_and_define(struct hooked_image *image, uintptr_t function)
{
	SPARE_CALLER();
	struct search *search;

	if (!load_acquire(&image->index)) {
		if (!(search = reserve(sizeof(*search))))
			return 0;
		search->address = (uintptr_t)image;
		store_release(&image->index, index_image(search));
		munmap(search, sizeof(*search));
	}

	const struct function_index *index = load_acquire(&image->index);
	struct function_slot *slot = index_probe(index, function);
	const uint32_t region =
		slot->address ? define(index, &index->table->entries[slot->entry]) : 0;

	if (region)
		store_release(&slot->region, region);
	return region;
}

/* The program may have its own open() or strlen(), instrumented like the rest. */
uint32_t index_define_region(struct hooked_image *image, uintptr_t function)
{
	if (is_defining)
		return 0;
	is_defining = true;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);

	const uint32_t region = find_and_define(image, function);

	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	is_defining = false;
	return region;
}
