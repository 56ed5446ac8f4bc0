/* SPDX-License-Identifier: GPL-2.0-only */
/* The .eh_frame and .debug_frame sections, and their entries: CIEs and FDEs. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "image/elf_file.h"

#define CFI_MAX_SECTION_SIZE (512 * MIB)

/* A common information entry: what the descriptions of many functions share. */
struct cfi_common {
	struct cursor program;
	uint64_t code_factor, return_column;
	int64_t data_factor;
	uint8_t pointer_encoding;
	bool augmented, signal;
};

/* A frame description entry. */
struct cfi_description {
	struct cursor program;
	uint64_t address, size;
};

struct cfi_section {
	const uint8_t *bytes; /* NULL if there is no such section */
	size_t size;
	uint64_t address;
	unsigned int word_size;
	bool is_debug;
	bool size_unknown; /* it ends at its terminator */
	struct buffer unpacked;

	/* That of the last description read. Its position is 0 if there is none, else plus one. */
	struct cfi_common common;
	size_t common_position;
};

struct cfi_section cfi_section_eh_frame(const struct elf_file *file);
MUST_CHECK struct error *cfi_section_debug_frame(const struct elf_file *file,
						 struct cfi_section *section);
void cfi_section_free(struct cfi_section *section);

/* Where the entry after the one at `position` starts; the section's size if there is none. */
size_t cfi_section_next(const struct cfi_section *section, size_t position);

/* False for a CIE, and for damage. Otherwise it also sets `section->common`. */
bool cfi_section_read(struct cfi_section *section, size_t position,
		      struct cfi_description *description);

/* Reads a DW_EH_PE_ pointer through a cursor that starts where the section does. */
uint64_t cfi_section_pointer(const struct cfi_section *section, struct cursor *cursor,
			     uint8_t encoding);
