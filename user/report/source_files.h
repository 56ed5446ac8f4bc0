/* SPDX-License-Identifier: GPL-2.0-only */
/* The text of source lines, the same whatever editor saved the file. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "profile/annotation.h"

struct source_file {
	const char *path;      /* as the compiler saw it */
	struct error *problem; /* why there is no text, or NULL */
	uint64_t modified_unix_ns;
	bool is_newer;	    /* than code that was compiled from it */
	struct buffer text; /* lines with terminators */
	VECTOR(uint32_t) line_starts;
};

/* Set the first two, and zero the rest. */
struct source_files {
	const char *sysroot, *directory; /* each may be NULL */
	VECTOR(struct source_file) files;
};

/*
 * The line in UTF-8, with no tabs and no space around it, or NULL if it cannot be had. `place`
 * is one of the annotation's.
 */
const char *source_files_line(struct source_files *files, const struct annotation *annotation,
			      struct source_place place);

/* Also serves as SCOPED(source_files_free). */
void source_files_free(struct source_files *files);
