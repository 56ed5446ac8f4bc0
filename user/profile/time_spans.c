// SPDX-License-Identifier: GPL-2.0-only
/* Parses --time, and lays it on a run. */
#include "profile/time_spans.h"

#include <math.h>

#include "base/clock.h"
#include "base/vector.h"

#define SPACES " \t"
#define DIGITS "0123456789."

static bool take_point(const char **text, struct time_point *point)
{
	size_t length = strspn(*text, DIGITS);
	char *end;
	double value = strtod(*text, &end);

	if (!length || end != *text + length)
		return false;
	*point = (struct time_point){ value, *end == '%' };
	if (!strncmp(end, "ms", 2)) {
		point->value /= 1000;
		end++;
	}
	*text = end + (*end == '%' || *end == 's');
	return !point->is_percent || point->value <= 100;
}

/* 10%/2 is the second tenth. */
static bool take_slice(const char **text, struct time_point *begin, struct time_point *end)
{
	double size = begin->value;
	struct time_point number;

	if (!begin->is_percent || !take_point(text, &number) || number.is_percent ||
	    number.value < 1 || number.value != floor(number.value))
		return false;
	begin->value = size * (number.value - 1);
	*end = (struct time_point){ MIN(size * number.value, 100.0), true };
	return begin->value < 100;
}

static bool take_span(const char **text, struct time_point *begin, struct time_point *end)
{
	*begin = (struct time_point){ 0 };
	*end = (struct time_point){ INFINITY, false };
	if (**text != ',' && !take_point(text, begin))
		return false;

	char joint = **text;

	if (!joint || !strchr(",-/", joint))
		return false;
	++*text;
	if (joint == '/')
		return take_slice(text, begin, end);
	*text += strspn(*text, SPACES);
	return !**text || take_point(text, end);
}

struct error *time_spans_parse(const char *text, struct time_spans *spans)
{
	const char *rest = text + strspn(text, SPACES);

	do {
		if (spans->count == MAX_TIME_SPANS)
			return error_new("--time takes at most %d spans", MAX_TIME_SPANS);

		struct time_point *begin = &spans->items[spans->count].begin;
		struct time_point *end = &spans->items[spans->count++].end;

		if (!take_span(&rest, begin, end) || (*rest && !strchr("," SPACES, *rest)))
			return error_new(
				"--time takes seconds from the start, as 1.5,3 or 2, or percentages, as 10%%-20%% or 10%%/2, not '%s'",
				text);
		if (begin->is_percent == end->is_percent && begin->value >= end->value)
			return error_new("--time %s has a span that does not end after it begins",
					 text);
		rest += strspn(rest, "," SPACES);
	} while (*rest);
	return NULL;
}

bool time_spans_need_duration(const struct time_spans *spans)
{
	for (size_t i = 0; i < spans->count; i++)
		if (spans->items[i].begin.is_percent || spans->items[i].end.is_percent)
			return true;
	return false;
}

/* The start and the end also hold what was stamped a little outside of the run. */
static uint64_t place(struct time_point point, uint64_t start_ns, uint64_t duration_ns)
{
	double ns = round(point.value * (point.is_percent ? (double)duration_ns / 100 : NS_PER_S));

	if (point.value == 0)
		return 0;
	if ((point.is_percent && point.value == 100) || ns + (double)start_ns >= 0x1p63)
		return UINT64_MAX;
	return start_ns + (uint64_t)ns;
}

static int by_begin(const void *left, const void *right)
{
	const struct time_window *a = left, *b = right;

	return COMPARE(a->begin_ns, b->begin_ns);
}

void time_spans_place(const struct time_spans *spans, uint64_t start_ns, uint64_t duration_ns,
		      struct time_windows *windows)
{
	uint64_t covered_ns = 0;

	windows->count = spans->count;
	for (size_t i = 0; i < spans->count; i++)
		windows->items[i] =
			(struct time_window){ place(spans->items[i].begin, start_ns, duration_ns),
					      place(spans->items[i].end, start_ns, duration_ns) };
	vector_sort(windows, by_begin);
	for (size_t i = 0; i < windows->count; i++) {
		struct time_window *window = &windows->items[i];

		window->begin_ns = MAX(window->begin_ns, covered_ns);
		covered_ns = window->end_ns = MAX(window->end_ns, window->begin_ns);
	}
}

void time_windows_advance(struct time_windows *windows, uint64_t ns)
{
	for (size_t i = 0; i < windows->count; i++) {
		struct time_window *window = &windows->items[i];

		window->begin_ns -= MIN(ns, window->begin_ns);
		if (window->end_ns != UINT64_MAX)
			window->end_ns -= MIN(ns, window->end_ns);
	}
}

uint64_t time_windows_overlap(const struct time_windows *windows, uint64_t begin_ns,
			      uint64_t end_ns)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < windows->count; i++) {
		uint64_t from = MAX(begin_ns, windows->items[i].begin_ns);
		uint64_t to = MIN(end_ns, windows->items[i].end_ns);

		sum += to - MIN(from, to);
	}
	return sum;
}
