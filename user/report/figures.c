// SPDX-License-Identifier: GPL-2.0-only
/* Formatting of numbers. */
#include "report/figures.h"

#include <math.h>
#include <stdarg.h>

#include "base/text.h"
#include "profile/profile.h"

PRINTF_LIKE(1, 2) static struct figure figure_of(const char *format, ...)
{
	struct figure figure;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(figure.text, sizeof(figure.text), format, arguments);
	va_end(arguments);
	return figure;
}

struct figure as_count(uint64_t count)
{
	SCOPED(buffer_free) struct buffer text = { 0 };

	return figure_of("%s", count == HPROF_UNKNOWN ? "unknown" : text_put_count(&text, count));
}

struct figure as_count_of(uint64_t count, const char *noun)
{
	return figure_of("%s %s%s", as_count(count).text, noun, count == 1 ? "" : "s");
}

/* To three digits or more, in the largest unit that leaves one before the point. */
static struct figure scaled(uint64_t value, double step, const char *const *units)
{
	double number = (double)value;
	int unit = 0;

	if (value == HPROF_UNKNOWN)
		return as_count(value);
	for (; number >= step && units[unit + 1]; unit++)
		number /= step;
	return figure_of("%.*f %s", unit ? (number < 10) + (number < 100) : 0, number, units[unit]);
}

struct figure as_duration(uint64_t ns)
{
	return ns ? scaled(ns, 1000, (const char *[]){ "ns", "us", "ms", "s", NULL }) : as_count(0);
}

struct figure as_size(uint64_t bytes)
{
	return scaled(bytes, KIB, (const char *[]){ "bytes", "KiB", "MiB", "GiB", "TiB", NULL });
}

struct figure as_exact_size(uint64_t bytes)
{
	static const char *const units[] = { "bytes", "KiB", "MiB", "GiB", "TiB" };
	size_t unit = 0;

	for (; bytes && !(bytes % KIB) && unit + 1 < ARRAY_SIZE(units); unit++)
		bytes /= KIB;
	return figure_of("%s %s", as_count(bytes).text, units[unit]);
}

struct figure as_weight(uint64_t weight, const char *unit)
{
	if (!strcmp(unit, "bytes"))
		return as_size(weight);
	return strcmp(unit, "ns") ? as_count(weight) : as_duration(weight);
}

struct figure as_amount(uint64_t weight, const struct profile_event *event)
{
	if (!event->decimals || event->is_time || weight == HPROF_UNKNOWN)
		return as_weight(weight, event->unit);

	double value = (double)weight / pow(10, event->decimals);

	if (value >= 1000 || !*unit_after_amount(event))
		return as_weight((uint64_t)round(value), event->unit);
	return figure_of("%.4g", value);
}

const char *unit_after_amount(const struct profile_event *event)
{
	return event->is_time || !strcmp(event->unit, "bytes") ? "" : event->unit;
}

struct figure as_percent(uint64_t part, uint64_t whole)
{
	double percent = percent_of(part, whole);

	if (part && percent < 0.005)
		return figure_of("<0.01%%");
	return figure_of("%.2f%%", part < whole ? MIN(percent, 99.99) : percent);
}
