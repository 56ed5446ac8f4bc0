/* SPDX-License-Identifier: GPL-2.0-only */
/* Filter files in Score-P's syntax. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "recorder/filter_rules.h"

#define FILTER_MAX_BYTES (16 * MIB)
#define FILTER_MAX_PATTERN (16 * KIB)

/* Parts of the paths of headers whose functions are not instrumented, with commas between. */
#define SYSTEM_HEADERS "/usr/include/,/include/c++/,/lib/gcc/,/lib64/gcc/,/lib/clang/"

/* Zeroed, it excludes nothing. */
struct filter {
	struct buffer text;  /* the file, as UTF-8 */
	struct buffer block; /* a struct filter_rules */
};

/* Each fills an empty filter. An error has `name`, the line, the cause and the remedy. */
MUST_CHECK struct error *filter_parse(struct filter *filter, const char *name, const void *bytes,
				      size_t size);
MUST_CHECK struct error *filter_read(struct filter *filter, const char *path);

static inline const struct filter_rules *filter_rules_of(const struct filter *filter)
{
	return (const struct filter_rules *)filter->block.bytes;
}

/* Reads the file, and has it apply to every command that this process starts from now on. */
MUST_CHECK struct error *filter_publish(const char *path);

/* Appends a pattern for this name. Only a control character in it stands for any other too. */
void filter_put_pattern(struct buffer *to, const char *name);

bool filter_is_system_header(const char *path);

/* The names by which rules know a function. They last until `storage` changes. */
struct filter_names filter_names_of_function(struct buffer *storage, const char *symbol,
					     const char *file);

/* Also serves as SCOPED(filter_free). */
void filter_free(struct filter *filter);
