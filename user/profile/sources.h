/* SPDX-License-Identifier: GPL-2.0-only */
/* What only the images themselves can tell: lines, inlined frames, and names that were stripped. */
#pragma once

#include "image/image.h"
#include "profile/profile.h"

enum source_depth {
	SOURCE_MISSING_NAMES, /* only to name the frames that the recording has no symbol for */
	SOURCE_ALL_FRAMES,
	SOURCE_WITH_LOOPS, /* and the loops around each frame, as scopes among the inlined calls */
};

/*
 * Looks each distinct address up once. A frame whose image is not found stays as it is. Warns of
 * samples that have no name because the recorder could not read their image. A later call
 * does something only if it goes deeper.
 */
MUST_CHECK struct error *profile_find_sources(struct profile *profile,
					      const struct image_search *search,
					      enum source_depth depth);

/* Searches once. NULL if it is not found, or has no file at all, as generated code. */
struct image *profile_open_image(struct profile *profile, uint32_t number,
				 const struct image_search *search);

/* The link-time address of an offset in the function `number`, whose image has been found. */
MUST_CHECK bool profile_address(const struct profile *profile, uint32_t number, uint64_t offset,
				uint64_t *address);

/* When the image was built, or later: a source that is newer may not be the one compiled. */
uint64_t profile_built_unix_ns(const struct profile *profile, uint32_t number);

/*
 * Whether it was searched for in vain. Few machines have their kernel's file, so that is no news,
 * and nor is a file that the recorder could not read.
 */
static inline bool profile_image_is_missing(const struct profile_image *image)
{
	return image->kind == IMAGE_FILE && image->not_found &&
	       (image->id.kind != IMAGE_ID_NONE || !image->problem);
}

/* Warns of debug information that the look-ups found to be damaged or incomplete. */
MUST_CHECK struct error *profile_warn_of_damaged_lines(struct profile *profile);

/* The same, and one warning for all images that are missing. */
MUST_CHECK struct error *profile_warn_of_missing_lines(struct profile *profile);

/* Why an image that was searched for has no lines, with the remedy, or NULL. */
const char *profile_lines_problem(const struct profile *profile, uint32_t number);
