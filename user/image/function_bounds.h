/* SPDX-License-Identifier: GPL-2.0-only */
/* Where functions begin and end according to .eh_frame_hdr, which also knows the nameless ones. */
#pragma once

#include "image/elf_file.h"

/* Zeroed, it knows no function. */
struct function_index {
	const struct elf_file *image;
	const uint8_t *table;
	uint64_t address;
	size_t count;
};

struct function_bounds {
	bool inside;
	uint64_t start; /* if inside a function */
	uint64_t end;	/* that function's, else the next one's start, else UINT64_MAX */
};

struct function_index function_index_of(const struct elf_file *image);
struct function_bounds function_bounds_at(const struct function_index *index, uint64_t address);
