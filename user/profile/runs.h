/* SPDX-License-Identifier: GPL-2.0-only */
/* Takes a recording's description of its run into a profile. */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

/* Appends the event's name, with #2 and so on if the run has earlier events of that name. */
const char *run_put_event_name(struct buffer *to, const struct recording_run *run, size_t event);

/* Appends the run, and gives the profile's number for each of its events. */
MUST_CHECK struct error *profile_add_run(struct profile *profile, const char *path,
					 const struct recording_run *recorded,
					 uint32_t events[RECORDING_MAX_EVENTS]);
