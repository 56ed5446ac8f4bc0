/* SPDX-License-Identifier: GPL-2.0-only */
/* The text that each side of a comparison was compiled from. */
#pragma once

#include "profile/diff.h"
#include "report/source_files.h"

/* Set `files`, which have their profiles, and `is_named`, and zero the rest. */
struct diff_sources {
	const struct source_files *files[DIFF_SIDES];
	bool is_named[DIFF_SIDES]; /* the user said where this side's are */
	struct buffer texts[DIFF_SIDES];
};

/* Serves as a request's read_source(), with a struct diff_sources for its context. */
const struct buffer *diff_sources_read(void *context, int side, uint32_t image, const char *file);

void diff_sources_free(struct diff_sources *sources);
