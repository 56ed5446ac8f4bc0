// SPDX-License-Identifier: GPL-2.0-only
#include "formats/pprof_tables.h"

#include <inttypes.h>

#define WIRE_TYPE_BITS 3
#define FIRST_FIELD_TAG (1 << WIRE_TYPE_BITS)
#define MAX_METRIC_SIZE 22

/* So many records in a row are no accident, even if the metrics come later than the head. */
#define CONVINCING_RECORDS 64

static bool has_body(uint64_t number)
{
	return number <= PPROF_STRING || number == PPROF_PERIOD_METRIC;
}

bool pprof_next_field(struct cursor *file, struct pprof_field *field)
{
	*field = (struct pprof_field){ .offset = cursor_offset(file) };
	if (!cursor_left(file))
		return false;

	uint64_t tag = cursor_varint(file);
	unsigned int type = tag & (FIRST_FIELD_TAG - 1);

	field->number = tag >> WIRE_TYPE_BITS;

	/* Comments may be packed or not, and fields of later versions may be anything. */
	bool any_type = field->number == PPROF_COMMENT || field->number >= PPROF_FIELDS;

	if (type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED && field->number &&
	    (any_type || has_body(field->number)))
		field->body = cursor_part(file, cursor_varint(file));
	else if (type == PROTOBUF_C_WIRE_TYPE_VARINT && !has_body(field->number))
		field->integer = cursor_varint(file);
	else if (type == PROTOBUF_C_WIRE_TYPE_64BIT && any_type)
		cursor_u64(file);
	else if (type == PROTOBUF_C_WIRE_TYPE_32BIT && any_type)
		cursor_u32(file);
	else
		cursor_fail(file);
	return !file->failed;
}

/* The format has no signature, but a record begins with a byte that no text has. */
bool pprof_is_likely(const uint8_t *head, size_t size)
{
	struct cursor file = cursor_over(head, size);
	struct pprof_field field;
	size_t records = 0;

	while (records < CONVINCING_RECORDS && pprof_next_field(&file, &field) &&
	       field.number < PPROF_FIELDS) {
		size_t length = cursor_left(&field.body);

		if (length && field.number == PPROF_METRIC)
			return length <= MAX_METRIC_SIZE && *field.body.at == FIRST_FIELD_TAG;
		records += has_body(field.number);
	}
	return records == CONVINCING_RECORDS;
}

struct error *pprof_unpack(const struct pprof_tables *tables, size_t offset,
			   const ProtobufCMessageDescriptor *type, void *message)
{
	const struct import *import = tables->import;
	struct cursor file = cursor_over(import->file.bytes + offset, import->file.size - offset);
	struct pprof_field field;

	pprof_next_field(&file, &field);
	if (cursor_left(&field.body) > PPROF_MAX_RECORD_MIB * MIB)
		return import_refused(
			import, offset,
			"a %s is larger than the limit of %d MiB; have its tool write shorter stacks",
			type->short_name, PPROF_MAX_RECORD_MIB);

	ProtobufCMessage *unpacked =
		protobuf_c_message_unpack(type, NULL, cursor_left(&field.body), field.body.at);

	*(ProtobufCMessage **)message = unpacked;
	return unpacked ? NULL
			: import_damaged(import, offset, "a %s is malformed", type->short_name);
}

struct error *pprof_look_up(const struct pprof_tables *tables, const struct map *table, uint64_t id,
			    size_t *offset, const ProtobufCMessageDescriptor *type, void *message)
{
	uint64_t found = map_get(table, id, 0);

	if (!found)
		return import_damaged(tables->import, *offset,
				      "%s %" PRIu64 " is used but never defined", type->short_name,
				      id);
	*offset = found - 1;
	return pprof_unpack(tables, *offset, type, message);
}

struct error *pprof_text(const struct pprof_tables *tables, size_t offset, uint64_t index,
			 const char **text)
{
	if (index >= tables->strings.count)
		return import_damaged(tables->import, offset,
				      "string %" PRIu64 " is used, and there are only %zu", index,
				      tables->strings.count);
	*text = tables->strings.items[index];
	return NULL;
}

/* Every record that has an ID has it as its first member. */
static struct error *index_record(struct pprof_tables *tables, const struct pprof_field *field,
				  const ProtobufCMessageDescriptor *type, struct map *table)
{
	SCOPED(drop_message) ProtobufCMessage *record = NULL;
	uint64_t id;

	TRY(pprof_unpack(tables, field->offset, type, &record));
	memcpy(&id, (const char *)record + type->fields[0].offset, sizeof(id));
	if (!id || map_get(table, id, 0))
		return import_damaged(tables->import, field->offset,
				      "a %s has the ID %" PRIu64 ", which is %s", type->short_name,
				      id, id ? "taken" : "reserved");
	if (table == &tables->mappings && !table->count)
		tables->first_mapping = id;
	TRY_ALLOC(map_put(table, id, 0, field->offset + 1));
	return NULL;
}

static struct error *add_string(struct pprof_tables *tables, const struct pprof_field *field)
{
	const char *bytes = (const char *)field->body.at;
	const char *text = strings_intern_bytes(&tables->pool, bytes,
						strnlen(bytes, cursor_left(&field->body)));

	TRY_ALLOC(text && vector_push(&tables->strings, text));
	if (tables->strings.count == 1 && *text)
		return import_damaged(tables->import, field->offset,
				      "its first string is not empty");
	return NULL;
}

static size_t count_entries(const struct pprof_tables *tables)
{
	return tables->strings.count + tables->metrics.count + tables->comments.count +
	       tables->mappings.count + tables->locations.count + tables->functions.count;
}

static struct error *add_field(struct pprof_tables *tables, struct pprof_field *field)
{
	if (field->number < PPROF_FIELDS)
		tables->last_of[field->number] = *field;
	switch (field->number) {
	case PPROF_METRIC:
		TRY_ALLOC(vector_push(&tables->metrics, field->offset));
		return NULL;
	case PPROF_MAPPING:
		return index_record(tables, field, &pprof__mapping__descriptor, &tables->mappings);
	case PPROF_LOCATION:
		return index_record(tables, field, &pprof__location__descriptor,
				    &tables->locations);
	case PPROF_FUNCTION:
		return index_record(tables, field, &pprof__function__descriptor,
				    &tables->functions);
	case PPROF_STRING:
		return add_string(tables, field);
	case PPROF_COMMENT:
		TRY_ALLOC(!field->integer || vector_push(&tables->comments, field->integer));
		while (cursor_left(&field->body) && count_entries(tables) <= PPROF_MAX_ENTRIES)
			TRY_ALLOC(vector_push(&tables->comments, cursor_varint(&field->body)));
		return NULL;
	default:
		return NULL;
	}
}

struct error *pprof_tables_read(struct pprof_tables *tables)
{
	const struct import *import = tables->import;
	struct cursor file = cursor_over(import->file.bytes, import->file.size);
	struct pprof_field field;

	while (pprof_next_field(&file, &field)) {
		TRY(add_field(tables, &field));
		if (count_entries(tables) > PPROF_MAX_ENTRIES)
			return import_refused(
				import, field.offset,
				"its tables pass the limit of %d entries; give fewer profiles in one file",
				PPROF_MAX_ENTRIES);
	}
	return file.failed ? import_damaged(import, field.offset,
					    "a field is cut short or of the wrong type")
			   : NULL;
}

void pprof_tables_free(struct pprof_tables *tables)
{
	strings_free(&tables->pool);
	vector_free(&tables->strings);
	vector_free(&tables->metrics);
	vector_free(&tables->comments);
	map_free(&tables->mappings);
	map_free(&tables->locations);
	map_free(&tables->functions);
}
