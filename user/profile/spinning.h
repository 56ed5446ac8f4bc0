/* SPDX-License-Identifier: GPL-2.0-only */
/* An OpenMP thread that waits keeps its CPU busy for a while. Its samples are no work. */
#pragma once

#include "profile/profile.h"

struct image_search;

/*
 * Whether each calling context is such a wait, by its number. The caller frees it. It is NULL if
 * there is none. With NULL for `search`, only images that have been found already are looked into.
 */
MUST_CHECK struct error *profile_find_spinning(struct profile *profile,
					       const struct image_search *search, bool **nodes);

/* libgomp, LLVM's libomp or Intel's libiomp5, by the last part of its path. */
bool is_openmp_runtime(const char *file_name);
bool profile_has_openmp(const struct profile *profile);

/*
 * For readers without a profile: whether a frame in one of those is waiting. `symbol` and `image`
 * may be NULL. A stack waits if any such frame lies below its innermost frame of other code, not
 * counting the C library and the kernel.
 */
bool openmp_frame_waits(const char *symbol, struct image *image, uint64_t offset);
