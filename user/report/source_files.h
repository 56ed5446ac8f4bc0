/* SPDX-License-Identifier: GPL-2.0-only */
/* The text of source lines, the same whatever editor saved the file. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

struct source_file {
	const char *path;      /* as the compiler saw it */
	struct error *problem; /* why there is no text, or NULL */
	bool is_newer;	       /* than the recording */
	struct buffer text;    /* lines with terminators */
	VECTOR(uint32_t) line_starts;
};

/* Set the first three, and zero the rest. */
struct source_files {
	const char *sysroot, *directory; /* each may be NULL */
	uint64_t recorded_unix_ns;
	VECTOR(struct source_file) files;
};

/*
 * The line in UTF-8, with no tabs and no space around it, or NULL if it cannot be had. `path`
 * comes from a pool of strings that outlives `files`.
 */
const char *source_files_line(struct source_files *files, const char *path, uint32_t line);

/* Also serves as SCOPED(source_files_free). */
void source_files_free(struct source_files *files);
