// SPDX-License-Identifier: GPL-2.0-only
/* Finds the events that a name stands for. */
#include <ctype.h>
#include <errno.h>
#include <linux/perf_event.h>

#include "base/spelling.h"
#include "events/catalog.h"
#include "events/cores.h"
#include "events/generic.h"
#include "events/modifiers.h"
#include "events/preset.h"
#include "events/terms.h"
#include "events/vendor.h"

struct naming {
	const char *text;
	struct event blank; /* has the modifiers */
	struct event whole; /* has the name of the sum */
	event_vector parts;
};

static void naming_free(struct naming *naming)
{
	vector_free(&naming->parts);
}

static void change_case(char *text, int (*change)(int))
{
	for (; *text; text++)
		*text = (char)change((unsigned char)*text);
}

static struct error *add(struct naming *naming, const struct event *event)
{
	TRY_ALLOC(vector_push(&naming->parts, *event));
	return NULL;
}

static struct error *add_generic(struct naming *naming, const struct pmu *core,
				 const struct generic_event *generic)
{
	struct event event = naming->blank;

	if (generic->nature == GENERIC_NEVER_COUNTS)
		return error_coded(EOPNOTSUPP, "%s counts nothing; use another event",
				   generic->name);
	if (generic->nature == GENERIC_IN_KERNEL && event.exclude_kernel)
		return error_coded(EOPNOTSUPP, "%s happen only in the kernel; leave out :u",
				   generic->name);
	event.kind = generic->nature == GENERIC_WALL ? EVENT_WALL : EVENT_COUNTER;
	event.type = generic->type;
	event.config = generic->config;
	if (core && !core_event_is_portable(&event))
		return error_coded(EINVAL, "%s belongs to no PMU; use it by itself", generic->name);
	modifiers_name(&event, core ? core->name : NULL, generic->name);
	if (core)
		core_bind_portable(core, &event);

	/* A source that cannot see the kernel then refuses it, rather than record nothing. */
	event.exclude_user |= generic->nature == GENERIC_IN_KERNEL;
	return add(naming, &event);
}

static struct error *add_vendors(struct naming *naming, const struct pmu *core, const char *name)
{
	struct event event = naming->blank;
	char base[EVENT_NAME_SIZE];

	TRY(core_encode_vendors(core, name, &event));
	snprintf(base, sizeof(base), "%s", name);
	change_case(base, toupper);
	modifiers_name(&event, core ? core->name : NULL, base);
	return add(naming, &event);
}

static struct error *add_terms(struct naming *naming, const struct pmu *pmu, const char *terms)
{
	struct event event = naming->blank;
	char base[EVENT_NAME_SIZE];

	if (pmu->type == PERF_TYPE_TRACEPOINT || pmu->type == PERF_TYPE_BREAKPOINT ||
	    !strcmp(pmu->name, "kprobe") || !strcmp(pmu->name, "uprobe"))
		return error_coded(EOPNOTSUPP, "hprof takes no %s events; use another event",
				   pmu->name);
	TRY(terms_encode(pmu, terms, &event));
	core_bind_code(pmu, &event);
	snprintf(base, sizeof(base), "%s", terms);
	change_case(base, tolower);
	if (*event.name)
		memcpy(naming->whole.name, event.name, sizeof(event.name));
	else
		modifiers_name(&event, pmu->name, base);
	return add(naming, &event);
}

static struct error *add_formula(struct naming *naming, const struct pmu *core, const char *name)
{
	const struct preset *preset = preset_find(name);
	struct generic_event generic;
	struct formula formula;

	TRY(preset_resolve(preset, core, &formula));
	for (size_t i = 0; i < formula.count; i++) {
		if (generic_event_find(formula.terms[i].event, &generic))
			TRY(add_generic(naming, core, &generic));
		else
			TRY(add_vendors(naming, core, formula.terms[i].event));

		struct event *term = &naming->parts.items[naming->parts.count - 1];

		term->factor = formula.terms[i].factor;
		if (!formula_is_derived(&formula))
			modifiers_name(term, core ? core->name : NULL, preset->name);
	}
	return NULL;
}

typedef struct error *adder(struct naming *naming, const struct pmu *pmu, const char *name);

/* The PMUs that lack the event add nothing, and are an error only if they all do. */
static struct error *add_on_each(struct naming *naming,
				 bool (*wanted)(const struct pmu *, const char *),
				 const char *pattern, adder *add_on, const char *name)
{
	SCOPED(drop_error) struct error *first = NULL;

	pmu_for_each(pmu) {
		size_t before = naming->parts.count;
		struct error *error = wanted(pmu, pattern) ? add_on(naming, pmu, name) : NULL;

		if (!error)
			continue;
		if (error->code != ENOENT && error->code != EOPNOTSUPP)
			return error;
		naming->parts.count = before;
		if (first && (first->code != ENOENT || error->code == ENOENT)) {
			error_free(error);
		} else {
			error_free(first);
			first = error;
		}
	}
	return naming->parts.count ? NULL : take(first);
}

static bool is_core(const struct pmu *pmu, const char *name UNUSED)
{
	return pmu->kind == PMU_CORE;
}

static bool has_event(const struct pmu *pmu, const char *name)
{
	const struct pmu_file *file = pmu_file_find(pmu_events(pmu), name);

	return file && pmu_file_is_event(file);
}

static bool core_has_event(const struct pmu *pmu, const char *name)
{
	return pmu->kind == PMU_CORE && has_event(pmu, name);
}

static bool is_generic_formula(const char *text)
{
	struct generic_event generic;

	return text && generic_event_find(text, &generic);
}

static struct error *add_preset(struct naming *naming, const struct preset *preset)
{
	modifiers_name(&naming->whole, NULL, preset->name);
	if (!pmu_is_hybrid() || is_generic_formula(preset_formula(preset, NULL)))
		return add_formula(naming, NULL, preset->name);
	return add_on_each(naming, is_core, NULL, add_formula, preset->name);
}

/* Between the slashes of a core's PMU, the names that stand by themselves also serve. */
static struct error *add_in_slashes(struct naming *naming, const struct pmu *pmu, const char *terms)
{
	struct generic_event generic;

	if (pmu->kind != PMU_CORE || has_event(pmu, terms))
		return add_terms(naming, pmu, terms);
	if (generic_event_find(terms, &generic))
		return add_generic(naming, pmu, &generic);
	if (preset_find(terms))
		return add_formula(naming, pmu, terms);

	SCOPED(drop_error) struct error *error = add_terms(naming, pmu, terms);

	if (!error || error->code != ENOENT)
		return take(error);

	SCOPED(drop_error) struct error *vendors = add_vendors(naming, pmu, terms);

	return vendors && vendors->code == ENOENT ? take(error) : take(vendors);
}

/* "cpu" is what perf's users write, whatever this machine calls its cores. */
static bool is_meant(const struct pmu *pmu, const char *pattern)
{
	return pmu_matches(pmu, pattern) || (pmu->kind == PMU_CORE && !strcasecmp(pattern, "cpu"));
}

static struct error *unknown_pmu(const char *name)
{
	pmu_for_each(pmu)
		if (spelling_is_near(name, pmu->name))
			return error_coded(ENOENT, "this machine has no PMU '%s'; use %s", name,
					   pmu->name);
	return error_coded(ENOENT, "this machine has no PMU '%s'; use %s", name,
			   pmu_core_types() ? "one that hprof list shows"
					    : "a generic name or a raw code, or see hprof doctor");
}

static struct error *add_slashed(struct naming *naming, char *base)
{
	char *terms = strchr(base, '/') + 1, *end = strchr(terms, '/');

	if (end && end[1])
		return error_new(
			"event '%s' has an unknown modifier; use u, k, p or P after the slash",
			naming->text);
	if (!end || end == terms || *base == '/')
		return error_new("event '%s' is incomplete; use PMU/NAME/ or PMU/TERM=VALUE,.../",
				 naming->text);
	terms[-1] = *end = '\0';
	change_case(base, tolower);
	modifiers_name(&naming->whole, base, preset_find(terms) ? preset_find(terms)->name : terms);

	struct error *error = add_on_each(naming, is_meant, base, add_in_slashes, terms);

	if (!error && !naming->parts.count)
		error = unknown_pmu(base);
	return error ? error_wrap(error, "event %s", naming->text) : NULL;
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

static bool is_own_name(const char *base)
{
	struct generic_event generic;
	uint64_t code;

	return generic_event_find(base, &generic) || event_raw_code(base, &code) ||
	       preset_find(base);
}

/* A vendor's name, or else one that the kernel lists for the cores, or else for another PMU. */
static struct error *add_listed(struct naming *naming, char *base)
{
	SCOPED(drop_memory) char *stem = strndup(base, strcspn(base, ":"));

	TRY_ALLOC(stem);
	if (is_own_name(stem))
		return error_new("event '%s' has an unknown modifier; use :u, :k, :p to :ppp or :P",
				 naming->text);
	change_case(base, toupper);
	modifiers_name(&naming->whole, NULL, base);

	struct error *error = pmu_is_hybrid() && vendor_is_of_core(base)
				      ? add_on_each(naming, is_core, NULL, add_vendors, base)
				      : add_vendors(naming, NULL, base);

	if (!error || error->code != ENOENT)
		return error;
	error_free(error);
	change_case(base, tolower);
	modifiers_name(&naming->whole, NULL, base);
	TRY(add_on_each(naming, core_has_event, base, add_terms, base));
	if (!naming->parts.count)
		TRY(add_on_each(naming, has_event, base, add_terms, base));
	return naming->parts.count ? NULL : unknown_event(naming->text, base);
}

static struct error *add_any(struct naming *naming, char *base)
{
	struct event raw = naming->blank;
	struct generic_event generic;

	if (strpbrk(base, "{}"))
		return error_new(
			"event '%s' is in a group, and hprof fits events to counters itself; use no braces",
			naming->text);
	if (strchr(base, '/'))
		return add_slashed(naming, base);
	if (generic_event_find(base, &generic))
		return add_generic(naming, NULL, &generic);
	if (preset_find(base))
		return add_preset(naming, preset_find(base));
	if (!event_raw_code(base, &raw.config))
		return add_listed(naming, base);
	raw.type = PERF_TYPE_RAW;
	change_case(base, tolower);
	modifiers_name(&raw, NULL, base);
	return add(naming, &raw);
}

static struct error *check_use(const char *text, const struct event *event, enum event_use use)
{
	if (event_is_uncore(event) && use == EVENT_TO_SAMPLE)
		return error_coded(
			EOPNOTSUPP,
			"%s is an uncore event, which belongs to no thread and cannot be sampled; use hprof stat -e %s",
			text, text);
	if (event_is_uncore(event) && (event->exclude_user || event->exclude_kernel))
		return error_coded(
			EOPNOTSUPP,
			"%s is an uncore event, which knows no user or kernel; use it without u or k",
			text);
	if (event->precise && !event->or_less_precise && event->type == PERF_TYPE_SOFTWARE)
		return error_coded(
			EOPNOTSUPP,
			"%s is no hardware event, and only those can be precise; use it without p",
			text);
	return NULL;
}

/* The parts that name= has given one name are told apart by their PMUs. */
static void join(struct naming *naming)
{
	vector_for_each(part, &naming->parts) {
		memcpy(part->part_of, naming->whole.name, sizeof(part->part_of));
		if (part->pmu && !strcmp(part->name, part->part_of))
			modifiers_name(part, part->pmu->name, part->name);
	}
}

static struct error *resolve(struct naming *naming, enum event_use use)
{
	char base[EVENT_MAX_TYPED + 1];

	if (snprintf(base, sizeof(base), "%s", naming->text) >= (int)sizeof(base))
		return error_new("event '%.32s...' is longer than %d characters; use a raw code",
				 naming->text, EVENT_MAX_TYPED);
	naming->blank = (struct event){ .kind = EVENT_COUNTER, .scale = 1, .factor = 1 };
	modifiers_take(base, &naming->blank);
	naming->whole = naming->blank;
	TRY(add_any(naming, base));
	vector_for_each(part, &naming->parts) {
		TRY(check_use(naming->text, part, use));
		/* Precision is a property of samples, and the kernel refuses it for a count. */
		if (use == EVENT_TO_COUNT || part->type == PERF_TYPE_SOFTWARE)
			part->precise = part->or_less_precise = 0;
	}
	if (naming->parts.count > 1 || naming->parts.items[0].factor != 1)
		join(naming);
	return NULL;
}

struct error *event_expand(const char *text, enum event_use use, event_vector *parts)
{
	SCOPED(naming_free) struct naming naming = { .text = text };

	TRY(resolve(&naming, use));
	vector_for_each(part, &naming.parts) {
		if (use == EVENT_TO_COUNT)
			TRY(event_spread(part, parts));
		else
			TRY_ALLOC(vector_push(parts, *part));
	}
	return NULL;
}

struct error *event_parse(const char *text, struct event *event)
{
	SCOPED(naming_free) struct naming naming = { .text = text };

	TRY(resolve(&naming, EVENT_TO_SAMPLE));
	vector_for_each(part, &naming.parts) {
		if (*part->part_of)
			return error_coded(EOPNOTSUPP,
					   "%s is a sum of events on this CPU; use one, such as %s",
					   part->part_of, part->name);
		*event = *part;
	}
	return NULL;
}
