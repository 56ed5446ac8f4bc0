/* SPDX-License-Identifier: GPL-2.0-only */
/* The options that find moved sources, for every command that reads them. */
#pragma once

#include "cmd/reading.h"
#include "report/source_files.h"

enum {
	OPTION_SOURCE_DIR = 3 * FIRST_LONG_OPTION,
	OPTION_PREFIX_MAP,
	OPTION_SOURCE_DIR_A,
	OPTION_SOURCE_DIR_B,
};

/* Two entries for a command's `options`, and their lines for its `help`. */
/* clang-format off */
#define SOURCE_OPTIONS							\
	{ "source-dir", required_argument, NULL, OPTION_SOURCE_DIR },	\
	{ "prefix-map", required_argument, NULL, OPTION_PREFIX_MAP }
/* clang-format on */
#define SOURCE_OPTIONS_HELP                                                         \
	"      --source-dir DIR look for source files under DIR; may be repeated\n" \
	"      --prefix-map OLD=NEW  sources that were under OLD are now under NEW; likewise\n"

/* The same for a command that compares A with B. */
/* clang-format off */
#define PAIR_SOURCE_OPTIONS							\
	SOURCE_OPTIONS,								\
	{ "source-dir-a", required_argument, NULL, OPTION_SOURCE_DIR_A },	\
	{ "source-dir-b", required_argument, NULL, OPTION_SOURCE_DIR_B }
/* clang-format on */
#define PAIR_SOURCE_OPTIONS_HELP                         \
	"      --source-dir-a DIR, --source-dir-b DIR\n" \
	"                       the sources that one side was built from\n" SOURCE_OPTIONS_HELP

static inline bool is_source_option(int option)
{
	return option == OPTION_SOURCE_DIR || option == OPTION_PREFIX_MAP;
}

MUST_CHECK struct error *source_options_take(struct source_files *files, int option,
					     const char *value);

/* Checks the directories, and readies `files` for the sources of this profile. */
MUST_CHECK struct error *source_options_finish(struct source_files *files,
					       const struct profile *profile,
					       const struct image_search *search);
