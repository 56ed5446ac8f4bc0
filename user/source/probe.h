/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds out what a source can sample here, by opening it as a recording would. */
#pragma once

#include "source/source.h"

struct source_kind {
	const char *name;
	struct error *(*open)(struct source_request *request, struct source **source);
};

#define SOURCE_KINDS 3

/* The best first. */
extern const struct source_kind source_kinds[SOURCE_KINDS];

struct source_offer {
	char backend[HPROF_NAME_SIZE];
	bool samples_kernel;
	unsigned int precise; /* the least among the name's events */
};

/* Why the source would refuse to sample a command with -e `name`. Else NULL, and `offer` is filled.
 */
MUST_CHECK struct error *source_probe(const struct source_kind *kind, const char *name,
				      struct source_offer *offer);
