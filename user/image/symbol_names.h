/* SPDX-License-Identifier: GPL-2.0-only */
/* A file's .symtab by name, with every alias and every local function of the same name. */
#pragma once

#include "base/map.h"
#include "image/elf_file.h"

struct named_symbol {
	const char *name;
	uint64_t address, size;
	size_t previous; /* the number of an earlier one with the same hash, from 1; or 0 */
};

/* Zeroed, it is empty. */
struct symbol_names {
	VECTOR(struct named_symbol) list;
	struct map last_by_hash;
};

/* Takes the symbols in code. The file outlives `names`. */
MUST_CHECK struct error *symbol_names_read(const struct elf_file *file, struct symbol_names *names);

/* The next symbol of that name after `symbol`, or the first after NULL; NULL at the end. */
const struct named_symbol *symbol_names_next(const struct symbol_names *names, const char *name,
					     const struct named_symbol *symbol);

void symbol_names_free(struct symbol_names *names);
