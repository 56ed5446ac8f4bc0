// SPDX-License-Identifier: GPL-2.0-only
/* Event names. */
#include "events/event.h"

#include <ctype.h>
#include <linux/perf_event.h>
#include <string.h>

#include "base/buffer.h"

#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name

static const struct generic_event {
	const char *name, *alias;
	uint32_t type;
	uint64_t config;
} generic_events[] = {
	{ "cycles", "cpu-cycles", HARDWARE(CPU_CYCLES) },
	{ "instructions", NULL, HARDWARE(INSTRUCTIONS) },
	{ "cache-references", NULL, HARDWARE(CACHE_REFERENCES) },
	{ "cache-misses", NULL, HARDWARE(CACHE_MISSES) },
	{ "branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS) },
	{ "branch-misses", NULL, HARDWARE(BRANCH_MISSES) },
	{ "bus-cycles", NULL, HARDWARE(BUS_CYCLES) },
	{ "stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND) },
	{ "stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND) },
	{ "ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES) },
	{ "cpu-clock", NULL, SOFTWARE(CPU_CLOCK) },
	{ "task-clock", NULL, SOFTWARE(TASK_CLOCK) },
	{ "page-faults", "faults", SOFTWARE(PAGE_FAULTS) },
};

static void name_event(struct event *event, const char *base)
{
	const char *modifier = event->exclude_kernel ? ":u" : event->exclude_user ? ":k" : "";

	snprintf(event->name, sizeof(event->name), "%s%s", base, modifier);
}

static bool parse_modifiers(const char *modifiers, struct event *event)
{
	bool user = strchr(modifiers, 'u'), kernel = strchr(modifiers, 'k');

	event->exclude_kernel = user && !kernel;
	event->exclude_user = kernel && !user;
	return *modifiers && !modifiers[strspn(modifiers, "uk")];
}

static bool parse_raw(const char *base, struct event *event)
{
	size_t digits = base[0] == 'r' ? strspn(base + 1, "0123456789abcdef") : 0;

	if (!digits || digits > 16 || base[1 + digits])
		return false;
	event->type = PERF_TYPE_RAW;
	event->config = strtoull(base + 1, NULL, 16);
	return true;
}

static struct error *unknown_event(const char *text)
{
	SCOPED(buffer_free) struct buffer names = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(generic_events); i++)
		buffer_printf(&names, "%s, ", generic_events[i].name);
	return error_new("unknown event '%s'; use one of %swall, or a raw code such as r11", text,
			 buffer_text(&names));
}

struct error *event_parse(const char *text, struct event *event)
{
	char base[EVENT_NAME_SIZE - sizeof(":u")] = "";

	*event = (struct event){ .kind = EVENT_COUNTER };
	if (strlen(text) >= sizeof(base))
		return unknown_event(text);
	for (size_t i = 0; text[i]; i++)
		base[i] = (char)tolower((unsigned char)text[i]);

	char *colon = strchr(base, ':');

	if (colon) {
		*colon = '\0';
		if (!parse_modifiers(colon + 1, event))
			return error_new("event '%s' has an unknown modifier; use :u or :k", text);
	}
	for (size_t i = 0; i < ARRAY_SIZE(generic_events); i++) {
		const struct generic_event *known = &generic_events[i];

		if (!strcmp(base, known->name) || (known->alias && !strcmp(base, known->alias))) {
			event->type = known->type;
			event->config = known->config;
			name_event(event, known->name);
			return NULL;
		}
	}
	if (!strcmp(base, "wall"))
		event->kind = EVENT_WALL;
	else if (!parse_raw(base, event))
		return unknown_event(text);
	name_event(event, base);
	return NULL;
}

struct event event_default(void)
{
	return (struct event){
		.name = "cycles",
		.type = PERF_TYPE_HARDWARE,
		.config = PERF_COUNT_HW_CPU_CYCLES,
		.is_default = true,
	};
}

struct event event_off_cpu(void)
{
	return (struct event){ .name = "off-cpu", .kind = EVENT_OFF_CPU };
}

void event_become_clock(struct event *event)
{
	event->type = PERF_TYPE_SOFTWARE;
	event->config = PERF_COUNT_SW_CPU_CLOCK;
	name_event(event, "cpu-clock");
}

bool event_is_cpu_clock(const struct event *event)
{
	return event->kind == EVENT_COUNTER && event->type == PERF_TYPE_SOFTWARE &&
	       (event->config == PERF_COUNT_SW_CPU_CLOCK ||
		event->config == PERF_COUNT_SW_TASK_CLOCK);
}

const char *event_unit(const struct event *event)
{
	return event->kind != EVENT_COUNTER || event_is_cpu_clock(event) ? "ns" : "events";
}
