/* SPDX-License-Identifier: GPL-2.0-only */
/* The entries that -gsplit-dwarf leaves in a .dwo file, or that dwp packs into a .dwp file. */
#pragma once

#include "image/dwarf_file.h"
#include "image/places.h"

struct split_search {
	const struct places *places;
	const struct elf_file *debug; /* holds the skeletons */
	struct problem *problem;

	struct elf_file *package;
	struct debug_sections package_sections;
};

struct split_unit {
	struct elf_file *elf; /* NULL for a unit of the package */
	struct dwarf_file file;
	Dwarf_Die root;
};

/* `unit` is NULL, and that is the problem, if no file has the skeleton's ID. */
MUST_CHECK struct error *split_unit_find(struct split_search *search, Dwarf_CU *skeleton,
					 struct attributes *attributes, struct split_unit **unit);
void split_unit_close(struct split_unit *unit);

/* After the last of its units has been closed. */
void split_search_free(struct split_search *search);
