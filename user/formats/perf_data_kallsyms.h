/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Reads no more of /proc/kallsyms, or of a copy, than a profile needs. The kernel takes longer to
 * print all of it than the rest of a report does, and a profile hits one function in a hundred.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* As the list has them; 0 if it hides them. */
struct kallsyms_head {
	uint64_t anchor, text_start;
};

/* Reads as far as _stext and the symbol `anchor`. */
MUST_CHECK struct error *kallsyms_read_head(const char *path, const char *anchor,
					    struct kallsyms_head *head);

struct kallsyms_wish {
	const uint64_t *offsets; /* from _stext, in order */
	size_t count;
	bool modules;
};

/* Appends the lines from which kernel_images_parse() names those offsets as it would from all. */
MUST_CHECK struct error *kallsyms_sift(const char *path, struct kallsyms_wish wish,
				       struct buffer *kept);
