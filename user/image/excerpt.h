/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What an image answered to the questions of image.h, so that they can be answered again without
 * its files. docs/archive.md has the format.
 */
#pragma once

#include "base/buffer.h"
#include "base/strings.h"
#include "image/image.h"
#include "image/range_map.h"

/* Each is from addresses to a value, but the first two are from offsets. */
enum excerpt_table {
	EXCERPT_ADDRESSES,     /* what to add to get the address */
	EXCERPT_UNPLACED,      /* 0: these have no address */
	EXCERPT_SYMBOL_STARTS, /* an address */
	EXCERPT_SYMBOL_NAMES,  /* a string */
	EXCERPT_BOUNDS,	       /* the function's start */
	EXCERPT_LINES,	       /* the innermost scope, or 0 */
	EXCERPT_DECLARATIONS,  /* a scope */
	EXCERPT_COMPILERS,     /* a string, or 0 */
	EXCERPT_CODE,	       /* what to add to get the position in `code` */
	EXCERPT_TABLES
};

/* A source frame, inside the scope `parent`. Strings and scopes are numbered from 1. */
struct excerpt_scope {
	uint32_t parent, function, file, line;
	uint32_t depth;
};

/* Zeroed, it is empty. Running out of memory is sticky, and sealing reports it. */
struct excerpt {
	unsigned int machine;
	uint64_t modified_unix_ns;
	bool has_lines;
	uint32_t lines_damage, code_problem; /* strings */

	struct range_map tables[EXCERPT_TABLES];
	struct buffer code;
	struct strings pool;
	VECTOR(const char *) strings;
	VECTOR(struct excerpt_scope) scopes;
	struct map string_numbers, scope_numbers, code_seen;
	VECTOR(struct source_frame) frames; /* the last answer */
	bool failed;
};

/* Also serves as SCOPED(excerpt_free). */
void excerpt_free(struct excerpt *excerpt);

/* Adding. NULL is string 0. */
uint32_t excerpt_add_string(struct excerpt *excerpt, const char *text);
uint32_t excerpt_add_scope(struct excerpt *excerpt, struct excerpt_scope scope);
void excerpt_add(struct excerpt *excerpt, enum excerpt_table table, uint64_t start, uint64_t size,
		 uint64_t value);
void excerpt_add_symbol(struct excerpt *excerpt, const struct symbol *symbol);
void excerpt_add_code(struct excerpt *excerpt, uint64_t address, const uint8_t *bytes,
		      uint64_t size);
void excerpt_add_frames(struct excerpt *excerpt, enum excerpt_table table, uint64_t address,
			const struct source_frame *frames, size_t count);

/* After adding, and before asking or encoding. */
MUST_CHECK struct error *excerpt_seal(struct excerpt *excerpt);

/* Asking. What it does not hold is NULL or false. */
const char *excerpt_string(const struct excerpt *excerpt, uint32_t number);
const struct address_range *excerpt_find(const struct excerpt *excerpt, enum excerpt_table table,
					 uint64_t key);
MUST_CHECK bool excerpt_symbol(const struct excerpt *excerpt, uint64_t address,
			       struct symbol *symbol);
const uint8_t *excerpt_code(const struct excerpt *excerpt, uint64_t address, uint64_t size);
struct source_frame excerpt_frame(const struct excerpt *excerpt, uint32_t number);

/* The scope and those around it, as image_frames() gives them. */
MUST_CHECK struct error *excerpt_frames(struct excerpt *excerpt, uint32_t scope,
					const struct source_frame **frames, size_t *count);

void excerpt_encode(const struct excerpt *excerpt, struct buffer *to);

/* Adds the encoded excerpts that lie end to end there, and seals. The error has the offset. */
MUST_CHECK struct error *excerpt_decode(struct excerpt *excerpt, const void *bytes, size_t size);
