/* SPDX-License-Identifier: GPL-2.0-only */
/* Compiles an image's call-frame information into the table of <hprof/unwind_table.h>. */
#pragma once

#include <libelf.h>

#include "base/buffer.h"
#include "base/error.h"

/*
 * Replaces the contents of `table` with a valid table for an x86-64, i386 or arm64 image, which
 * `name` names in errors. Rules come from .eh_frame, which is also found without section headers;
 * for code that it does not cover, from .debug_frame in the image or in `debug`, its separate
 * debug file or NULL; and last from the machine code. Damaged entries are left out, so a table
 * may have no rule at all.
 */
MUST_CHECK struct error *cfi_compile(Elf *image, Elf *debug, const char *name,
				     struct buffer *table);
