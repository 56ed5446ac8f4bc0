/* SPDX-License-Identifier: GPL-2.0-only */
/* The search for a recorded image and its debug file. A file counts only if its identity matches.
 */
#pragma once

#include "image/cache.h"
#include "image/places.h"

/* Zeroed, nothing is found. `code` and `debug` may be one file. */
struct image_files {
	struct elf_file *code;
	struct elf_file *debug;	 /* has DWARF, or at least a symbol table */
	const char *other_build; /* a file in the image's place that differs, or NULL */
};

/* Searches this machine. */
MUST_CHECK struct error *image_files_locate(const struct image_request *request,
					    struct places *places, struct image_files *files);

/* Asks the user's debuginfod servers, if any. */
void image_files_download(const struct places *places, const struct image_id *id,
			  enum image_cache_part part, struct image_files *files);

bool image_files_have_dwarf(const struct image_files *files);
void image_files_close(struct image_files *files);
