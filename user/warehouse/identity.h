/* SPDX-License-Identifier: GPL-2.0-only */
/* What tells one measurement from another, so that it is stored once. */
#pragma once

#include "warehouse/raw.h"

/*
 * Of a profile that has just been loaded, from `fd` or for -1 by its paths. Changing how it is made
 * would store old files a second time.
 */
MUST_CHECK struct error *profile_identity(const struct profile *profile, int fd,
					  struct digest *digest);
