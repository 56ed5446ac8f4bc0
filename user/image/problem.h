/* SPDX-License-Identifier: GPL-2.0-only */
/* Missing or damaged debug information costs only what it held: look-ups note it, and go on. */
#pragma once

#include "base/error.h"

/* Zeroed, there is none. */
struct problem {
	struct error *first;
};

/* Consumes the error. */
static inline void problem_note(struct problem *problem, struct error *error)
{
	if (problem->first)
		error_free(error);
	else
		problem->first = error;
}

static inline void problem_note_damage(struct problem *problem, const char *file, const char *part)
{
	if (!problem->first)
		problem->first =
			error_new("%s has damaged debug information (%s); reinstall or rebuild it",
				  file, part);
}
