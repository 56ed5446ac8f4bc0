/* SPDX-License-Identifier: GPL-2.0-only */
/* The file into which dwz moves the entries and strings that several debug files share. */
#pragma once

#include "image/places.h"
#include "image/problem.h"

/* As `debug` gives it, or NULL. */
const char *dwarf_supplement_path(const struct elf_file *debug);

bool dwarf_supplement_matches(const struct elf_file *debug, const struct elf_file *file);

/* NULL if `debug` has none. If it is missing or of another build, that is the problem. */
struct elf_file *dwarf_supplement_find(const struct elf_file *debug, const struct places *places,
				       struct problem *problem);
