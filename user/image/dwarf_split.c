// SPDX-License-Identifier: GPL-2.0-only
/* A package's unit is shown to libdw as a file of its own, cut from the package's sections. */
#include "image/dwarf_split.h"

#include <dwarf.h>

#include "image/companions.h"

#define MAX_COLUMNS 16

DEFINE_DROP(split_unit, struct split_unit, split_unit_close)

/* .debug_cu_index: a hash table from IDs to rows, and each row's part of each section. */
struct package_index {
	uint16_t version;
	uint32_t column_count, row_count, slot_count;
	struct cursor ids, rows, columns, offsets, sizes;
};

static uint64_t table_word(struct cursor table, uint64_t index, size_t size)
{
	cursor_bytes(&table, index * size);
	return cursor_word(&table, size);
}

static bool read_index(struct cursor contents, struct package_index *index)
{
	index->version = cursor_u32(&contents);
	index->column_count = cursor_u32(&contents);
	index->row_count = cursor_u32(&contents);
	index->slot_count = cursor_u32(&contents);
	if (index->column_count > MAX_COLUMNS)
		return false;

	size_t row_size = index->column_count * sizeof(uint32_t);

	index->ids = cursor_part(&contents, index->slot_count * sizeof(uint64_t));
	index->rows = cursor_part(&contents, index->slot_count * sizeof(uint32_t));
	index->columns = cursor_part(&contents, row_size);
	index->offsets = cursor_part(&contents, index->row_count * row_size);
	index->sizes = cursor_part(&contents, index->row_count * row_size);
	return !contents.failed;
}

/* Rows count from 1. */
static uint32_t find_row(const struct package_index *index, uint64_t id)
{
	const uint32_t mask = index->slot_count - 1, stride = ((id >> 32) & mask) | 1;

	for (uint32_t tried = 0, slot = id & mask; tried < index->slot_count; tried++) {
		uint32_t row = table_word(index->rows, slot, sizeof(row));

		if (!row || table_word(index->ids, slot, sizeof(id)) == id)
			return row;
		slot = (slot + stride) & mask;
	}
	return 0;
}

/* DEBUG_SECTION_KINDS for one that is of no use here. */
static enum debug_section_kind column_kind(const struct package_index *index, uint32_t column)
{
	switch (table_word(index->columns, column, sizeof(uint32_t))) {
	case DW_SECT_INFO:
		return DEBUG_INFO;
	case DW_SECT_ABBREV:
		return DEBUG_ABBREV;
	case DW_SECT_STR_OFFSETS:
		return DEBUG_STR_OFFSETS;
	case DW_SECT_RNGLISTS:
		return index->version >= 5 ? DEBUG_RNGLISTS : DEBUG_SECTION_KINDS;
	default:
		return DEBUG_SECTION_KINDS;
	}
}

static bool cut_from_package(struct debug_sections *package, uint64_t id,
			     struct debug_sections *unit)
{
	struct package_index index;
	uint64_t row;

	if (!read_index(debug_section(package, DEBUG_CU_INDEX), &index) ||
	    !(row = find_row(&index, id)))
		return false;
	*unit = (struct debug_sections){ .file = package->file, .problem = package->problem };
	for (size_t kind = 0; kind < DEBUG_SECTION_KINDS; kind++)
		unit->list[kind].loaded = true;
	unit->list[DEBUG_STR].contents = debug_section(package, DEBUG_STR);
	for (uint32_t column = 0; column < index.column_count; column++) {
		enum debug_section_kind kind = column_kind(&index, column);
		uint64_t cell = (row - 1) * index.column_count + column;

		if (kind == DEBUG_SECTION_KINDS)
			continue;

		struct cursor rest =
			debug_section_at(package, kind, table_word(index.offsets, cell, 4));

		unit->list[kind].contents = cursor_part(&rest, table_word(index.sizes, cell, 4));
	}
	return true;
}

static bool find_root(struct split_unit *unit, uint64_t id)
{
	uint64_t found;
	uint8_t type;

	for (Dwarf_CU *at = NULL;
	     unit->file.dwarf &&
	     !dwarf_get_units(unit->file.dwarf, at, &at, NULL, &type, &unit->root, NULL);)
		if (type != DW_UT_split_type &&
		    !dwarf_cu_info(at, NULL, NULL, NULL, NULL, &found, NULL, NULL) && found == id)
			return true;
	return false;
}

/* One search for a unit, which ends at the first find or error. */
struct hunt {
	struct split_search *search;
	uint64_t id;
	struct split_unit *found;
	struct error *error;
};

/* Consumes `elf`, which is NULL if the sections are the package's. */
static void try_sections(struct hunt *hunt, struct elf_file *elf,
			 const struct debug_sections *sections)
{
	SCOPED(drop_split_unit) struct split_unit *unit = calloc(1, sizeof(*unit));

	if (!unit) {
		elf_file_close(elf);
		hunt->error = error_no_memory();
		return;
	}
	unit->elf = elf;
	unit->file.sections = *sections;
	hunt->error = dwarf_file_begin(&unit->file);
	if (!hunt->error && find_root(unit, hunt->id))
		hunt->found = take(unit);
}

/* Consumes the file, which may be NULL. */
static void try_file(struct hunt *hunt, struct elf_file *elf)
{
	struct debug_sections sections = { elf, hunt->search->problem, .split = true };

	if (elf)
		try_sections(hunt, elf, &sections);
}

static void try_object(struct hunt *hunt, const char *root, const char *folder, int length,
		       const char *name)
{
	if (!hunt->found && !hunt->error)
		try_file(hunt,
			 places_open("%s%.*s%s%s", root, length, folder, length ? "/" : "", name));
}

static void try_objects(struct hunt *hunt, const char *directory, const char *name)
{
	const struct places *places = hunt->search->places;
	const char *neighbours[] = { hunt->search->debug->name, places->path };
	int length = *name == '/' ? 0 : (int)strlen(directory);

	for (struct cursor rest = places->companions;
	     cursor_left(&rest) && !hunt->found && !hunt->error;)
		try_file(hunt, companions_open_next(&rest, name));
	if (places->is_sealed)
		return;
	if (*places->sysroot)
		try_object(hunt, places->sysroot, directory, length, name);
	try_object(hunt, "", directory, length, name);
	for (const char *tail = name;; tail = path_name(name)) {
		for (size_t i = 0; i < ARRAY_SIZE(neighbours); i++)
			try_object(hunt, "", neighbours[i], path_folder_length(neighbours[i]),
				   tail);
		vector_for_each(place, &places->directories)
			try_object(hunt, "", *place, (int)strlen(*place), tail);
		if (tail == path_name(name))
			break;
	}
}

/* Nothing ties a package to an image but its units' IDs, so the first to hold `id` is the one. */
static void try_package(struct hunt *hunt, struct elf_file *candidate)
{
	struct split_search *search = hunt->search;
	struct debug_sections sections = { candidate, search->problem, .split = true }, unit;

	if (candidate && !search->package && cut_from_package(&sections, hunt->id, &unit)) {
		search->package = candidate;
		search->package_sections = sections;
		return;
	}
	debug_sections_free(&sections);
	elf_file_close(candidate);
}

static void find_package(struct hunt *hunt)
{
	const struct places *places = hunt->search->places;
	const char *name = path_name(places->path);
	struct cursor bundle = places->companions;

	try_package(hunt, companions_open_next(&bundle, COMPANION_PACKAGE));
	if (places->is_sealed)
		return;
	try_package(hunt, places_open("%s.dwp", hunt->search->debug->name));
	if (*places->sysroot)
		try_package(hunt, places_open("%s%s.dwp", places->sysroot, places->path));
	try_package(hunt, places_open("%s.dwp", places->path));
	vector_for_each(directory, &places->directories)
		try_package(hunt, places_open("%s/%s.dwp", *directory, name));
	try_package(hunt, places_open(SYSTEM_DEBUG_DIRECTORY "%s.dwp", places->path));
}

struct error *split_unit_find(struct split_search *search, Dwarf_CU *skeleton,
			      struct attributes *attributes, struct split_unit **unit)
{
	const char *name = attribute_string(&attributes->dwo_name) ?: "";
	struct hunt hunt = { .search = search };
	struct debug_sections sections;

	dwarf_cu_info(skeleton, NULL, NULL, NULL, NULL, &hunt.id, NULL, NULL);
	if (!search->package)
		find_package(&hunt);
	if (search->package && cut_from_package(&search->package_sections, hunt.id, &sections))
		try_sections(&hunt, NULL, &sections);
	try_objects(&hunt, attribute_string(&attributes->comp_dir) ?: "", name);
	if (!hunt.found && !hunt.error)
		problem_note(
			search->problem,
			error_new("%s keeps its inlined frames in %s, which is missing or of "
				  "another build; give the folder of the .dwo files or of %s.dwp "
				  "with --debug-dir",
				  search->places->path, name, path_name(search->places->path)));
	*unit = hunt.found;
	return hunt.error;
}

void split_unit_close(struct split_unit *unit)
{
	if (!unit)
		return;
	dwarf_file_end(&unit->file);
	elf_file_close(unit->elf);
	free(unit);
}

void split_search_free(struct split_search *search)
{
	debug_sections_free(&search->package_sections);
	elf_file_close(search->package);
}
