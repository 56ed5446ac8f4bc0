// SPDX-License-Identifier: GPL-2.0-only
#include "warehouse/times.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/macros.h"

static bool parse_date(const char *text, int64_t *seconds)
{
	struct tm date = { 0 };
	const char *rest = strptime(text, "%Y-%m-%d", &date);

	if (rest && (*rest == 'T' || *rest == ' '))
		rest = strptime(rest + 1, "%H:%M", &date);
	if (rest && *rest == ':')
		rest = strptime(rest + 1, "%S", &date);
	if (rest && *rest == '.')
		rest += 1 + strspn(rest + 1, "0123456789");
	if (rest && *rest)
		rest = strptime(rest, " %z", &date);

	const long offset = date.tm_gmtoff;
	const int day = date.tm_mday;

	*seconds = timegm(&date) - offset;
	return rest && !*rest && date.tm_mday == day;
}

struct error *parse_time(const char *what, const char *text, int64_t *seconds)
{
	const char *digits = text + (*text == '@');
	char *end;
	int64_t value = strtoll(digits, &end, 10);

	/* A bare 2026 or 20260301 is not meant as seconds. */
	if (!isdigit((uint8_t)*digits) || *end || (digits == text && end - digits <= 8))
		value = parse_date(text, &value) ? value : 0;
	if (value <= 0 || value > LATEST_TIME)
		return error_coded(
			EINVAL,
			"%s is written like 2026-03-01, 2026-03-01T12:00:00+01:00 or @SECONDS since 1970, not '%s'",
			what, text);
	*seconds = value;
	return NULL;
}

struct error *parse_time_bound(const char *what, const char *text, bool is_end, int64_t *seconds)
{
	char *unit;
	const int64_t count = strtoll(text, &unit, 10);
	const int64_t step = !strcmp(unit, "h")	  ? DAY_S / 24
			     : !strcmp(unit, "d") ? DAY_S
			     : !strcmp(unit, "w") ? 7 * DAY_S
						  : 0;

	if (step && isdigit((uint8_t)*text)) {
		*seconds = MAX(time(NULL) - MIN(count, (int64_t)INT32_MAX) * step, 1);
		return NULL;
	}
	TRY(parse_time(what, text, seconds));
	if (is_end && *unit == '-' && !strchr(text, ':'))
		*seconds += DAY_S - 1;
	return NULL;
}

struct time_text as_iso_time(int64_t seconds)
{
	struct time_text result = { "" };
	struct tm date;

	if (gmtime_r(&(time_t){ seconds }, &date))
		strftime(result.text, sizeof(result.text), "%Y-%m-%dT%H:%M:%SZ", &date);
	return result;
}
