/* SPDX-License-Identifier: GPL-2.0-only */
/* How code was compiled, from the options that gcc and gfortran put in debug information. */
#pragma once

#include "profile/profile.h"

struct build_options {
	enum {
		LEVEL_UNKNOWN,
		LEVEL_NONE,
		LEVEL_SOME,
		LEVEL_FULL, /* -O3 or -Ofast */
	} level;
	bool has_narrow_vectors; /* it is for any x86-64, so they have 128 bits */
};

/* `compiler` is as image_compiler() gives it. */
struct build_options build_options_parse(const char *compiler);

MUST_CHECK struct error *build_options_of(const struct profile *profile, uint32_t frame,
					  struct build_options *options);

/*
 * Appends the compiler and its options for the program's own code, as opposed to the system's
 * libraries: those under which most samples fell. It asks only the images that have been found,
 * and appends nothing if they do not tell.
 */
MUST_CHECK struct error *build_options_of_program(struct profile *profile, struct buffer *compiler,
						  struct buffer *flags);
