/* SPDX-License-Identifier: GPL-2.0-only */
/* Chooses threads and images by name and number. */
#pragma once

#include "profile/profile.h"

/* Each is a list with commas between, or NULL for any. A thread must pass all. */
struct thread_filter {
	const char *commands; /* of the process or of the thread */
	const char *pids, *tids;
	const char *runs;  /* by number, path or file name */
	const char *ranks; /* with ranges, such as 0-3,8 */
};

/*
 * For a selection's `threads`; the caller frees it. It is NULL if there is no filter, and that
 * no thread passes is an error.
 */
MUST_CHECK struct error *profile_filter_threads(const struct profile *profile,
						const struct thread_filter *filter, bool **threads);

/* Whether a list with commas between has the image's name, path or ID. NULL lists every image. */
bool profile_image_is_listed(const struct profile_image *image, const char *list);

/* Fails if the list has none of the profile's images. */
MUST_CHECK struct error *profile_check_image_list(const struct profile *profile, const char *list);
