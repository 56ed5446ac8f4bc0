// SPDX-License-Identifier: GPL-2.0-only
/* Event names. */
#include "events/event.h"

#include <ctype.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>

#include "events/catalog.h"
#include "events/generic.h"
#include "events/preset.h"
#include "events/vendor.h"

#define MAX_BASE_LENGTH (EVENT_NAME_SIZE - sizeof(":u"))

static void name_event(struct event *event, const char *base)
{
	const char *modifier = event->exclude_kernel ? ":u" : event->exclude_user ? ":k" : "";

	snprintf(event->name, sizeof(event->name), "%.*s%s", (int)MAX_BASE_LENGTH, base, modifier);
}

/* Cuts :u and :k off the end. Other colons belong to a vendor's name. */
static void take_modifiers(char *text, struct event *event)
{
	bool user = false, kernel = false;

	for (char *colon; (colon = strrchr(text, ':')); *colon = '\0') {
		if (!colon[1] || colon[1 + strspn(colon + 1, "ukUK")])
			break;
		user |= !!strpbrk(colon, "uU");
		kernel |= !!strpbrk(colon, "kK");
	}
	event->exclude_kernel = user && !kernel;
	event->exclude_user = kernel && !user;
}

static void change_case(char *text, int (*change)(int))
{
	for (; *text; text++)
		*text = (char)change((unsigned char)*text);
}

static bool is_raw(const char *base)
{
	size_t digits = tolower(*base) == 'r' ? strspn(base + 1, "0123456789abcdefABCDEF") : 0;

	return digits && digits <= 16 && !base[1 + digits];
}

static struct error *use_generic(const struct generic_event *generic, struct event *event)
{
	if (generic->nature == GENERIC_NEVER_COUNTS)
		return error_coded(EOPNOTSUPP, "%s counts nothing; use another event",
				   generic->name);
	if (generic->nature == GENERIC_IN_KERNEL && event->exclude_kernel)
		return error_coded(EOPNOTSUPP, "%s happen only in the kernel; leave out :u",
				   generic->name);
	event->kind = generic->nature == GENERIC_WALL ? EVENT_WALL : EVENT_COUNTER;
	event->type = generic->type;
	event->config = generic->config;
	name_event(event, generic->name);

	/* A source that cannot see the kernel then refuses it, rather than record nothing. */
	event->exclude_user |= generic->nature == GENERIC_IN_KERNEL;
	return NULL;
}

static struct error *refuse_derived(const struct preset *preset, const struct formula *formula)
{
	SCOPED(buffer_free) struct buffer terms = { 0 };

	for (size_t i = 0; i < formula->count; i++)
		buffer_printf(&terms, "%s%s", i ? "," : "", formula->terms[i].event);
	return error_coded(
		EOPNOTSUPP,
		"%s is %s on this CPU, and only one counter can raise a sample; use -e %s, or the terms that matter",
		preset->name, preset_formula(preset), buffer_text(&terms));
}

static struct error *use_preset(const struct preset *preset, struct event *event)
{
	struct generic_event generic;
	struct formula formula;

	TRY(preset_resolve(preset, &formula));
	if (formula_is_derived(&formula))
		return refuse_derived(preset, &formula);
	if (generic_event_find(formula.terms[0].event, &generic))
		TRY(use_generic(&generic, event));
	else
		TRY(vendor_encode(formula.terms[0].event, event));
	name_event(event, preset->name);
	return NULL;
}

static bool is_own_name(const char *base)
{
	struct generic_event generic;

	return generic_event_find(base, &generic) || is_raw(base) || preset_find(base);
}

static struct error *unknown_event(const char *text, const char *base)
{
	SCOPED(buffer_free) struct buffer near = { 0 };
	const char *why_not = vendor_problem();

	TRY(catalog_suggest(base, &near));
	if (near.size)
		return error_coded(ENOENT, "unknown event '%s'; use %s, or see hprof list", text,
				   buffer_text(&near));
	return error_coded(
		ENOENT,
		"unknown event '%s'%s%s; use one of cycles, cpu-clock and the others in hprof list, or a raw code such as r11",
		text, why_not ? ", and " : "", why_not ?: "");
}

static struct error *use_vendors(const char *text, char *base, struct event *event)
{
	SCOPED(drop_memory) char *stem = strndup(base, strcspn(base, ":"));

	TRY_ALLOC(stem);
	if (is_own_name(stem))
		return error_new("event '%s' has an unknown modifier; use :u or :k", text);

	struct error *error = vendor_encode(base, event);

	if (error && error->code == ENOENT) {
		error_free(error);
		return unknown_event(text, base);
	}
	change_case(base, toupper);
	name_event(event, base);
	return error;
}

struct error *event_parse(const char *text, struct event *event)
{
	char base[MAX_BASE_LENGTH + 1];
	struct generic_event generic;

	*event = (struct event){ .kind = EVENT_COUNTER };
	if (snprintf(base, sizeof(base), "%s", text) >= (int)sizeof(base))
		return error_new("event '%.32s...' is longer than %zu characters; use a raw code",
				 text, MAX_BASE_LENGTH);
	take_modifiers(base, event);
	if (generic_event_find(base, &generic))
		return use_generic(&generic, event);
	if (preset_find(base))
		return use_preset(preset_find(base), event);
	if (!is_raw(base))
		return use_vendors(text, base, event);
	event->type = PERF_TYPE_RAW;
	event->config = strtoull(base + 1, NULL, 16);
	change_case(base, tolower);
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
