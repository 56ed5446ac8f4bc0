/* SPDX-License-Identifier: GPL-2.0-only */
/* Folded stacks, as flame graphs take them: root;...;leaf VALUE. */
#pragma once

#define FOLDED_NAME "folded"
#define FOLDED_INLINED "_[i]"

/* Suffixes that say where a function's code is, and the images that stand for them. */
static const struct folded_origin {
	const char *suffix, *image;
} folded_origins[] = { { "_[k]", "[kernel]" }, { "_[j]", "[jit]" } };
