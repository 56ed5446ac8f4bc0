/* SPDX-License-Identifier: GPL-2.0-only */
/* The variables that a recorder gives its command. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

/* Zeroed, it is empty. `settings.items` is NULL, or has NULL after the last NAME=VALUE. */
struct environment {
	VECTOR(char *) settings;
	VECTOR(int) libraries; /* descriptors that stand in for paths */
};

/* Each takes NULL, or a list with NULL after the last. A later setting replaces an earlier one. */
MUST_CHECK struct error *environment_set(struct environment *environment, char *const *settings);

/* Appends to LD_PRELOAD. A library is a path, or the name of a file in hprof's own lib/hprof/. */
MUST_CHECK struct error *environment_preload(struct environment *environment,
					     const char *const *libraries);

void environment_free(struct environment *environment);
