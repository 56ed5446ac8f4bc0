// SPDX-License-Identifier: GPL-2.0-only
/* Chooses an image's symbol tables, and gives each function in them a range that is its own. */
#include "image/elf_symbols.h"

#include "base/map.h"
#include "base/strings.h"
#include "image/function_bounds.h"
#include "image/mini_debug.h"
#include "image/plt.h"
#include "image/symbol_block.h"

#define MAX_NAME_LENGTH (64 * KIB)
#define VERSION_HIDDEN 0x8000

/* Beside enum symbol_rank, until the symbol is bounded: `end` is only a limit. */
#define RANK_UNSIZED (1 << 8)

struct code_section {
	uint64_t start, end; /* both 0 if the section holds no functions */
	bool of_ifunc_stubs;
};

/* Addresses in order. With none, all are wanted. */
struct wanted {
	const uint64_t *addresses;
	size_t count;
};

struct collector {
	struct wanted wanted;
	const struct elf_file *image;
	struct function_index functions;
	VECTOR(struct symbol_range) ranges; /* one of no length only ends its neighbour */
	struct map ifuncs;		    /* from an address to the index of a range, plus one */
	struct strings stub_names;
};

struct table {
	const struct elf_file *file;
	Elf_Data *symbols, *versions, *section_numbers;
	size_t count;
	const char *names;
	size_t names_size;
	bool complete; /* it also lists local functions */
	bool of_ifunc_stubs;
};

static void collector_free(struct collector *collector)
{
	vector_free(&collector->ranges);
	map_free(&collector->ifuncs);
	strings_free(&collector->stub_names);
}

/* Its `count` is 0 if there is no such table. */
static struct table find_table(const struct elf_file *file, uint32_t type)
{
	struct table table = { .file = file, .complete = type == SHT_SYMTAB };
	GElf_Shdr header, strings, other;

	if (!file)
		return table;
	table.symbols = elf_getdata(elf_file_section_of_type(file, type, &header), NULL);
	if (!table.symbols || !gelf_getshdr(elf_getscn(file->elf, header.sh_link), &strings))
		return table;
	table.names = (const char *)elf_file_section_bytes(file, &strings);
	if (!table.names)
		return table;
	table.names_size = strings.sh_size;
	table.count = table.symbols->d_size / gelf_fsize(file->elf, ELF_T_SYM, 1, EV_CURRENT);
	if (table.complete)
		table.section_numbers =
			elf_getdata(elf_file_section_of_type(file, SHT_SYMTAB_SHNDX, &other), NULL);
	else
		table.versions =
			elf_getdata(elf_file_section_of_type(file, SHT_GNU_versym, &other), NULL);
	return table;
}

static struct code_section *list_sections(const struct elf_file *file, size_t *count)
{
	if (elf_getshdrnum(file->elf, count))
		*count = 0;

	struct code_section *sections = calloc(*count + 1, sizeof(*sections));
	GElf_Shdr header;

	for (size_t i = 1; sections && i < *count; i++) {
		if (!gelf_getshdr(elf_getscn(file->elf, i), &header) ||
		    !(header.sh_flags & SHF_EXECINSTR))
			continue;

		const char *name = elf_file_section_name(file, &header) ?: "";
		bool of_ifunc_stubs = !strcmp(name, ".iplt");

		if (of_ifunc_stubs || !plt_is_section(name))
			sections[i] = (struct code_section){ header.sh_addr,
							     header.sh_addr + header.sh_size,
							     of_ifunc_stubs };
	}
	return sections;
}

/* Without its version: NAME@@VERSION is the current one, and NAME@VERSION an old one. */
static void read_name(const struct table *table, size_t index, const GElf_Sym *symbol,
		      struct symbol_range *range)
{
	GElf_Versym version;

	range->name = table->names + symbol->st_name;
	range->length =
		strnlen(range->name, MIN(table->names_size - symbol->st_name, MAX_NAME_LENGTH));

	const char *mark = memchr(range->name, '@', range->length);
	bool old = mark && (mark + 1 == range->name + range->length || mark[1] != '@');

	if (mark)
		range->length = mark - range->name;
	if (table->versions && gelf_getversym(table->versions, (int)index, &version))
		old = version & VERSION_HIDDEN;
	if (!old)
		range->rank |= RANK_CURRENT_VERSION;
}

static uint32_t rank_of(const GElf_Sym *symbol)
{
	unsigned int type = GELF_ST_TYPE(symbol->st_info), binding = GELF_ST_BIND(symbol->st_info);

	return (type == STT_FUNC ? RANK_FUNCTION : 0) |
	       (type == STT_GNU_IFUNC ? RANK_INDIRECT : 0) |
	       (binding != STB_LOCAL ? RANK_EXPORTED : 0) |
	       (binding == STB_GLOBAL ? RANK_GLOBAL : 0);
}

/*
 * Limits a symbol without a size to the function that the unwind information sees there. False if
 * it only labels a place within a function, or if unlisted functions may follow it unseen.
 */
static bool limit_unsized(const struct collector *collector, const struct table *table,
			  struct symbol_range *range)
{
	struct function_bounds bounds = function_bounds_at(&collector->functions, range->start);

	range->end = MIN(range->end, bounds.end);
	range->rank |= RANK_UNSIZED;
	if (!bounds.inside)
		return table->complete;
	return bounds.start == range->start || (range->rank & (RANK_FUNCTION | RANK_EXPORTED));
}

static bool is_wanted(const struct collector *collector, uint64_t start, uint64_t size)
{
	const uint64_t *first = collector->wanted.addresses;
	size_t count = collector->wanted.count;

	if (!count)
		return true;
	for (; count > 1; count -= count / 2)
		first += first[count / 2 - 1] < start ? count / 2 : 0;
	return *first - start < size;
}

static struct error *add_range(struct collector *collector, const struct symbol_range *range)
{
	TRY_ALLOC(vector_push(&collector->ranges, *range));
	if (!(range->rank & RANK_INDIRECT))
		return NULL;

	uint64_t rival = map_get(&collector->ifuncs, range->start, 0);

	if (!rival || symbol_range_better_symbol(range, &collector->ranges.items[rival - 1]))
		TRY_ALLOC(map_put(&collector->ifuncs, range->start, 0, collector->ranges.count));
	return NULL;
}

static struct error *add_table(struct collector *collector, const struct table *table)
{
	if (!table->count)
		return NULL;

	size_t section_count;
	SCOPED(drop_memory)
	struct code_section *sections = list_sections(table->file, &section_count);

	TRY_ALLOC(sections &&
		  vector_reserve(&collector->ranges, collector->ranges.count + table->count));
	for (size_t i = 1; i < table->count; i++) {
		Elf32_Word number;
		GElf_Sym symbol;

		if (!gelf_getsymshndx(table->symbols, table->section_numbers, (int)i, &symbol,
				      &number))
			break;
		if (symbol.st_shndx != SHN_XINDEX)
			number = symbol.st_shndx < SHN_LORESERVE ? symbol.st_shndx : SHN_UNDEF;
		if (number >= section_count || symbol.st_name >= table->names_size)
			continue;

		const struct code_section *section = &sections[number];
		struct symbol_range range = {
			.start = symbol.st_value +
				 (table->file->type == ET_REL ? section->start : 0),
			.end = section->end,
			.rank = rank_of(&symbol),
		};

		if (range.start < section->start || range.start >= section->end)
			continue;
		/* An ifunc also names its stubs. */
		if (symbol.st_size && !(range.rank & RANK_INDIRECT) && !section->of_ifunc_stubs &&
		    !is_wanted(collector, range.start, symbol.st_size))
			continue;
		read_name(table, i, &symbol, &range);
		if (!range.length || symbol_is_assembler_label(range.name, range.length))
			continue;
		if (section->of_ifunc_stubs)
			range.rank |= RANK_INDIRECT;
		if (section->of_ifunc_stubs || GELF_ST_TYPE(symbol.st_info) == STT_OBJECT)
			range.end = range.start;
		else if (symbol.st_size)
			range.end = range.start + MIN(symbol.st_size, range.end - range.start);
		else if (!limit_unsized(collector, table, &range))
			continue;
		TRY(add_range(collector, &range));
	}
	return NULL;
}

static bool wants_stubs(const struct collector *collector)
{
	const struct elf_file *image = collector->image;
	GElf_Shdr header;

	for (Elf_Scn *at = NULL; (at = elf_nextscn(image->elf, at)) && gelf_getshdr(at, &header);)
		if (plt_is_section(elf_file_section_name(image, &header) ?: "") &&
		    is_wanted(collector, header.sh_addr, header.sh_size))
			return true;
	return !collector->wanted.count || !elf_nextscn(image->elf, NULL);
}

static struct error *add_stubs(struct collector *collector)
{
	SCOPED(drop_vector) struct plt_stubs stubs = { 0 };
	SCOPED(buffer_free) struct buffer name = { 0 };

	TRY(plt_find_stubs(collector->image, &stubs));
	vector_for_each(stub, &stubs.list) {
		/* lld moves an ifunc's symbol to its stub, if the program takes its address. */
		uint64_t ifunc = map_get(&collector->ifuncs, stub->start, 0);

		if (!ifunc && stub->resolver)
			ifunc = map_get(&collector->ifuncs, stub->resolver, 0);
		name.size = 0;
		if (ifunc)
			buffer_put(&name, collector->ranges.items[ifunc - 1].name,
				   collector->ranges.items[ifunc - 1].length);
		else if (stub->target)
			buffer_put(&name, stub->target, strnlen(stub->target, MAX_NAME_LENGTH));
		if (!name.size)
			continue;
		buffer_put(&name, "@plt", strlen("@plt"));

		struct symbol_range range = {
			.start = stub->start,
			.end = stub->end,
			.name = strings_intern(&collector->stub_names, buffer_text(&name)),
			.length = name.size,
		};

		TRY_ALLOC(!name.failed && range.name && vector_push(&collector->ranges, range));
	}
	return NULL;
}

/* A symbol without a size ends at the next symbol, and has no say inside one that has a size. */
static void bound_unsized(struct symbol_range *ranges, size_t count)
{
	uint64_t sized_end = 0;

	for (size_t i = 0, next = 0; i < count; i++) {
		for (; next < count && ranges[next].start == ranges[i].start; next++)
			if (!(ranges[next].rank & RANK_UNSIZED))
				sized_end = MAX(sized_end, ranges[next].end);
		if (!(ranges[i].rank & RANK_UNSIZED))
			continue;
		ranges[i].rank &= ~RANK_UNSIZED;
		if (ranges[i].start < sized_end)
			ranges[i].end = ranges[i].start;
		else if (next < count)
			ranges[i].end = MIN(ranges[i].end, ranges[next].start);
	}
}

/* Also drops what the file does not hold. */
static void convert_to_offsets(struct collector *collector)
{
	size_t kept = 0;

	vector_for_each(range, &collector->ranges) {
		uint64_t offset;

		if (range->end <= range->start ||
		    !elf_file_offset(collector->image, range->start, &offset))
			continue;
		range->end =
			offset + MIN(range->end - range->start, collector->image->size - offset);
		range->start = offset;
		collector->ranges.items[kept++] = *range;
	}
	collector->ranges.count = kept;
}

/* Such a symbol ends at its neighbour, which may have been left out. */
static bool wants_unsized(const struct collector *collector)
{
	vector_for_each(range, &collector->ranges)
		if (range->rank & RANK_UNSIZED &&
		    is_wanted(collector, range->start, range->end - range->start))
			return true;
	return false;
}

static struct error *build(const struct elf_file *image, const struct elf_file *debug,
			   bool by_offset, struct wanted wanted, struct buffer *block)
{
	SCOPED(collector_free)
	struct collector collector = { .wanted = wanted,
				       .image = image,
				       .functions = function_index_of(image) };
	SCOPED(mini_debug_free) struct mini_debug mini = { 0 };
	struct table full = find_table(debug, SHT_SYMTAB), own = find_table(image, SHT_SYMTAB);
	struct table dynamic = find_table(image, SHT_DYNSYM);

	if (own.count > full.count)
		full = own;
	if (!full.count) {
		mini_debug_read(image, &mini);
		full = find_table(mini.file, SHT_SYMTAB);
	}
	TRY(add_table(&collector, &full));
	/* A whole .symtab repeats .dynsym, but stripping may have left only a part of it. */
	if (mini.file || full.count < dynamic.count)
		TRY(add_table(&collector, &dynamic));
	if (wants_stubs(&collector))
		TRY(add_stubs(&collector));
	if (wanted.count && wants_unsized(&collector))
		return build(image, debug, by_offset, (struct wanted){ 0 }, block);
	TRY_ALLOC(symbol_ranges_sort(collector.ranges.items, collector.ranges.count));
	bound_unsized(collector.ranges.items, collector.ranges.count);
	if (by_offset)
		convert_to_offsets(&collector);

	struct error *error = symbol_block_write(collector.ranges.items, collector.ranges.count, 0,
						 symbol_range_better_symbol, block);

	return error ? error_wrap(error, "%s", image->name) : NULL;
}

struct error *elf_symbols_build(const struct elf_file *image, const struct elf_file *debug,
				struct buffer *block)
{
	return build(image, debug, true, (struct wanted){ 0 }, block);
}

struct error *elf_symbols_build_for(const struct elf_file *image, const struct elf_file *debug,
				    const uint64_t *offsets, size_t count, struct buffer *block)
{
	SCOPED(drop_memory) uint64_t *addresses = calloc(count + 1, sizeof(*addresses));
	struct wanted wanted = { addresses, 0 };

	TRY_ALLOC(addresses);
	for (size_t i = 0; i < count; i++) {
		if (!elf_file_address(image, offsets[i], &addresses[wanted.count]))
			continue;
		if (wanted.count && addresses[wanted.count] < addresses[wanted.count - 1])
			return elf_symbols_build(image, debug, block);
		wanted.count++;
	}
	return build(image, debug, true, wanted, block);
}

struct error *elf_symbols_build_by_address(const struct elf_file *image,
					   const struct elf_file *debug, struct buffer *block)
{
	return build(image, debug, false, (struct wanted){ 0 }, block);
}
