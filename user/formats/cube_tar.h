/* SPDX-License-Identifier: GPL-2.0-only */
/* The tar that holds a CUBE4 profile, through libarchive, which is loaded on demand. */
#pragma once

#include "base/cursor.h"
#include "base/strings.h"
#include "formats/importer.h"

#define CUBE_MAX_MEMBERS 65536
#define CUBE_MAX_WRITTEN_MEMBER (8 * (uint64_t)GIB - 1) /* what a plain header can say */
#define TAR_BLOCK 512

/* Zeroed, it is empty. */
struct cube_tar {
	struct strings names;
	struct map offsets, sizes; /* by name */
};

/* Loads libarchive now, for a process that soon cannot. */
MUST_CHECK struct error *cube_tar_load(void);

bool cube_tar_is_likely(const uint8_t *head, size_t size);

/* Finds the members in the import's file, whatever their checksums say. */
MUST_CHECK struct error *cube_tar_list(struct cube_tar *tar, const struct import *import);

/* The cursor's offsets are the file's. */
bool cube_tar_find(struct cube_tar *tar, const struct import *import, const char *name,
		   struct cursor *member);

/* Also serves as SCOPED(cube_tar_free). */
void cube_tar_free(struct cube_tar *tar);

/* The stream keeps its own errors: see ferror(). */
struct archive;

MUST_CHECK struct error *cube_tar_create(FILE *to, struct archive **archive);
MUST_CHECK struct error *cube_tar_add(struct archive *archive, const char *name, uint64_t size);
MUST_CHECK struct error *cube_tar_write(struct archive *archive, const void *bytes, size_t size);
MUST_CHECK struct error *cube_tar_finish(struct archive *archive);
void drop_written_tar(struct archive **archive);
