/* SPDX-License-Identifier: GPL-2.0-only */
/* The functions and PLT stubs of an ELF image. */
#pragma once

#include "base/buffer.h"
#include "image/elf_file.h"

/*
 * Appends a block for symbol_table_view(), by file offset, to the empty `block`. `debug` may be
 * NULL. An image without symbols gives an empty table.
 */
MUST_CHECK struct error *elf_symbols_build(const struct elf_file *image,
					   const struct elf_file *debug, struct buffer *block);

/* Faster, where the table will be asked about these offsets only. They are in order. */
MUST_CHECK struct error *elf_symbols_build_for(const struct elf_file *image,
					       const struct elf_file *debug,
					       const uint64_t *offsets, size_t count,
					       struct buffer *block);

/* The same by link-time address. Here `image` may be a debug file or a kernel module. */
MUST_CHECK struct error *elf_symbols_build_by_address(const struct elf_file *image,
						      const struct elf_file *debug,
						      struct buffer *block);
