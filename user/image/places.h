/* SPDX-License-Identifier: GPL-2.0-only */
/* Where a report looks for the files that belong to an image. */
#pragma once

#include "base/cursor.h"
#include "base/strings.h"
#include "image/debug_file.h"
#include "image/image.h"

struct places {
	const char *sysroot; /* "" if there is none */
	const char *path;    /* the image's, as recorded */
	/* The user's directories, then the sysroot's own. */
	VECTOR(const char *) directories;
	size_t user_directory_count;
	bool is_sealed;
	struct strings pool;
	struct cursor companions; /* the bundle that the recording embeds, if any */
};

/* Fills the zeroed `places` with copies. */
MUST_CHECK struct error *places_init(struct places *places, const struct image_search *search,
				     const char *path);
MUST_CHECK struct error *places_map_companions(struct places *places, int fd);
void places_free(struct places *places);

struct debug_search places_debug_search(const struct places *places);

/* The ELF file at a path, unpacked if it is compressed as a whole; NULL if there is none. */
PRINTF_LIKE(1, 2) struct elf_file *places_open(const char *format, ...);

/* What follows the last slash, and the length of the folder before it, with the slash. */
const char *path_name(const char *path);
int path_folder_length(const char *path);
