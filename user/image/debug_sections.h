/* SPDX-License-Identifier: GPL-2.0-only */
/* A file's DWARF sections, each unpacked and relocated when it is first asked for. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "image/elf_file.h"
#include "image/problem.h"

#define DEBUG_SECTION_MAX_SIZE (16 * GIB)

enum debug_section_kind {
	DEBUG_INFO,
	DEBUG_TYPES,
	DEBUG_ABBREV,
	DEBUG_STR,
	DEBUG_STR_OFFSETS,
	DEBUG_LINE_STR,
	DEBUG_LINE,
	DEBUG_ADDR,
	DEBUG_RANGES,
	DEBUG_RNGLISTS,
	DEBUG_CU_INDEX,
	DEBUG_SECTION_KINDS
};

struct debug_section {
	bool loaded;
	struct cursor contents;
	struct buffer copy; /* empty where the file's own bytes serve */
};

struct debug_sections {
	const struct elf_file *file;
	struct problem *problem;
	bool split; /* their names end in .dwo */
	struct debug_section list[DEBUG_SECTION_KINDS];
};

/* Such as ".debug_info". */
const char *debug_section_name(enum debug_section_kind kind);

/* Empty if it is absent or damaged. A section of strings ends with a terminator. */
struct cursor debug_section(struct debug_sections *sections, enum debug_section_kind kind);

/* The same from an offset on. It has failed if that is outside. */
struct cursor debug_section_at(struct debug_sections *sections, enum debug_section_kind kind,
			       uint64_t offset);

void debug_sections_free(struct debug_sections *sections);

/* An address or an offset, of 4 or 8 bytes. */
static inline uint64_t cursor_word(struct cursor *cursor, size_t size)
{
	return size == sizeof(uint64_t) ? cursor_u64(cursor) : cursor_u32(cursor);
}
