/* SPDX-License-Identifier: GPL-2.0-only */
/* How many stacks are whole, and what stopped the others. */
#pragma once

#include "profile/profile.h"
#include "recording/stops.h"

struct cut_stacks {
	uint32_t image; /* of the outermost frame that is in a known image, or 0 */
	uint32_t stop;	/* enum hprof_stop */

	uint64_t samples;
	const char *cause, *remedy;
};

/* All are numbers of samples. */
struct completeness {
	uint64_t walked, by_stop[HPROF_STOPS];
	uint64_t guessed;		/* complete, but through a guessed frame */
	uint64_t user;			/* all but the complete ones that have no user side */
	uint64_t user_exact;		/* those of them that are complete with no guess */
	VECTOR(struct cut_stacks) cuts; /* most first */
};

MUST_CHECK struct error *completeness_measure(const struct profile *profile,
					      const struct selection *selection,
					      struct completeness *completeness);

/* Also serves as SCOPED(completeness_free). */
void completeness_free(struct completeness *completeness);
