/* SPDX-License-Identifier: GPL-2.0-only */
/* Asks a profile's images everything that a view can ask, and keeps the answers. */
#pragma once

#include "image/image.h"
#include "profile/profile.h"

/*
 * For a profile that has just been loaded. Afterwards its frames have their lines and loops, and
 * each image that was found has one excerpt in `excerpts`.
 */
MUST_CHECK struct error *profile_make_excerpts(struct profile *profile,
					       const struct image_search *search);
