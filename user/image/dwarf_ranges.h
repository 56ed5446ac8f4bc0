/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The addresses that an entry covers. A split unit takes its bases from its skeleton, and libdw
 * 0.188 knows those only for a .dwo file that it found by itself.
 */
#pragma once

#include "image/dwarf_file.h"
#include "image/range_map.h"

struct range_reader {
	struct debug_sections *sections; /* those of the image */
	struct debug_sections *lists;	 /* those that hold the unit's .debug_rnglists */
	const struct range_map *code;
	uint16_t version;
	uint8_t address_size, offset_size;
	uint64_t base, addr_base, ranges_base, rnglists_base;
};

/* For the unit whose root has these attributes. */
struct range_reader range_reader_for(struct debug_sections *sections, const struct range_map *code,
				     Dwarf_CU *unit, struct attributes *root);

/* Turns a skeleton's reader into that of its split unit. */
void range_reader_enter_split(struct range_reader *reader, struct attributes *skeleton,
			      struct debug_sections *split);

/* Leaves out ranges that do not start in code: the linker discarded those functions. */
MUST_CHECK struct error *range_reader_add(const struct range_reader *reader,
					  struct attributes *entry, struct range_map *to,
					  size_t value);
