/* SPDX-License-Identifier: GPL-2.0-only */
/* Every name that means something on this CPU, whether or not a source can sample it. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Valid during a visit. */
struct catalog_entry {
	const char *name, *description;
	const char *kind; /* hardware, software, cache, preset, kernel, vendor or uncore */
	const char *alias, *formula; /* or NULL */
};

typedef struct error *catalog_visitor(void *context, const struct catalog_entry *entry);

MUST_CHECK struct error *catalog_for_each(catalog_visitor *visit, void *context);

/* Appends the few names that are nearest to `typed`, as "A or B"; nothing if none is near. */
MUST_CHECK struct error *catalog_suggest(const char *typed, struct buffer *to);
