// SPDX-License-Identifier: GPL-2.0-only
/*
 * An address leads to its unit, whose line table and functions are read at its first look-up.
 * Units are found by their own ranges: .debug_aranges lacks whatever clang compiled.
 */
#include "image/debug_info.h"

#include <dwarf.h>

#include "image/dwarf_functions.h"
#include "image/dwarf_names.h"
#include "image/dwarf_split.h"
#include "image/dwarf_supplement.h"
#include "image/line_table.h"

struct unit {
	Dwarf_Die root; /* a skeleton's, if it is split */
	bool entered;
	unsigned int language;
	struct line_table *lines; /* NULL if it has none */
	struct split_unit *split;
	struct dwarf_functions functions;
};

struct debug_info {
	struct dwarf_file main, supplement;
	struct elf_file *supplement_elf;
	struct split_search splits;
	struct range_map code, unit_at;
	VECTOR(struct unit) units;
	struct map line_tables; /* by their sections and offset: dwz's partial units share them */
	struct dwarf_names names;
	VECTOR(struct source_frame) frames;
};

static struct error *index_code(struct debug_info *info, const struct elf_file *file)
{
	GElf_Shdr header;

	for (Elf_Scn *at = NULL; (at = elf_nextscn(file->elf, at));)
		/* Address 0 stands for discarded code, even in a section that starts there. */
		if (gelf_getshdr(at, &header) && (header.sh_flags & SHF_EXECINSTR))
			TRY_ALLOC(range_map_add(&info->code, MAX(header.sh_addr, 1),
						header.sh_addr + header.sh_size, 0));
	TRY_ALLOC(range_map_seal(&info->code, LOWEST_WINS));
	return NULL;
}

static void note_damage(struct debug_info *info)
{
	problem_note_damage(info->main.sections.problem, info->main.sections.file->name,
			    ".debug_info");
}

static struct error *index_units(struct debug_info *info)
{
	struct attributes attributes;
	Dwarf_CU *at = NULL;
	Dwarf_Die root;
	int end;

	while (!(end = dwarf_get_units(info->main.dwarf, at, &at, NULL, NULL, &root, NULL))) {
		size_t ranges_before = info->unit_at.ranges.count;

		if (!root.addr || !attributes_read(&root, &attributes)) {
			note_damage(info);
			continue;
		}

		struct range_reader reader =
			range_reader_for(&info->main.sections, &info->code, at, &attributes);

		TRY(range_reader_add(&reader, &attributes, &info->unit_at, info->units.count));
		if (info->unit_at.ranges.count > ranges_before)
			TRY_ALLOC(vector_push(&info->units, (struct unit){ .root = root }));
	}
	if (end < 0)
		note_damage(info);
	/* Of the units that compiled one inline function, the linker keeps the first. */
	TRY_ALLOC(range_map_seal(&info->unit_at, LOWEST_WINS));
	return NULL;
}

static struct error *attach_supplement(struct debug_info *info, const struct places *places)
{
	struct problem *problem = info->main.sections.problem;

	info->supplement_elf = dwarf_supplement_find(info->main.sections.file, places, problem);
	if (!info->supplement_elf)
		return NULL;
	info->supplement.sections =
		(struct debug_sections){ .file = info->supplement_elf, .problem = problem };
	TRY(dwarf_file_begin(&info->supplement));
	if (info->supplement.dwarf)
		dwarf_setalt(info->main.dwarf, info->supplement.dwarf);
	return NULL;
}

struct error *debug_info_open(const struct elf_file *file, const struct places *places,
			      struct problem *problem, struct debug_info **out)
{
	SCOPED(drop_debug_info) struct debug_info *info = calloc(1, sizeof(*info));

	TRY_ALLOC(info);
	info->main.sections = (struct debug_sections){ .file = file, .problem = problem };
	info->splits = (struct split_search){ .places = places, .debug = file, .problem = problem };
	TRY(dwarf_file_begin(&info->main));
	if (info->main.dwarf) {
		TRY(attach_supplement(info, places));
		TRY(index_code(info, file));
		TRY(index_units(info));
	}
	*out = take(info);
	return NULL;
}

void debug_info_close(struct debug_info *info)
{
	if (!info)
		return;
	vector_for_each(unit, &info->units) {
		dwarf_functions_free(&unit->functions);
		split_unit_close(unit->split);
	}
	map_for_each(entry, &info->line_tables)
		line_table_close(map_entry_pointer(entry));
	map_free(&info->line_tables);
	dwarf_names_free(&info->names);
	split_search_free(&info->splits);
	dwarf_file_end(&info->main);
	dwarf_file_end(&info->supplement);
	elf_file_close(info->supplement_elf);
	vector_free(&info->units);
	vector_free(&info->frames);
	vector_free(&info->code.ranges);
	vector_free(&info->unit_at.ranges);
	free(info);
}

/* `root` are the attributes of a unit in `file`. */
static struct error *find_line_table(struct debug_info *info, struct dwarf_file *file,
				     struct attributes *root, struct line_table **table)
{
	uint64_t offset = attribute_section_offset(&root->stmt_list);

	*table = NULL;
	if (!root->stmt_list.form ||
	    (*table = map_get_pointer(&info->line_tables, (uintptr_t)file, offset)))
		return NULL;
	TRY(line_table_open(&file->sections, offset, attribute_string(&root->comp_dir), table));
	if (map_put_pointer(&info->line_tables, (uintptr_t)file, offset, *table))
		return NULL;
	line_table_close(take(*table));
	return error_no_memory();
}

static struct error *enter_unit(struct debug_info *info, struct unit *unit)
{
	struct attributes root;

	attributes_read(&unit->root, &root);
	unit->entered = true;
	unit->functions.root = unit->root;
	unit->functions.reader =
		range_reader_for(&info->main.sections, &info->code, unit->root.cu, &root);
	TRY(find_line_table(info, &info->main, &root, &unit->lines));
	if (root.dwo_name.form)
		TRY(split_unit_find(&info->splits, unit->root.cu, &root, &unit->split));
	if (unit->split) {
		unit->functions.root = unit->split->root;
		range_reader_enter_split(&unit->functions.reader, &root,
					 &unit->split->file.sections);
		attributes_read(&unit->split->root, &root);
	}
	unit->language = attribute_number(&root.language);
	return NULL;
}

/* Either may be NULL. */
static struct error *find_function(struct debug_info *info, uint64_t address, struct unit **unit,
				   struct dwarf_function **function)
{
	const struct address_range *range = range_map_find(&info->unit_at, address);

	*unit = range ? &info->units.items[range->value] : NULL;
	*function = NULL;
	if (!*unit)
		return NULL;
	if (!(*unit)->entered)
		TRY(enter_unit(info, *unit));
	return dwarf_functions_find(&(*unit)->functions, address, function);
}

static struct error *place_frame(struct line_table *lines, uint64_t file, uint32_t line,
				 struct source_frame *frame)
{
	*frame = (struct source_frame){ 0 };
	if (lines)
		TRY(line_table_path(lines, file, &frame->file));
	if (frame->file)
		frame->line = line;
	return NULL;
}

/* Innermost first. `frame` has the address's own line. */
static struct error *push_frames(struct debug_info *info, struct unit *unit,
				 struct dwarf_function *function, uint64_t address,
				 struct source_frame frame)
{
	uint32_t index;

	TRY(dwarf_function_find_call(&unit->functions, function, address, &index));
	while (index != NO_CALLER) {
		const struct inlined_call *call = &function->calls.items[index];

		TRY(dwarf_names_find(&info->names, inlined_call_callee(call), unit->language,
				     &frame.function));
		TRY_ALLOC(vector_push(&info->frames, frame));
		TRY(place_frame(unit->lines, call->file, call->line, &frame));
		index = call->caller;
	}
	TRY(dwarf_names_find(&info->names, function->entry, unit->language, &frame.function));
	TRY_ALLOC(vector_push(&info->frames, frame));
	return NULL;
}

struct error *debug_info_frames(struct debug_info *info, uint64_t address,
				const struct source_frame **frames, size_t *count)
{
	struct source_frame frame = { 0 };
	const struct line_row *row = NULL;
	struct dwarf_function *function;
	struct unit *unit;

	info->frames.count = 0;
	TRY(find_function(info, address, &unit, &function));
	if (unit && unit->lines)
		TRY(line_table_find(unit->lines, &info->code, address, &row));
	if (row)
		TRY(place_frame(unit->lines, row->file, row->line, &frame));
	if (function)
		TRY(push_frames(info, unit, function, address, frame));
	else if (frame.file)
		TRY_ALLOC(vector_push(&info->frames, frame));
	*frames = info->frames.items;
	*count = info->frames.count;
	for (size_t i = 0; i < *count / 2; i++) {
		frame = info->frames.items[i];
		info->frames.items[i] = info->frames.items[*count - 1 - i];
		info->frames.items[*count - 1 - i] = frame;
	}
	return NULL;
}

/* A file's number belongs to the unit of the entry that gives it, which LTO and dwz move. */
static struct error *find_numbering(struct debug_info *info, struct unit *unit, Dwarf_Die *entry,
				    struct line_table **table)
{
	Dwarf *dwarf = dwarf_cu_getdwarf(entry->cu);
	struct attributes attributes;
	Dwarf_Die root;

	*table = unit->lines;
	if ((dwarf != info->main.dwarf && dwarf != info->supplement.dwarf) ||
	    !dwarf_diecu(entry, &root, NULL, NULL))
		return NULL;
	attributes_read(&root, &attributes);
	return find_line_table(info, dwarf == info->main.dwarf ? &info->main : &info->supplement,
			       &attributes, table);
}

static struct error *place_declaration(struct debug_info *info, struct unit *unit, Dwarf_Die entry,
				       struct source_frame *frame)
{
	struct attributes attributes;
	struct line_table *table;
	uint32_t line = 0;

	for (int step = 0; step < DWARF_MAX_REFERENCES; step++) {
		attributes_read(&entry, &attributes);
		line = line ?: attribute_number(&attributes.decl_line);
		if (attributes.decl_file.form) {
			TRY(find_numbering(info, unit, &entry, &table));
			return place_frame(table, attribute_number(&attributes.decl_file), line,
					   frame);
		}
		if (!attribute_reference(&attributes.origin, &entry))
			break;
	}
	return NULL;
}

struct error *debug_info_function(struct debug_info *info, uint64_t address,
				  struct source_frame *frame)
{
	struct dwarf_function *function;
	struct unit *unit;

	*frame = (struct source_frame){ 0 };
	TRY(find_function(info, address, &unit, &function));
	if (!function)
		return NULL;
	TRY(place_declaration(info, unit, function->entry, frame));
	return dwarf_names_find(&info->names, function->entry, unit->language, &frame->function);
}

struct error *debug_info_producer(struct debug_info *info, uint64_t address, const char **producer)
{
	struct dwarf_function *function;
	Dwarf_Attribute attribute;
	struct unit *unit;

	*producer = NULL;
	TRY(find_function(info, address, &unit, &function));
	if (unit)
		*producer = dwarf_formstring(
			dwarf_attr(&unit->functions.root, DW_AT_producer, &attribute));
	return NULL;
}
