// SPDX-License-Identifier: GPL-2.0-only
/* Reads a line table's header at once, and runs its program at the first look-up. */
#include "image/line_table.h"

#include <dwarf.h>

#define LONG_FORMAT_MARK 0xffffffff
#define LAST_OPCODE 255

struct source_file {
	const char *name; /* NULL if unknown */
	uint64_t directory;
	char *path;
};

struct source_files {
	VECTOR(struct source_file) list;
};

struct sequence {
	uint64_t start;
	size_t first_row, row_count;
};

struct line_table {
	struct debug_sections *sections;
	const char *directory;
	uint16_t version;
	uint8_t offset_size, instruction_size, line_range, opcode_base;
	int8_t line_base;
	const uint8_t *operand_counts;
	struct source_files directories, files;

	struct cursor program; /* what has not been run */
	VECTOR(struct line_row) rows;
	VECTOR(struct sequence) sequences;
	struct range_map sequence_at;
};

struct machine {
	struct line_table *table;
	const struct range_map *code;
	uint64_t address;
	uint32_t file, line;
	bool begun, discarded;
	struct sequence sequence;
};

static void note_damage(const struct line_table *table)
{
	problem_note_damage(table->sections->problem, table->sections->file->name, ".debug_line");
}

static const char *read_string(struct line_table *table, struct cursor *header, uint64_t form)
{
	if (form == DW_FORM_string)
		return cursor_string(header);

	struct cursor strings =
		debug_section_at(table->sections, form == DW_FORM_strp ? DEBUG_STR : DEBUG_LINE_STR,
				 cursor_word(header, table->offset_size));

	return cursor_left(&strings) ? (const char *)strings.at : NULL;
}

static void read_field(struct line_table *table, struct cursor *header, uint64_t content,
		       uint64_t form, struct source_file *file)
{
	const char *text = NULL;
	uint64_t number = 0;

	switch (form) {
	case DW_FORM_string:
	case DW_FORM_strp:
	case DW_FORM_line_strp:
		text = read_string(table, header, form);
		break;
	case DW_FORM_udata:
		number = cursor_varint(header);
		break;
	case DW_FORM_data1:
		number = cursor_u8(header);
		break;
	case DW_FORM_data2:
		number = cursor_u16(header);
		break;
	case DW_FORM_data4:
	case DW_FORM_data8:
		number = cursor_word(header, form == DW_FORM_data4 ? 4 : 8);
		break;
	case DW_FORM_data16:
		cursor_bytes(header, 16);
		break;
	case DW_FORM_block:
		cursor_bytes(header, cursor_varint(header));
		break;
	default:
		cursor_fail(header);
	}
	if (content == DW_LNCT_path)
		file->name = text;
	else if (content == DW_LNCT_directory_index)
		file->directory = number;
}

/* DWARF 5 describes an entry's fields, then counts the entries. */
static struct error *read_described_list(struct line_table *table, struct cursor *header,
					 struct source_files *files)
{
	const uint8_t field_count = cursor_u8(header);
	const struct cursor description = *header;

	for (int i = 0; i < 2 * field_count; i++)
		cursor_varint(header);
	for (uint64_t left = cursor_varint(header); left && field_count && !header->failed;
	     left--) {
		struct cursor fields = description;
		struct source_file file = { 0 };

		for (int i = 0; i < field_count; i++) {
			uint64_t content = cursor_varint(&fields);

			read_field(table, header, content, cursor_varint(&fields), &file);
		}
		TRY_ALLOC(vector_push(&files->list, file));
	}
	return NULL;
}

/* Earlier versions count from 1, and end the list with an empty name. */
static struct error *read_terminated_list(struct cursor *header, bool of_files,
					  struct source_files *files)
{
	struct source_file file = { 0 };

	do {
		TRY_ALLOC(vector_push(&files->list, file));
		file.name = cursor_string(header);
		if (of_files && *file.name) {
			file.directory = cursor_varint(header);
			cursor_varint(header); /* time */
			cursor_varint(header); /* size */
		}
	} while (*file.name);
	return NULL;
}

static struct error *read_header(struct line_table *table, struct cursor section)
{
	uint64_t size = cursor_u32(&section);

	table->offset_size = size == LONG_FORMAT_MARK ? 8 : 4;

	struct cursor unit =
		cursor_part(&section, size == LONG_FORMAT_MARK ? cursor_u64(&section) : size);

	table->version = cursor_u16(&unit);
	if (table->version >= 5)
		cursor_u16(&unit); /* the sizes of an address and a segment */

	struct cursor header = cursor_part(&unit, cursor_word(&unit, table->offset_size));

	table->instruction_size = cursor_u8(&header);
	if (table->version >= 4)
		cursor_u8(&header); /* operations in an instruction */
	cursor_u8(&header);	    /* whether rows are statements */
	table->line_base = (int8_t)cursor_u8(&header);
	table->line_range = cursor_u8(&header);
	table->opcode_base = cursor_u8(&header);
	table->operand_counts = cursor_bytes(&header, table->opcode_base - 1);
	if (table->version < 2 || table->version > 5 || !table->line_range)
		cursor_fail(&header);
	if (table->version >= 5) {
		TRY(read_described_list(table, &header, &table->directories));
		TRY(read_described_list(table, &header, &table->files));
	} else {
		TRY(read_terminated_list(&header, false, &table->directories));
		TRY(read_terminated_list(&header, true, &table->files));
	}
	if (header.failed) {
		table->files.list.count = 0;
		note_damage(table);
	} else {
		table->program = unit;
	}
	return NULL;
}

struct error *line_table_open(struct debug_sections *sections, uint64_t offset,
			      const char *directory, struct line_table **out)
{
	struct line_table *table = calloc(1, sizeof(*table));

	TRY_ALLOC(table);
	table->sections = sections;
	table->directory = directory;

	struct error *error = read_header(table, debug_section_at(sections, DEBUG_LINE, offset));

	if (error)
		line_table_close(table);
	else
		*out = table;
	return error;
}

void line_table_close(struct line_table *table)
{
	if (!table)
		return;
	vector_for_each(file, &table->files.list)
		free(file->path);
	vector_free(&table->files.list);
	vector_free(&table->directories.list);
	vector_free(&table->rows);
	vector_free(&table->sequences);
	vector_free(&table->sequence_at.ranges);
	free(table);
}

/* Keeps only the last row at an address, and only if it changes the line. */
static bool add_row(struct machine *machine)
{
	struct line_table *table = machine->table;

	if (!machine->begun) {
		machine->begun = true;
		machine->discarded = !range_map_find(machine->code, machine->address);
		machine->sequence = (struct sequence){ machine->address, table->rows.count, 0 };
	}
	if (machine->discarded)
		return true;

	struct line_row row = { machine->address - machine->sequence.start, machine->file,
				machine->line };

	if (table->rows.count > machine->sequence.first_row) {
		struct line_row *last = &table->rows.items[table->rows.count - 1];

		if (last->line == row.line && last->file == row.file)
			return true;
		table->rows.count -= last->distance == row.distance;
	}
	return vector_push(&table->rows, row);
}

static bool end_sequence(struct machine *machine)
{
	const struct machine ended = *machine;
	struct line_table *table = machine->table;
	struct sequence sequence = machine->sequence;

	*machine = (struct machine){ .table = table, .code = ended.code, .file = 1, .line = 1 };
	sequence.row_count = table->rows.count - sequence.first_row;
	return !ended.begun || ended.discarded ||
	       (vector_push(&table->sequences, sequence) &&
		range_map_add(&table->sequence_at, sequence.start, ended.address,
			      table->sequences.count - 1));
}

static bool run_extended(struct machine *machine, struct cursor *program)
{
	struct cursor operands = cursor_part(program, cursor_varint(program));
	uint8_t opcode = cursor_u8(&operands);

	if (opcode == DW_LNE_set_address)
		machine->address = cursor_word(&operands, cursor_left(&operands));
	return opcode != DW_LNE_end_sequence || end_sequence(machine);
}

/* False if memory ran out. */
static bool run_opcode(struct machine *machine, struct cursor *program)
{
	const struct line_table *table = machine->table;
	const uint8_t opcode = cursor_u8(program);
	const uint64_t step = table->instruction_size;

	if (opcode >= table->opcode_base) {
		uint8_t special = opcode - table->opcode_base;

		machine->address += step * (special / table->line_range);
		machine->line += table->line_base + special % table->line_range;
		return add_row(machine);
	}
	switch (opcode) {
	case 0:
		return run_extended(machine, program);
	case DW_LNS_copy:
		return add_row(machine);
	case DW_LNS_advance_pc:
		machine->address += step * cursor_varint(program);
		break;
	case DW_LNS_const_add_pc:
		machine->address += step * ((LAST_OPCODE - table->opcode_base) / table->line_range);
		break;
	case DW_LNS_fixed_advance_pc:
		machine->address += cursor_u16(program);
		break;
	case DW_LNS_advance_line:
		machine->line += (uint32_t)cursor_signed_varint(program);
		break;
	case DW_LNS_set_file:
		machine->file = cursor_varint(program);
		break;
	default:
		for (int i = 0; i < table->operand_counts[opcode - 1]; i++)
			cursor_varint(program);
	}
	return true;
}

static struct error *run_program(struct line_table *table, const struct range_map *code)
{
	struct machine machine = { .table = table, .code = code, .file = 1, .line = 1 };
	struct cursor program = table->program;
	bool fits = true;

	table->program = (struct cursor){ 0 };
	while (fits && cursor_left(&program))
		fits = run_opcode(&machine, &program);
	if (program.failed)
		note_damage(table);
	TRY_ALLOC(range_map_seal(&table->sequence_at, LOWEST_WINS) && fits);
	return NULL;
}

struct error *line_table_find(struct line_table *table, const struct range_map *code,
			      uint64_t address, const struct line_row **row)
{
	*row = NULL;
	if (cursor_left(&table->program))
		TRY(run_program(table, code));

	const struct address_range *range = range_map_find(&table->sequence_at, address);

	if (!range)
		return NULL;

	const struct sequence *sequence = &table->sequences.items[range->value];

	*row = &table->rows.items[sequence->first_row];
	for (size_t count = sequence->row_count; count > 1; count -= count / 2)
		if ((*row)[count / 2].distance <= address - sequence->start)
			*row += count / 2;
	return NULL;
}

static void append_component(struct buffer *path, const char *component)
{
	if (!component || !*component)
		return;
	while (path->size && component[0] == '.' && component[1] == '/')
		component += 1 + strspn(component + 1, "/");
	if (*component == '/')
		path->size = 0;
	if (path->size && !strcmp(component, "."))
		return;
	if (path->size && path->bytes[path->size - 1] != '/')
		buffer_put_u8(path, '/');
	buffer_put(path, component, strlen(component));
}

struct error *line_table_path(struct line_table *table, uint64_t number, const char **path)
{
	struct source_file *file =
		number < table->files.list.count ? &table->files.list.items[number] : NULL;
	const struct source_files *directories = &table->directories;

	if (file && file->name && !file->path) {
		SCOPED(buffer_free) struct buffer joined = { 0 };

		/* Directory 0 is the compiler's own, which DWARF 5 repeats here. */
		append_component(&joined,
				 (directories->list.count ? directories->list.items->name : NULL)
					 ?: table->directory);
		if (file->directory && file->directory < directories->list.count)
			append_component(&joined, directories->list.items[file->directory].name);
		append_component(&joined, file->name);
		file->path = strdup(buffer_text(&joined));
		TRY_ALLOC(file->path && !joined.failed);
	}
	*path = file ? file->path : NULL;
	return NULL;
}
