/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Keeps a parser small while it reads a large file. Hashing a file or searching its code touches
 * every page of its mapping, so a timer hands those pages back to the page cache as it goes.
 */
#pragma once

#include "image/elf_file.h"

enum shed_slot {
	SHED_IMAGE,
	SHED_DEBUG,
	SHED_SLOTS
};

/* Before the sandbox. The timer runs only while the process does. */
void shed_start(void);

/* `file` may be NULL. It stays open until shed_forget(). */
void shed_pages_of(enum shed_slot slot, const struct elf_file *file);
void shed_forget(void);
