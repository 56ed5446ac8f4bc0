/* SPDX-License-Identifier: GPL-2.0-only */
/* The directory of raw files, each named by its contents. */
#pragma once

#include "warehouse/runs.h"

/* XXH128, in hexadecimal as xxh128sum prints it. */
struct digest {
	char text[DIGEST_LENGTH + 1];
};

struct digest digest_from_halves(uint64_t high, uint64_t low);
struct digest digest_of(const void *bytes, size_t size);

/* Of a whole regular file. */
MUST_CHECK struct error *digest_of_file(int fd, const char *name, struct digest *digest,
					uint64_t *size);

#define RAW_INCOMING "incoming"
#define RAW_FOLDER_LENGTH 2 /* the digest's first characters name a file's folder */

/* A file on its way in. Zeroed, there is none. */
struct raw_file {
	char *path;
	int fd;
	struct digest digest;
	uint64_t size;
};

/* Makes an empty one in the directory's incoming/, where prune leaves it while it is open. */
MUST_CHECK struct error *raw_file_create(struct warehouse *warehouse, struct raw_file *file);

/* Appends the whole of a regular file. */
MUST_CHECK struct error *raw_file_fill(struct raw_file *file, int fd, const char *name);

/* Once it is written: takes its digest, and makes it durable. */
MUST_CHECK struct error *raw_file_finish(struct raw_file *file);

/* Only within a transaction that writes, which keeps prune away until a run refers to it. */
MUST_CHECK struct error *raw_file_publish(const struct warehouse *warehouse, struct raw_file *file);

/* Removes it from incoming/. Also serves as SCOPED(raw_file_drop). */
void raw_file_drop(struct raw_file *file);

/* ENOENT if runs have raw files and their directory is not here. Otherwise it may be made. */
MUST_CHECK struct error *raw_check_directory(struct warehouse *warehouse);

/* Replaces `to`, and returns its text. */
const char *raw_path(const struct warehouse *warehouse, const char *digest, struct buffer *to);

bool is_digest(const char *text);
