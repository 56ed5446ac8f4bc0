/* SPDX-License-Identifier: GPL-2.0-only */
/* One file of an HPCToolkit database: sections of structures that point at each other by offset. */
#pragma once

#include "base/cursor.h"
#include "formats/importer.h"

#define HPCTOOLKIT_MAGIC "HPCTOOLKIT"

struct database_file {
	struct import import; /* a copy, which names this file in messages */
	struct buffer name;
	bool owns_bytes;

	/* The first fault is kept, and a read that fails gives zeros. See database_fault(). */
	const char *fault;
	uint64_t fault_offset;
};

/* Structures grow between minor versions, so an array says how far apart they are. */
struct database_array {
	uint64_t offset, count, stride;
};

/* cct.db only repeats profile.db. */
enum database_part {
	DATABASE_META,
	DATABASE_PROFILES,
	DATABASE_TRACES,
};

bool database_is_part(const struct input_file *bytes, enum database_part part);

/*
 * Opens a part beside the import's file, and checks its header and footer. The error's code is
 * ENOENT if it is not there. `file` starts zeroed.
 */
MUST_CHECK struct error *database_open(struct database_file *file, const struct import *import,
				       enum database_part part);

/* The same for bytes that are at hand, and that outlive `file`. */
MUST_CHECK struct error *database_adopt(struct database_file *file, const struct import *import,
					enum database_part part, const struct input_file *bytes);

void database_fail(struct database_file *file, uint64_t offset, const char *cause);
MUST_CHECK struct error *database_fault(const struct database_file *file);

/* The unsigned number of `size` bytes that lies `field` bytes into a structure. */
uint64_t database_number(struct database_file *file, uint64_t structure, size_t field, size_t size);

static inline uint64_t database_pointer(struct database_file *file, uint64_t structure,
					size_t field)
{
	return database_number(file, structure, field, sizeof(uint64_t));
}

/* Follows a pointer to a string. "" if it is null, or if the structure is. */
const char *database_string(struct database_file *file, uint64_t structure, size_t field);

/* The offset of a section, by its place in the header. */
uint64_t database_section(struct database_file *file, size_t section);

/* Empty after a fault, as if its items were smaller than `least_stride` or outside the file. */
struct database_array database_array(struct database_file *file, uint64_t offset, uint64_t count,
				     uint64_t stride, size_t least_stride);

static inline uint64_t database_item(const struct database_array *array, uint64_t index)
{
	return array->offset + index * array->stride;
}

void database_close(struct database_file *file);
