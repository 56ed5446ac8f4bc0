/* SPDX-License-Identifier: GPL-2.0-only */
/* Frames that another tool gave by name and line, with no code behind them. */
#pragma once

#include "profile/profile.h"

MUST_CHECK struct error *profile_add_place(struct profile *profile, uint32_t image,
					   const struct recording_place *place);

/* After profile_name_frames(): gives those frames their scopes, and forgets the places. */
MUST_CHECK struct error *profile_apply_places(struct profile *profile, bool with_loops);
