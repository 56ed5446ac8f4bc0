/* SPDX-License-Identifier: GPL-2.0-only */
/* The usual ratios of events: IPC, the clock's rate, miss rates and the like. */
#pragma once

#include <stdbool.h>

struct ratio {
	const char *numerator, *denominator; /* each a list of names, for ratio_names() */
	double times;
	const char *key, *unit;
	bool is_generic; /* the key does not say which numerator it has */
};

/* Those that say most come first. The last has no key. */
extern const struct ratio event_ratios[];

/* Whether a list has the name of an event without modifiers. */
bool ratio_names(const char *names, const char *name);
