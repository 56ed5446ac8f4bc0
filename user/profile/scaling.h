/* SPDX-License-Identifier: GPL-2.0-only */
/* Estimates for events that took turns on the counters, and so counted only part of the time. */
#pragma once

#include "profile/profile.h"

static inline bool ledger_takes_turns(const struct hprof_ledger *ledger)
{
	return ledger->enabled_ns != HPROF_UNKNOWN && ledger->running_ns < ledger->enabled_ns;
}

/* HPROF_UNKNOWN if the event never had a turn, or the result is beyond 2^63. */
uint64_t scale_weight(uint64_t weight, const struct hprof_ledger *ledger);

/* For profile_load(): scales each run's costs and threads' counts. Ledgers stay as recorded. */
MUST_CHECK struct error *profile_scale(struct profile *profile);
