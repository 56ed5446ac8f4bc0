/* SPDX-License-Identifier: GPL-2.0-only */
/* Times as users write them, and as JSON has them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

#define DAY_S INT64_C(86400)
#define LATEST_TIME 253402300799 /* the end of the year 9999 */

struct time_text {
	char text[32];
};

/* Seconds since 1970, also after an @, or ISO 8601: 2026-03-01, 2026-03-01T12:00:00+01:00. */
MUST_CHECK struct error *parse_time(const char *what, const char *text, int64_t *seconds);

/* The same, or so long ago: 12h, 30d, 2w. With `is_end`, a date alone means its last second. */
MUST_CHECK struct error *parse_time_bound(const char *what, const char *text, bool is_end,
					  int64_t *seconds);

/* 2026-03-01T11:00:00Z, for use within one expression. */
struct time_text as_iso_time(int64_t seconds);
