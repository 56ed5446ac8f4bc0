/* SPDX-License-Identifier: GPL-2.0-only */
/* Cuts a recording that is being made into small profiles, one for each stretch of time. */
#pragma once

#include "profile/profile.h"

/* It lasts for one call. */
struct live_excerpt {
	const struct profile *profile; /* with functions; its events are the recording's, from 1 */
	uint64_t end_ns, span_ns;
	bool is_due; /* it ends an interval or the recording, and not just a segment */

	/* Since the recording began. */
	struct hprof_ledger ledger;
	double turns[HPROF_MAX_EVENTS]; /* the share of the time with a counter; 0 if always */
	const char *note;		/* the recorder's last, or NULL */
};

struct live_listener {
	struct error *(*run)(void *context, const struct recording_run *run); /* once, first */
	struct error *(*excerpt)(void *context, const struct live_excerpt *excerpt);
};

/* Reads `fd` to its end, in memory that one segment bounds. A stream that stays empty is no error.
 */
MUST_CHECK struct error *live_feed_read(int fd, uint64_t interval_ns,
					const struct live_listener *listener, void *context);
