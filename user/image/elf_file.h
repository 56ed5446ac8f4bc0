/* SPDX-License-Identifier: GPL-2.0-only */
/* An ELF file of any little-endian machine, read through a descriptor. */
#pragma once

#include <gelf.h>

#include "base/error.h"
#include "base/vector.h"
#include "image/identity.h"

/* The part of a loadable segment that is in the file. */
struct elf_segment {
	uint64_t address, offset, size;
	bool executable;
};

struct elf_file {
	Elf *elf;
	char *name; /* for messages */
	const uint8_t *bytes;
	size_t size;
	uint16_t machine, type; /* EM_ and ET_ values */
	VECTOR(struct elf_segment) segments;
	bool borrowed; /* `elf` is someone else's to end */
};

/* Maps the file, and needs `fd` no longer. The code is ENOEXEC for what is not ELF. */
MUST_CHECK struct error *elf_file_open(int fd, const char *name, struct elf_file **file);

/* The same view of a handle that outlives it. */
MUST_CHECK struct error *elf_file_borrow(Elf *elf, const char *name, struct elf_file **file);

void elf_file_close(struct elf_file *file);
DEFINE_DROP(elf_file, struct elf_file, elf_file_close)

/* Its kind is IMAGE_ID_NONE if there is none. */
struct image_id elf_file_build_id(const struct elf_file *file);

/* The build ID, or else a hash of the whole file. */
struct image_id elf_file_identity(const struct elf_file *file);

/* NULL if there is no such section. */
const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *header);
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header);
Elf_Scn *elf_file_section_of_type(const struct elf_file *file, uint32_t type, GElf_Shdr *header);

/* A section as the file stores it; NULL if the file does not hold all of it. */
const uint8_t *elf_file_section_bytes(const struct elf_file *file, const GElf_Shdr *header);

/* Whether it has DWARF for lines. Without that, a separate debug file is worth a search. */
bool elf_file_has_dwarf(const struct elf_file *file);

/* Whether it ends before its table of sections, as a copy that was interrupted does. */
bool elf_file_is_cut(const struct elf_file *file);

/* False for a separate debug file. */
bool elf_file_has_code(const struct elf_file *file);

/* Between file offsets and link-time addresses. False outside the loadable segments. */
MUST_CHECK bool elf_file_address(const struct elf_file *file, uint64_t offset, uint64_t *address);
MUST_CHECK bool elf_file_offset(const struct elf_file *file, uint64_t address, uint64_t *offset);
