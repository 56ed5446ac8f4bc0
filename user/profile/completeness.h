/* SPDX-License-Identifier: GPL-2.0-only */
/* How many stacks are whole, and what stopped the others. */
#pragma once

#include "profile/profile.h"

struct cut_stacks {
	uint32_t image; /* of the outermost frame that is in a known image, or 0 */
	uint32_t stop;	/* enum hprof_stop */

	uint64_t samples;
};

/* All are numbers of samples. */
struct completeness {
	uint64_t walked, by_stop[HPROF_STOPS];
	uint64_t guessed;		/* complete, but through a guessed frame */
	uint64_t user;			/* all but the complete ones that have no user side */
	uint64_t user_exact;		/* those of them that are complete with no guess */
	VECTOR(struct cut_stacks) cuts; /* most first */
};

struct stop_name {
	const char *key; /* in JSON */
	const char *cause, *remedy;
};

/* Only those of cut stacks have a cause and a remedy. */
extern const struct stop_name stop_names[HPROF_STOPS];

MUST_CHECK struct error *completeness_measure(const struct profile *profile,
					      const struct selection *selection,
					      struct completeness *completeness);

/* Also serves as SCOPED(completeness_free). */
void completeness_free(struct completeness *completeness);
