/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds where the lines of a source file went when it was edited. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/*
 * Each text is its lines, with a terminator after each. `(*moved)[N]` is what line N of the old one
 * has become, or 0, for N up to `*count`. An edited line is paired with its likeness. The caller
 * frees the array.
 */
MUST_CHECK struct error *pair_lines_by_text(const struct buffer *old, const struct buffer *new,
					    uint32_t **moved, size_t *count);

struct sampled_line {
	uint32_t line;
	double samples; /* scaled, so that the two versions have as many in all */

	/* Results, in the old version. */
	int64_t shift;
	bool has_partner;
};

struct sampled_lines {
	struct sampled_line *items; /* by line */
	size_t count;
};

/*
 * Without the text: shifts the lines of one function so that the pattern of their costs fits best.
 * They keep the `expected` shift unless the evidence against it is strong, and if `is_certain`.
 */
MUST_CHECK struct error *pair_lines_by_cost(struct sampled_lines old, struct sampled_lines new,
					    int64_t expected, bool is_certain);
