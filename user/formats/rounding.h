/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Turns a metric's real numbers into weights. What one value loses in rounding is carried to the
 * next, so the total is right to half a unit however many values there are.
 */
#pragma once

#include "formats/importer.h"

/* Set `event`, and zero the rest. */
struct rounding {
	const struct recording_event *event;

	long double carry;
	long double negative_sum;
	uint64_t negative_count, total;
};

/* Sets the unit "ns" and the decimals, if `unit` is one of time. */
bool event_set_time_unit(struct recording_event *event, const char *unit);

/* `value` is in the tool's own unit, and was found at `offset`. A negative one gives 0. */
MUST_CHECK struct error *rounding_take(struct rounding *rounding, const struct import *import,
				       uint64_t offset, long double value, uint64_t *weight);

/* Says how much the negative values came to, if there were any. */
MUST_CHECK struct error *rounding_note(const struct rounding *rounding,
				       const struct import *import);
