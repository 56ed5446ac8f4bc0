/* SPDX-License-Identifier: GPL-2.0-only */
/* Takes a recording's description of its run into a profile. */
#pragma once

#include "profile/profile.h"

/* Appends the run, and gives the profile's number for each of its events. */
MUST_CHECK struct error *profile_add_run(struct profile *profile, const char *path,
					 const struct recording_run *recorded,
					 uint32_t events[HPROF_MAX_EVENTS]);
