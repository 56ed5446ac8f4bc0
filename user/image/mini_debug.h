/* SPDX-License-Identifier: GPL-2.0-only */
/* MiniDebugInfo: the symbols that Fedora and its relatives compress into each stripped file. */
#pragma once

#include "base/buffer.h"
#include "image/elf_file.h"

struct mini_debug {
	struct elf_file *file; /* NULL if there is none, or it is damaged */
	Elf *elf;
	struct buffer contents;
};

/* Fills the zeroed `mini`. */
void mini_debug_read(const struct elf_file *image, struct mini_debug *mini);

/* Also serves as SCOPED(mini_debug_free). */
void mini_debug_free(struct mini_debug *mini);
