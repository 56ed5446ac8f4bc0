/* SPDX-License-Identifier: GPL-2.0-only */
/* Linker names as the source has them, for C++, Fortran and Rust. */
#pragma once

#include "base/buffer.h"

enum name_form {
	/* geo::Grid<double, 3>::relax: the same for a function's .cold part and its clones. */
	NAME_SHORT,
	/* void geo::Grid<double, 3>::relax(int) const [clone .cold] */
	NAME_FULL,
};

/* Appends the name, unchanged if it is not mangled. Returns the buffer's text. */
const char *demangle(struct buffer *to, const char *symbol, enum name_form form);
