/* SPDX-License-Identifier: GPL-2.0-only */
/* The stubs of procedure linkage tables, which have no symbols, and what each one calls. */
#pragma once

#include "image/elf_file.h"

struct plt_stub {
	uint64_t start, end; /* addresses */
	const char *target;  /* in the image's strings; NULL for an ifunc, or if it is unknown */
	uint64_t resolver;   /* the address of an ifunc's symbol, or 0 */
};

struct plt_stubs {
	VECTOR(struct plt_stub) list;
};

bool plt_is_section(const char *name);

/* Appends to `stubs`, which SCOPED(drop_vector) frees. */
MUST_CHECK struct error *plt_find_stubs(const struct elf_file *image, struct plt_stubs *stubs);
