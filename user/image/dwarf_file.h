/* SPDX-License-Identifier: GPL-2.0-only */
/* libdw over sections that are ready in memory, and the attributes of its entries. */
#pragma once

#include <elfutils/libdw.h>

#include "image/debug_sections.h"

/* Deeper entries, and longer chains of references, are not followed. */
#define DWARF_MAX_DEPTH 1024
#define DWARF_MAX_REFERENCES 16

struct dwarf_file {
	struct debug_sections sections;
	Dwarf *dwarf; /* NULL if it is damaged */
	Elf *view;
	void *view_headers;
};

/*
 * Starts libdw on `file->sections`. libdw sees no path, so it opens no other file by itself.
 * Fails only for lack of memory.
 */
MUST_CHECK struct error *dwarf_file_begin(struct dwarf_file *file);

/* Also frees the sections. Accepts a zeroed file. */
void dwarf_file_end(struct dwarf_file *file);

/* Each value lies within its section. The `form` of an absent attribute is 0. */
struct attributes {
	Dwarf_Attribute name, linkage_name, origin;
	Dwarf_Attribute low_pc, high_pc, ranges;
	Dwarf_Attribute call_file, call_line, decl_file, decl_line;
	Dwarf_Attribute language, stmt_list, comp_dir, dwo_name;
	Dwarf_Attribute addr_base, ranges_base, rnglists_base;
};

/* A damaged entry has none, and gives false. */
bool attributes_read(Dwarf_Die *entry, struct attributes *attributes);

/* NULL or 0 if it is absent or of another class. */
const char *attribute_string(Dwarf_Attribute *attribute);
uint64_t attribute_number(Dwarf_Attribute *attribute);
uint64_t attribute_section_offset(const Dwarf_Attribute *attribute);

/* False if it is absent, or if it leads nowhere. */
MUST_CHECK bool attribute_reference(Dwarf_Attribute *attribute, Dwarf_Die *entry);
