/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * An image's functions by offset, in one block of bytes with no pointers, so that the process that
 * parses an image can hand it to one that must not. Ranges do not overlap, and gaps have no name.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct symbol {
	uint64_t offset, size;
	const char *name; /* as the linker knows it */
};

/* A view of the block, which it does not own. Zeroed, it is empty. */
struct symbol_table {
	const void *entries;
	const char *names;
	size_t count, names_size;
};

/* Takes constant time. Whatever the bytes hold, no look-up reads outside them. */
MUST_CHECK struct error *symbol_table_view(const void *block, size_t size,
					   struct symbol_table *table);

MUST_CHECK bool symbol_table_find(const struct symbol_table *table, uint64_t offset,
				  struct symbol *symbol);

/* In order of offset. False past the end, and for a damaged entry. */
MUST_CHECK bool symbol_table_at(const struct symbol_table *table, size_t index,
				struct symbol *symbol);
