/* SPDX-License-Identifier: GPL-2.0-only */
/* Chooses threads by name and number. */
#pragma once

#include "profile/profile.h"

/* Each is a list with commas between, or NULL for any. A thread must pass all three. */
struct thread_filter {
	const char *commands; /* of the process or of the thread */
	const char *pids, *tids;
};

/*
 * For a selection's `threads`; the caller frees it. It is NULL if there is no filter, and that
 * no thread passes is an error.
 */
MUST_CHECK struct error *profile_filter_threads(const struct profile *profile,
						const struct thread_filter *filter, bool **threads);
