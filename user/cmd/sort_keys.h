/* SPDX-License-Identifier: GPL-2.0-only */
/* The keys that --sort takes. */
#pragma once

#include "profile/flat.h"

#define SORT_KEY_NAMES \
	"run, rank, command, process, thread, cpu, region, image, file, function, loop, line, instruction"

/* Appends those of a list with commas between that `keys` does not have yet. */
MUST_CHECK struct error *sort_keys_parse(const char *list, enum flat_key keys[FLAT_MAX_KEYS],
					 size_t *count);
