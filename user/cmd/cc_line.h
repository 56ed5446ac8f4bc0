/* SPDX-License-Identifier: GPL-2.0-only */
/* What a compiler's command line asks for. */
#pragma once

#include <stdbool.h>

struct cc_line {
	const char *output;
	const char *unsupported; /* NULL, or an option with which the hooks cannot be linked */
	bool has_inputs;	 /* else it only asks the compiler something */
	bool compiles;		 /* it has a source, and goes past the preprocessor */
	bool links;		 /* a program or a shared library */
	bool says_debug;	 /* it chooses a level of debug information itself */
	bool strips;
};

/* `words` follow the compiler's name, with response files expanded. It points into them. */
struct cc_line cc_line_read(char *const *words);

bool cc_word_strips(const char *word);
