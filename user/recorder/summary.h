/* SPDX-License-Identifier: GPL-2.0-only */
/* What the user is told when a recording ends. */
#pragma once

#include "recorder/recorder.h"
#include "recorder/session.h"

/* One line: samples, losses, file, next command. A quiet run says it only if something was lost. */
void summary_say(const struct session_options *options, const struct source *source,
		 const struct recorder_summary *summary, const char *moved_to);

/* No rank can tell that another will never finish, so the first says beforehand who delivers. */
void summary_announce_delivery(const struct session_options *options,
			       const struct experiment *experiment);

/* The same line for a whole job, which only the rank that finishes last says: true there. */
bool summary_say_for_job(const struct session_options *options, const struct source *source,
			 const struct recorder_summary *summary, struct experiment *experiment);
