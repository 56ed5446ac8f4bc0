/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Keeps a recording's finished files within limits, by deleting the oldest. It deletes only what it
 * was given, only while that is still the same file, and never the newest.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/vector.h"

struct budget_limits {
	uint64_t bytes, files; /* each 0 for no limit */
};

struct budgeted_file {
	char *path;
	uint64_t size, mtime_ns;
	ino_t inode;
};

struct budget {
	struct budget_limits limits;
	VECTOR(struct budgeted_file) files; /* oldest first */
	uint64_t bytes;
	uint32_t deleted;
};

static inline bool budget_is_limited(const struct budget *budget)
{
	return budget->limits.bytes || budget->limits.files;
}

/* The newest so far. Without limits nothing is kept track of, so nothing is ever deleted. */
MUST_CHECK struct error *budget_add(struct budget *budget, const char *path);

/* `unfinished_bytes` are those of the file being written. */
void budget_enforce(struct budget *budget, uint64_t unfinished_bytes);

/* For a full disk. False if there was nothing that may be deleted. */
bool budget_make_room(struct budget *budget);

void budget_free(struct budget *budget);
