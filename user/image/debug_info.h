/* SPDX-License-Identifier: GPL-2.0-only */
/* Lines and inlined frames from one file's DWARF. These fail only for lack of memory. */
#pragma once

#include "image/places.h"
#include "image/problem.h"

struct debug_info;

/* Reads only the units' address ranges. The arguments outlive it. */
MUST_CHECK struct error *debug_info_open(const struct elf_file *file, const struct places *places,
					 struct problem *problem, struct debug_info **info);
void debug_info_close(struct debug_info *info);
DEFINE_DROP(debug_info, struct debug_info, debug_info_close)

/* As image_frames() and image_function(). */
MUST_CHECK struct error *debug_info_frames(struct debug_info *info, uint64_t address,
					   const struct source_frame **frames, size_t *count);
MUST_CHECK struct error *debug_info_function(struct debug_info *info, uint64_t address,
					     struct source_frame *function);

/* The DW_AT_producer of the unit that holds an address, or NULL. */
MUST_CHECK struct error *debug_info_producer(struct debug_info *info, uint64_t address,
					     const char **producer);
