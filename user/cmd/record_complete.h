/* SPDX-License-Identifier: GPL-2.0-only */
/* What a recorder's options mean together: their conflicts, and the defaults for the rest. */
#pragma once

#include "cmd/record_options.h"

/* What shapes the events, once all of them are named. */
struct event_choices {
	uint64_t frequency_hz, period, heap_period;
	bool off_cpu, heap;
};

/* After the last option and variable. `command` ends with NULL, and may be empty. */
MUST_CHECK struct error *record_complete(struct record_options *options,
					 struct event_choices chosen, char **command);

/* Prints what is allowed, but may surprise. */
void record_advise(const struct record_options *options);
