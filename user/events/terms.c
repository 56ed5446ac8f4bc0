// SPDX-License-Identifier: GPL-2.0-only
/* The forms are those of the kernel's Documentation/ABI for sysfs-bus-event_source-devices. */
#include "events/terms.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>

#include "base/buffer.h"
#include "base/spelling.h"
#include "base/text.h"

#define MAX_LISTED_TERMS 16

struct encoder {
	const struct pmu *pmu;
	struct event *event;
	const struct pmu_file *named; /* the event that a term names, or NULL */
};

/* Some bits of a config, which a value fills from the lowest up. */
struct field {
	uint64_t *config, mask;
};

static uint64_t *config_named(struct event *event, const char *name, size_t length)
{
	static const char *const names[] = { "config", "config1", "config2" };
	uint64_t *const configs[] = { &event->config, &event->config1, &event->config2 };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (length == strlen(names[i]) && !strncasecmp(name, names[i], length))
			return configs[i];
	return NULL;
}

/* A format reads "config:0-7,32-35". */
static struct error *find_field(const struct encoder *encoder, const struct pmu_file *format,
				struct field *field)
{
	size_t length = strcspn(format->text, ":");

	*field = (struct field){ .config = config_named(encoder->event, format->text, length) };
	for (int bit = 0; format->text[length] && bit < 64; bit++)
		field->mask |= (uint64_t)pmu_list_has(format->text + length + 1, bit) << bit;
	if (field->config && field->mask)
		return NULL;
	return error_coded(EOPNOTSUPP, "%s's term %s sets '%s', which hprof cannot; leave it out",
			   encoder->pmu->name, format->name, format->text);
}

static struct error *set_field(struct field field, const char *term, const char *text)
{
	uint64_t most = UINT64_MAX >> (64 - __builtin_popcountll(field.mask));
	char *end;

	errno = 0;

	uint64_t value = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);

	if (!isdigit((unsigned char)*text) || *end || errno || value > most)
		return error_coded(EINVAL,
				   "%s cannot be '%s'; use a number from 0 to %#" PRIx64
				   ", with 0x if it is hexadecimal",
				   term, text, most);
	*field.config &= ~field.mask;
	for (uint64_t left = field.mask; left; left &= left - 1, value >>= 1)
		*field.config |= value & 1 ? left & -left : 0;
	return NULL;
}

static struct error *unknown_term(const struct pmu *pmu, const char *term)
{
	SCOPED(buffer_free) struct buffer known = { 0 };
	size_t listed = 0;

	vector_for_each(file, &pmu_events(pmu)->list)
		if (pmu_file_is_event(file) && spelling_is_near(term, file->name))
			return error_coded(ENOENT, "%s has no term or event '%s'; use %s",
					   pmu->name, term, file->name);
	vector_for_each(format, &pmu_formats(pmu)->list)
		if (listed++ < MAX_LISTED_TERMS)
			buffer_printf(&known, "%s=, ", format->name);
	return error_coded(ENOENT,
			   "%s has no term or event '%s'; use %sconfig=, or an event in hprof list",
			   pmu->name, term, buffer_text(&known));
}

static struct error *set_term(struct encoder *encoder, const char *term, const char *value)
{
	const struct pmu_file *format = pmu_file_find(pmu_formats(encoder->pmu), term);
	struct field field = { config_named(encoder->event, term, strlen(term)), UINT64_MAX };

	if (format)
		TRY(find_field(encoder, format, &field));
	if (field.config)
		return set_field(field, term, value ?: "1");
	if (!value && event_raw_code(term, &encoder->event->config))
		return NULL;
	if (!strcasecmp(term, "period") || !strcasecmp(term, "freq"))
		return error_coded(EOPNOTSUPP, "%s= sets a rate of its own; use -c or -F", term);
	return unknown_term(encoder->pmu, term);
}

static char *trim(char *text)
{
	size_t length = strlen(text);

	while (length && isspace((unsigned char)text[length - 1]))
		text[--length] = '\0';
	return text + strspn(text, " \t\r\n");
}

typedef struct error *term_visitor(struct encoder *encoder, const char *term, const char *value,
				   const char *typed);

static struct error *visit_terms(struct encoder *encoder, const char *terms, term_visitor *visit,
				 const char *typed)
{
	SCOPED(drop_memory) char *copy = strdup(terms);
	char *rest = copy;

	TRY_ALLOC(copy);
	for (char *value; (value = strsep(&rest, ","));) {
		const char *term = trim(strsep(&value, "="));

		if (*term || value)
			TRY(visit(encoder, term, value ? trim(value) : NULL, typed));
	}
	return NULL;
}

static bool gives_value(const char *terms, const char *term)
{
	for (const char *at = terms; at; at = strchr(at, ',')) {
		at += strspn(at, ", \t");
		if (!strncasecmp(at, term, strlen(term)) && strspn(at + strlen(term), "= \t"))
			return true;
	}
	return false;
}

/* An event's file leaves a term to the user by giving it the value "?". */
static struct error *take_events_term(struct encoder *encoder, const char *term, const char *value,
				      const char *typed)
{
	if (!value || strcmp(value, "?") != 0)
		return set_term(encoder, term, value);
	if (gives_value(typed, term))
		return NULL;
	return error_coded(EINVAL, "%s needs a value for %s; use %s/%s,%s=N/", encoder->named->name,
			   term, encoder->pmu->name, encoder->named->name, term);
}

static const struct pmu_file *event_named(const struct pmu *pmu, const char *term,
					  const char *value)
{
	const char *name = !value ? term : !strcasecmp(term, "event") ? value : "";
	const struct pmu_file *file = pmu_file_find(pmu_events(pmu), name);

	if (!file || !pmu_file_is_event(file) || (!value && pmu_file_find(pmu_formats(pmu), term)))
		return NULL;
	return file;
}

static const char *text_beside(const struct encoder *encoder, const char *ending)
{
	SCOPED(buffer_free) struct buffer name = { 0 };

	buffer_printf(&name, "%s.%s", encoder->named->name, ending);

	const struct pmu_file *file = pmu_file_find(pmu_events(encoder->pmu), buffer_text(&name));

	return file && *file->text ? file->text : NULL;
}

static struct error *take_event(struct encoder *encoder, const char *term, const char *value,
				const char *typed)
{
	const struct pmu_file *file = event_named(encoder->pmu, term, value);
	struct event *event = encoder->event;

	if (!file)
		return NULL;
	if (encoder->named)
		return error_coded(EINVAL, "%s and %s are two events; use %s/%s/,%s/%s/",
				   encoder->named->name, file->name, encoder->pmu->name,
				   encoder->named->name, encoder->pmu->name, file->name);
	encoder->named = file;
	event->scale = strtod(text_beside(encoder, "scale") ?: "1", NULL);
	event->scale_unit = text_beside(encoder, "unit");
	if (!isnormal(event->scale) || event->scale < 0)
		return error_coded(EINVAL, "the kernel gives %s no usable scale; use %s/%s/",
				   file->name, encoder->pmu->name, file->text);
	return visit_terms(encoder, file->text, take_events_term, typed);
}

static struct error *take_label(struct event *event, const char *label)
{
	size_t length = strlen(label),
	       quoted = length > 1 && *label == '\'' && label[length - 1] == '\'';

	if (length == 2 * quoted)
		return error_coded(EINVAL, "name= is empty; use a name, or leave it out");
	snprintf(event->name, sizeof(event->name), "%.*s", (int)(length - 2 * quoted),
		 label + quoted);
	return NULL;
}

static struct error *take_other(struct encoder *encoder, const char *term, const char *value,
				const char *typed UNUSED)
{
	if (!strcasecmp(term, "name"))
		return take_label(encoder->event, value ?: "");
	return event_named(encoder->pmu, term, value) ? NULL : set_term(encoder, term, value);
}

struct error *terms_encode(const struct pmu *pmu, const char *terms, struct event *event)
{
	struct encoder encoder = { .pmu = pmu, .event = event };

	/* What is typed overrides the event's own terms, wherever it stands. */
	TRY(visit_terms(&encoder, terms, take_event, terms));
	return visit_terms(&encoder, terms, take_other, terms);
}

static bool has_code(const struct pmu *pmu, const char *name, uint64_t config)
{
	struct event event = { 0 };
	SCOPED(drop_error) struct error *error = terms_encode(pmu, name, &event);

	return !error && event.config == config && !event.config1 && !event.config2;
}

bool terms_mean_the_same(const struct pmu *one, const struct pmu *other, uint64_t config)
{
	vector_for_each(file, &pmu_events(one)->list)
		if (has_code(one, file->name, config) && has_code(other, file->name, config))
			return true;
	return false;
}
