/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The further files that debug information refers to: dwz's supplement, and split DWARF's .dwo and
 * .dwp files. A recording embeds an image's as one bundle: a name, a u64 size and bytes for each.
 */
#pragma once

#include "base/cursor.h"
#include "image/elf_file.h"

/* A package's name in a bundle. The others go by the last part of their paths. */
#define COMPANION_PACKAGE ".dwp"

struct companion_search {
	/* A descriptor for reading, which the search closes, or -1. */
	int (*open)(void *context, const char *path);
	/* The file that was opened last belongs in the bundle, under this name. */
	void (*found)(void *context, const char *name);
	void *context;
};

/* Tries the usual places of each. A .dwo or .dwp file that it finds may be of another build. */
MUST_CHECK struct error *companions_find(const struct elf_file *debug, const char *image_path,
					 const struct companion_search *search);

/* The next ELF file in a bundle that has the name of `path`, or NULL. Check its identity. */
struct elf_file *companions_open_next(struct cursor *bundle, const char *path);
