// SPDX-License-Identifier: GPL-2.0-only
/* The events that need no name, and what can be asked of any. */
#include "events/event.h"

#include <ctype.h>
#include <linux/perf_event.h>

#include "events/modifiers.h"

struct event event_default(void)
{
	return (struct event){
		.name = "cycles",
		.type = PERF_TYPE_HARDWARE,
		.config = PERF_COUNT_HW_CPU_CYCLES,
		.scale = 1,
		.factor = 1,
		.is_default = true,
	};
}

struct event event_off_cpu(void)
{
	return (struct event){ .name = "off-cpu", .kind = EVENT_OFF_CPU, .scale = 1, .factor = 1 };
}

void event_become_clock(struct event *event)
{
	event->type = PERF_TYPE_SOFTWARE;
	event->config = PERF_COUNT_SW_CPU_CLOCK;
	modifiers_name(event, NULL, "cpu-clock");
}

bool event_is_cpu_clock(const struct event *event)
{
	return event->kind == EVENT_COUNTER && event->type == PERF_TYPE_SOFTWARE &&
	       (event->config == PERF_COUNT_SW_CPU_CLOCK ||
		event->config == PERF_COUNT_SW_TASK_CLOCK);
}

const char *event_unit(const struct event *event)
{
	if (event->kind == EVENT_HEAP)
		return event->scale_unit;
	return event->kind != EVENT_COUNTER || event_is_cpu_clock(event) ? "ns" : "events";
}

bool event_raw_code(const char *text, uint64_t *config)
{
	if (tolower((unsigned char)*text++) != 'r')
		return false;
	text += strncasecmp(text, "0x", 2) ? 0 : 2;

	size_t digits = strspn(text, "0123456789abcdefABCDEF");

	if (!digits || digits > 16 || text[digits])
		return false;
	*config = strtoull(text, NULL, 16);
	return true;
}

char *event_list_next(char **rest)
{
	static const char separators[] = ", \t\r\n";
	char *name = *rest + strspn(*rest, separators), *end = name;

	for (bool in_terms = false; *end && (in_terms || !strchr(separators, *end)); end++)
		in_terms ^= *end == '/';
	*rest = end + !!*end;
	*end = '\0';
	return *name ? name : NULL;
}
