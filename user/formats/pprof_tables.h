/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A pprof file without its samples. The file is one message whose fields come in any order. They
 * are split here and unpacked one by one, which bounds the memory and gives each an offset.
 */
#pragma once

#include <pprof.pb-c.h>

#include "base/cursor.h"
#include "base/strings.h"
#include "base/vector.h"
#include "formats/importer.h"

#define PPROF_MAX_RECORD_MIB 1
#define PPROF_MAX_ENTRIES 20000000 /* strings, functions, locations and mappings together */

/* The numbers in the message Profile. */
enum pprof_field_number {
	PPROF_METRIC = 1,
	PPROF_SAMPLE,
	PPROF_MAPPING,
	PPROF_LOCATION,
	PPROF_FUNCTION,
	PPROF_STRING,
	PPROF_DROP_FRAMES,
	PPROF_KEEP_FRAMES,
	PPROF_START,
	PPROF_DURATION,
	PPROF_PERIOD_METRIC,
	PPROF_PERIOD,
	PPROF_COMMENT,
	PPROF_DEFAULT_METRIC,
	PPROF_FIELDS
};

struct pprof_field {
	size_t offset;
	uint64_t number;
	uint64_t integer;
	struct cursor body;
};

struct pprof_tables {
	const struct import *import;
	struct strings pool;
	VECTOR(const char *) strings;
	VECTOR(size_t) metrics; /* offsets of fields, as are the values in the maps */
	struct map mappings, locations, functions; /* by ID; the offset is 1 too high */
	uint64_t first_mapping;			   /* its ID */
	struct pprof_field last_of[PPROF_FIELDS];  /* zeroed if the file has none */
	VECTOR(uint64_t) comments;
};

bool pprof_is_likely(const uint8_t *head, size_t size);

/* False at the end, and then the cursor has failed if the rest was no field. */
bool pprof_next_field(struct cursor *file, struct pprof_field *field);

/* Set `import`, and zero the rest. */
MUST_CHECK struct error *pprof_tables_read(struct pprof_tables *tables);

/* Unpacks the field at an offset into the variable at `message`, which is SCOPED(drop_message). */
MUST_CHECK struct error *pprof_unpack(const struct pprof_tables *tables, size_t offset,
				      const ProtobufCMessageDescriptor *type, void *message);

/* The same for an ID. `*offset` is that of the record that uses it, and becomes its own. */
MUST_CHECK struct error *pprof_look_up(const struct pprof_tables *tables, const struct map *table,
				       uint64_t id, size_t *offset,
				       const ProtobufCMessageDescriptor *type, void *message);

/* `offset` is that of the record which has the index. */
MUST_CHECK struct error *pprof_text(const struct pprof_tables *tables, size_t offset,
				    uint64_t index, const char **text);

void pprof_tables_free(struct pprof_tables *tables);

static inline void drop_message(void *slot)
{
	protobuf_c_message_free_unpacked(*(ProtobufCMessage **)slot, NULL);
}
