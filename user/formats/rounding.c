// SPDX-License-Identifier: GPL-2.0-only
/* A long double holds every 64-bit count exactly, so integers take the same way. */
#include "formats/rounding.h"

#include <math.h>
#include <string.h>

bool event_set_time_unit(struct recording_event *event, const char *unit)
{
	static const struct {
		const char *name;
		uint8_t decimals;
	} units[] = { { "s", 9 },  { "sec", 9 },  { "seconds", 9 }, { "ms", 6 },  { "msec", 6 },
		      { "us", 3 }, { "usec", 3 }, { "ns", 0 },	    { "nsec", 0 } };

	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (strcmp(unit, units[i].name))
			continue;
		event->unit = "ns";
		event->decimals = units[i].decimals;
		return true;
	}
	return false;
}

static long double scale_of(const struct recording_event *event)
{
	uint64_t scale = 1;

	for (uint8_t i = 0; i < event->decimals; i++)
		scale *= 10;
	return (long double)scale;
}

struct error *rounding_take(struct rounding *rounding, const struct import *import, uint64_t offset,
			    long double value, uint64_t *weight)
{
	long double scaled = value * scale_of(rounding->event), due = scaled + rounding->carry;

	*weight = 0;
	if (!isfinite(value))
		return import_damaged(import, offset, "%s has a value that is no number",
				      rounding->event->name);
	if (due > (long double)(INT64_MAX - rounding->total))
		return import_refused(
			import, offset,
			"%s adds up to more than the limit of 2^63 %s; give a part of the run",
			rounding->event->name, rounding->event->unit);
	/* Less than that is the noise of subtracting doubles. */
	if (scaled <= -1) {
		rounding->negative_sum += value;
		rounding->negative_count++;
		return NULL;
	}
	if (scaled > 0 && due > 0)
		*weight = (uint64_t)roundl(due);
	rounding->carry = due - (long double)*weight;
	rounding->total += *weight;
	return NULL;
}

struct error *rounding_note(const struct rounding *rounding, const struct import *import)
{
	if (!rounding->negative_count)
		return NULL;
	return import_note(
		import,
		"%s is negative in %ju of its places; these count as 0, which adds %.6Lg to its total",
		rounding->event->name, (uintmax_t)rounding->negative_count,
		-rounding->negative_sum);
}
