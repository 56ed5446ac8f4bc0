/* SPDX-License-Identifier: GPL-2.0-only */
/* One HTML file that holds the viewer, and the answers to its first requests. */
#pragma once

#include "web/served.h"

#define PAGE_DEFAULT_BYTES (16 * MIB)

struct page_outcome {
	size_t answers, left_out;
};

/* Appends the page, which has at most `most_bytes`. */
MUST_CHECK struct error *page_build(struct served *served, size_t most_bytes, struct buffer *html,
				    struct page_outcome *outcome);
