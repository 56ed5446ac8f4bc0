/* SPDX-License-Identifier: GPL-2.0-only */
/* The options that say when a new file begins, and how many are kept. */
#pragma once

#include "recorder/series.h"

/* Adds a list of times, sizes and `signal`. */
MUST_CHECK struct error *rotation_parse(const char *flag, const char *list,
					struct rotation *rotation);

/* Whether rotation_parse() takes that word. */
bool rotation_is_named(const char *word);

/* After the last option. */
MUST_CHECK struct error *rotation_complete(struct rotation *rotation);
