/* SPDX-License-Identifier: GPL-2.0-only */
/* The layout of a symbol table's block, and the one way to make it from ranges that may overlap. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

#define SYMBOL_BLOCK_MAX_NAMES_SIZE GIB

/* Entries follow in order of offset, then the terminated names. A block may be unaligned. */
struct symbol_block_header {
	uint32_t count, names_size;
} __attribute__((packed));

struct symbol_block_entry {
	uint64_t offset;
	uint32_t size, name;
} __attribute__((packed));

struct symbol_range {
	uint64_t start, end;
	const char *name; /* needs no terminator */
	uint32_t length;
	uint32_t rank;	 /* for symbol_range_preference */
	uint32_t stored; /* the block writer's own: starts as 0 */
};

/* Whether `a` and not `b` names the addresses that they share. */
typedef bool symbol_range_preference(const struct symbol_range *a, const struct symbol_range *b);

/* The `rank` of a linker's symbol: the higher, the better a name. */
enum symbol_rank {
	RANK_GLOBAL = 1 << 0,
	RANK_EXPORTED = 1 << 1, /* global or weak */
	RANK_BINDING = RANK_GLOBAL | RANK_EXPORTED,
	RANK_CURRENT_VERSION = 1 << 2,
	RANK_INDIRECT = 1 << 3, /* an ifunc: the code there only chooses the function */
	RANK_FUNCTION = 1 << 4,
};

/* The innermost range, and among aliases the name that a programmer would have written. */
symbol_range_preference symbol_range_better_symbol;

/* Labels that only assemblers and disassemblers need: .L5, and arm64's $x and $d. */
bool symbol_is_assembler_label(const char *name, size_t length);

/* By start, keeping the order of equals, in linear time. False if memory ran out. */
MUST_CHECK bool symbol_ranges_sort(struct symbol_range *ranges, size_t count);

/* Sorts the ranges and appends their block, whose offsets count from `base`. */
MUST_CHECK struct error *symbol_block_write(struct symbol_range *ranges, size_t count,
					    uint64_t base, symbol_range_preference *prefer,
					    struct buffer *block);
