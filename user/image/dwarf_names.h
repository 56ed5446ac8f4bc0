/* SPDX-License-Identifier: GPL-2.0-only */
/* The qualified names of functions' entries. */
#pragma once

#include "base/map.h"
#include "base/strings.h"
#include "image/dwarf_file.h"

/* Zeroed, it is ready. */
struct dwarf_names {
	struct map by_entry;
	struct map children; /* from an entry to its children, for the search for parents */
	struct strings pool;
};

/*
 * `name` is as NAME_SHORT, and NULL if there is none. `language` is that of the unit that holds
 * the code. The entries' files must outlive `names`.
 */
MUST_CHECK struct error *dwarf_names_find(struct dwarf_names *names, Dwarf_Die function,
					  unsigned int language, const char **name);

void dwarf_names_free(struct dwarf_names *names);
